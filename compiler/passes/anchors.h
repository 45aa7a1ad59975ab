#ifndef KILN_COMPILER_PASSES_ANCHORS_H_
#define KILN_COMPILER_PASSES_ANCHORS_H_

#include "runtime/format/graph.h"

namespace kiln {

// YOLOv5 makes all its anchors' numbers in one convolution, then slices them
// and joins them again. This gives each slice convolutions of its own, which
// can write straight into the output. The new nodes come last, out of order.
void SplitAnchors(Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_ANCHORS_H_
