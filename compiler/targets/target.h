#ifndef KILN_COMPILER_TARGETS_TARGET_H_
#define KILN_COMPILER_TARGETS_TARGET_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/targets/target.pb.h"

namespace kiln {

// Those that come with Kiln.
std::vector<std::string> TargetNames();

// One of those, or a .textproto file. An empty name gives this host's.
absl::StatusOr<Target> FindTarget(std::string_view name);

// Refuses a model that needs more memory than the target has.
absl::Status CheckMemory(const Target& target, int64_t bytes);

}  // namespace kiln

#endif  // KILN_COMPILER_TARGETS_TARGET_H_
