#ifndef KILN_FARM_LAB_DISK_SPACE_H_
#define KILN_FARM_LAB_DISK_SPACE_H_

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "farm/protocol/soak.pb.h"

// Refusing at submission a job whose evidence would not fit.
namespace kiln::farm {

// A lab keeps a job's evidence in its database and in its report.
inline constexpr int kEvidenceCopiesInLab = 2;

// The size of one copy of a job's evidence and report, erring high.
int64_t EstimateEvidenceBytes(const SoakSpec& spec, int board_count,
                              int64_t model_bytes);

// What an unprivileged process can still write to the file system.
absl::StatusOr<int64_t> GetFreeBytes(const std::filesystem::path& directory);

// Requires `required_bytes`, and 16 MiB more for write-ahead logs. `disk` names
// it in the error.
absl::Status CheckDiskSpace(std::string_view disk, int64_t available_bytes,
                            int64_t required_bytes);

// The same, with advice for a lab's users.
absl::Status CheckLabDiskSpace(int64_t available_bytes, int64_t required_bytes);

}  // namespace kiln::farm

#endif  // KILN_FARM_LAB_DISK_SPACE_H_
