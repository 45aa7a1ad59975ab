#ifndef KILN_NPU_LOWER_H_
#define KILN_NPU_LOWER_H_

#include "runtime/format/graph.h"

namespace kiln::npu {

// Rewrites an optimized float graph so that each node before the decode head
// computes one operator: convolutions lose their activations and residuals, and
// formulas are split into their steps. Every point where a chip rounds is then
// a value. Optimize undoes that for the nodes that stay on the CPU. A Gather of
// channels is folded into a convolution that is its only reader.
void SplitFusedNodes(Graph& graph);

}  // namespace kiln::npu

#endif  // KILN_NPU_LOWER_H_
