#ifndef KILN_NPU_INLINE_SUBGRAPHS_H_
#define KILN_NPU_INLINE_SUBGRAPHS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/format/graph.h"

namespace kiln::npu {

// Ends the name of the Delegate's file that holds the subgraph as Kiln
// quantized it: a .kiln file for the CPU. The vendor's PTQ leaves none.
inline constexpr std::string_view kProgramSuffix = "_int8.kiln";

// Replaces each Delegate node that has such a file with the file's nodes. They
// correspond to those that SplitFusedNodes makes of the optimized source.
absl::StatusOr<Graph> InlineSubgraphs(Graph graph);

}  // namespace kiln::npu

#endif  // KILN_NPU_INLINE_SUBGRAPHS_H_
