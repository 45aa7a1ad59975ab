#ifndef KILN_COMPILER_PASSES_HEAD_H_
#define KILN_COMPILER_PASSES_HEAD_H_

#include "runtime/format/graph.h"

namespace kiln {

// A detector's head is megabytes of floats that its export joins, splits and
// passes over again. This makes the convolutions finish them where they can,
// and orders the nodes so that scores are known before boxes are begun. It
// follows quantization, which measures error before a score's sigmoid.
void StreamlineHead(Graph& graph);

// Its first step: a slice of concatenated tensors reads those tensors instead.
void CancelConcatSlices(Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_HEAD_H_
