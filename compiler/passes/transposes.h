#ifndef KILN_COMPILER_PASSES_TRANSPOSES_H_
#define KILN_COMPILER_PASSES_TRANSPOSES_H_

#include "absl/status/status.h"
#include "runtime/format/graph.h"

namespace kiln {

// Moves each transpose to NHWC past the ops that work in any layout, so that it
// meets the transpose back before the next convolution, and they cancel.
absl::Status SinkTransposes(Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_TRANSPOSES_H_
