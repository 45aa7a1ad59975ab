#ifndef KILN_FARM_SOAK_RESOURCE_MONITOR_H_
#define KILN_FARM_SOAK_RESOURCE_MONITOR_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"

namespace kiln::farm {

// Finds that a runner leaks or has exhausted a resource of this process. Kiln's
// own use is constant, so the errors are InvalidArgument: the model's fault.
class ResourceMonitor {
 public:
  // More growth than this is a leak, and not a pool that fills on first use.
  static constexpr int64_t kMaxGrowth = 256;

  // Takes the readings that later ones are compared with.
  ResourceMonitor();

  absl::Status CheckForLeaks() const;

  // Returns `error`, as InvalidArgument with its cause if the process has run
  // out of descriptors, threads or address space.
  absl::Status AttributeError(const absl::Status& error) const;

 private:
  const std::optional<int64_t> initial_descriptor_count_;
  const std::optional<int64_t> initial_thread_count_;
  const bool had_spare_address_space_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_SOAK_RESOURCE_MONITOR_H_
