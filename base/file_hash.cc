#include "base/file_hash.h"

#include <fstream>
#include <memory>
#include <system_error>

#include "absl/strings/escaping.h"
#include "base/status.h"
#include "openssl/evp.h"

namespace kiln {

absl::StatusOr<std::string> Sha256OfFile(const std::filesystem::path& path) {
  std::error_code error;
  KILN_REQUIRE(is_regular_file(path, error), path.string(), ": is missing");
  std::ifstream file(path, std::ios::binary);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> digest(
      EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit(digest.get(), EVP_sha256());
  std::string block(64 << 10, '\0');
  while (file.read(block.data(), block.size()).gcount() > 0)
    EVP_DigestUpdate(digest.get(), block.data(), file.gcount());
  KILN_REQUIRE(file.eof(), path.string(), ": cannot be read");
  std::string hash(EVP_MD_CTX_get_size(digest.get()), '\0');
  EVP_DigestFinal(digest.get(), reinterpret_cast<unsigned char*>(hash.data()),
                  nullptr);
  return absl::BytesToHexString(hash);
}

}  // namespace kiln
