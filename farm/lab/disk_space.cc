#include "farm/lab/disk_space.h"

#include <algorithm>
#include <system_error>

#include "base/status.h"

namespace kiln::farm {
namespace {

constexpr int64_t kMebibyte = int64_t{1} << 20;
constexpr int64_t kReservedBytes = 16 * kMebibyte;
// A window with 20 sensors takes about half of this, its index included.
constexpr int64_t kBytesPerWindow = 1536;
constexpr int64_t kBytesPerEvaluation = int64_t{32} << 10;
// A board's charts and tables.
constexpr int64_t kReportBytesPerBoard = kMebibyte;

int64_t CountIntervals(int64_t duration_us, int64_t interval_us) {
  return interval_us > 0 ? duration_us / interval_us : 0;
}

}  // namespace

int64_t EstimateEvidenceBytes(const SoakSpec& spec, int board_count,
                              int64_t model_bytes) {
  const int64_t window_count =
      CountIntervals(spec.warmup_us() + spec.duration_us(), spec.window_us());
  // There is also one at the start and one at the end.
  const int64_t evaluation_count =
      2 + CountIntervals(spec.duration_us(), spec.evaluate_every_us());
  const int64_t bytes_per_board =
      window_count * kBytesPerWindow * (1 + spec.companions_size()) +
      evaluation_count * kBytesPerEvaluation + kReportBytesPerBoard;
  return model_bytes + board_count * bytes_per_board;
}

absl::StatusOr<int64_t> GetFreeBytes(const std::filesystem::path& directory) {
  std::error_code error;
  const auto space = std::filesystem::space(directory, error);
  if (error) return absl::ErrnoToStatus(error.value(), directory.string());
  // Some FUSE file systems report no size at all, or an absurd one.
  constexpr uintmax_t kUnlimitedBytes = uintmax_t{1} << 60;
  return static_cast<int64_t>(space.capacity == 0
                                  ? kUnlimitedBytes
                                  : std::min(space.available, kUnlimitedBytes));
}

absl::Status CheckDiskSpace(std::string_view disk, int64_t available_bytes,
                            int64_t required_bytes) {
  const int64_t total_bytes = required_bytes + kReservedBytes;
  KILN_REQUIRE(available_bytes >= total_bytes, disk, " has ",
               std::max<int64_t>(available_bytes, 0) / kMebibyte,
               " MiB of disk space available, and the job needs ",
               (total_bytes + kMebibyte - 1) / kMebibyte, " MiB");
  return absl::OkStatus();
}

absl::Status CheckLabDiskSpace(int64_t available_bytes,
                               int64_t required_bytes) {
  const absl::Status status =
      CheckDiskSpace("the lab", available_bytes, required_bytes);
  KILN_REQUIRE(status.ok(), status.message(),
               "; free some with `kiln farm remove`, or with `retention` in "
               "lab.yaml");
  return absl::OkStatus();
}

}  // namespace kiln::farm
