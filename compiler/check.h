#ifndef KILN_COMPILER_CHECK_H_
#define KILN_COMPILER_CHECK_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/source/source.h"
#include "compiler/targets/target.h"

namespace kiln {

struct NodeCheck {
  std::string name, type;
  // "integer", "float" or "folded"; "blocked" if it cannot compile, and
  // "unreached" after such a node.
  std::string placement;
  int64_t multiplies = 0;
  // Why it is blocked.
  std::string problem;
  // Why an accelerator would leave it to the CPU.
  std::string fallback;
};

// What compiling to int8 would give, as far as the model compiles.
struct ModelCheck {
  std::vector<NodeCheck> nodes;
  // All that stands in the way, the nodes' problems among it.
  std::vector<std::string> blockers;
  int64_t multiplies = 0, integer_multiplies = 0;
  int64_t weight_bytes = 0, arena_bytes = 0;
};

// Needs no calibration. Import `source` with keep_going.
absl::StatusOr<ModelCheck> CheckModel(const SourceModel& source,
                                      const Target& target);

}  // namespace kiln

#endif  // KILN_COMPILER_CHECK_H_
