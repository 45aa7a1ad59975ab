#ifndef KILN_COMPILER_PRUNE_PRUNE_H_
#define KILN_COMPILER_PRUNE_PRUNE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/progress.h"
#include "compiler/quantize/options.h"
#include "runtime/format/graph.h"

namespace kiln {

struct PruneOptions {
  // The most that may be left of the multiply-accumulates, as a fraction.
  double keep = 1;
  // Zero means one for each available CPU. The result does not depend on it.
  int threads = 0;
  Progress progress;
};

// Removes the channels of a float graph that matter least on the calibration
// samples, and refits the layers that are left to make up for them. Inputs and
// outputs keep their shapes.
absl::StatusOr<Graph> Prune(const Graph& source, const Calibration& calibration,
                            const PruneOptions& options);

struct GraphSize {
  int64_t multiplies = 0;
  int64_t weights = 0;
};

GraphSize SizeOf(const Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_PRUNE_PRUNE_H_
