#ifndef KILN_FARM_CONTROLLER_ADMISSION_H_
#define KILN_FARM_CONTROLLER_ADMISSION_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {

// The checks that keep out of the queue a job that could not finish.
class Admission {
 public:
  // Returns the free space on the controller's disk.
  using FreeSpaceReader = std::function<absl::StatusOr<int64_t>()>;

  // An empty `read_free_bytes` disables the checks of disk space.
  Admission(const LabStore& store, FreeSpaceReader read_free_bytes)
      : store_(store), read_free_bytes_(std::move(read_free_bytes)) {}

  // Checks an order's spec and blobs, and fills in the fields that come from
  // them.
  absl::Status CompleteOrder(Order& order) const;

  // Checks that a job with a complete order has boards, and fits beside the
  // open ones, and resolves its baseline.
  absl::Status AdmitToQueue(const LabState& state, Job& job) const;

  // The job `id`, if it can serve as a baseline.
  absl::StatusOr<Job> ReadBaselineJob(std::string_view id) const;

  // Whether the disk can take `bytes` more of a blob.
  absl::Status CheckUpload(int64_t bytes) const;

  // The free space less what the open jobs need.
  absl::StatusOr<std::optional<int64_t>> GetAvailableBytes(
      const LabState& state) const;

 private:
  const LabStore& store_;
  const FreeSpaceReader read_free_bytes_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_ADMISSION_H_
