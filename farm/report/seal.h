#ifndef KILN_FARM_REPORT_SEAL_H_
#define KILN_FARM_REPORT_SEAL_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// The hashes of a report's files, and a signature of those.
namespace kiln::farm {

inline constexpr char kSealFile[] = "SHA256SUMS";
inline constexpr char kSignatureFile[] = "SHA256SUMS.sig";

absl::Status WriteSeal(const std::filesystem::path& folder);

// Names a file that was changed, added or removed. Otherwise gives the seal's
// own hash.
absl::StatusOr<std::string> CheckSeal(const std::filesystem::path& folder);

// Keys are Ed25519, in PEM files.
absl::Status Sign(const std::filesystem::path& folder,
                  const std::filesystem::path& private_key);
absl::Status CheckSignature(const std::filesystem::path& folder,
                            const std::filesystem::path& public_key);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_SEAL_H_
