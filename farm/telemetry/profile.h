#ifndef KILN_FARM_TELEMETRY_PROFILE_H_
#define KILN_FARM_TELEMETRY_PROFILE_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "farm/telemetry/profile.pb.h"

namespace kiln::farm {

// `name` is a built-in profile or a file. If it is empty, the device tree under
// `root` chooses. The result includes the generic profile.
absl::StatusOr<Profile> ChooseProfile(const std::string& name,
                                      const std::filesystem::path& root);

// Up to 64 KiB of a file in sysfs or procfs, whose sizes mean nothing, with
// zero bytes as line ends. Empty if it cannot be read.
std::string ReadKernelFile(const std::filesystem::path& file);

}  // namespace kiln::farm

#endif  // KILN_FARM_TELEMETRY_PROFILE_H_
