#ifndef KILN_FARM_SERVER_WEBHOOK_H_
#define KILN_FARM_SERVER_WEBHOOK_H_

#include <filesystem>
#include <stop_token>
#include <string>

#include "absl/status/status.h"

namespace kiln::farm {

struct TrustStore {
  // A PEM bundle, and a directory of hashed certificates. Either may be empty.
  std::string file;
  std::string directory;
};

// $SSL_CERT_FILE and $SSL_CERT_DIR, or else the certificates of the
// distribution that is installed at `root`.
TrustStore FindTrustStore(const std::filesystem::path& root);

// Posts JSON, follows no redirect, and wants a 2xx answer within 15 seconds.
// Errors leave out the URL, which is often a secret.
absl::Status PostJson(const std::string& url, const std::string& json,
                      const std::stop_token& stop = {});

}  // namespace kiln::farm

#endif  // KILN_FARM_SERVER_WEBHOOK_H_
