#ifndef KILN_FARM_CLIENT_INSTALL_H_
#define KILN_FARM_CLIENT_INSTALL_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace kiln::farm {

struct InstallRequest {
  // As ssh takes it, such as root@10.0.0.5.
  std::string host;
  // For ssh -F. May be empty.
  std::filesystem::path ssh_config;
  // From tools/bundle.
  std::filesystem::path bundle;
  // For the boards' certificates; see LabFolder.
  std::filesystem::path lab;
  // On the board.
  std::string prefix = "/opt/kiln";
  std::string listen = "0.0.0.0:7879";
  bool usb = false;
};

// Installs or upgrades a board's agent over SSH. Returns what the bundle's
// installer said.
absl::StatusOr<std::string> InstallAgent(const InstallRequest& request);

}  // namespace kiln::farm

#endif  // KILN_FARM_CLIENT_INSTALL_H_
