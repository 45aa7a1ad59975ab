#ifndef KILN_FARM_TRANSPORT_CERTIFICATES_H_
#define KILN_FARM_TRANSPORT_CERTIFICATES_H_

#include <filesystem>
#include <span>
#include <string>

#include "absl/status/status.h"

namespace kiln::farm {

// Makes `folder` with a new authority, and in it the folders `controller`,
// `board` and `user` for ReadCredentials. `hosts` are the names and addresses
// by which browsers will reach the controller. The folder must not exist.
absl::Status MakeCertificates(const std::filesystem::path& folder,
                              std::span<const std::string> hosts);

}  // namespace kiln::farm

#endif  // KILN_FARM_TRANSPORT_CERTIFICATES_H_
