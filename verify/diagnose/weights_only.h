#ifndef KILN_VERIFY_DIAGNOSE_WEIGHTS_ONLY_H_
#define KILN_VERIFY_DIAGNOSE_WEIGHTS_ONLY_H_

#include "runtime/format/graph.h"

namespace kiln {

// A float graph with a quantized graph's rounded weights, and activations that
// are not rounded.
Graph WithFloatActivations(const Graph& quantized);

}  // namespace kiln

#endif  // KILN_VERIFY_DIAGNOSE_WEIGHTS_ONLY_H_
