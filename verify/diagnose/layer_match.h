#ifndef KILN_VERIFY_DIAGNOSE_LAYER_MATCH_H_
#define KILN_VERIFY_DIAGNOSE_LAYER_MATCH_H_

#include <vector>

#include "runtime/format/graph.h"

namespace kiln {

// A layer of a quantized graph, and the same numbers in its float source.
struct MatchedLayer {
  // Positions in the quantized graph's nodes: the layer's own, and the one
  // whose result is measured, which may be the conversion that rounds it.
  int origin = 0;
  int last = 0;
  // In the source.
  ValueId reference = -1;
};

// Goes by the names of tensors, and failing that of nodes. The graphs must have
// been through the same passes. Layers that only move numbers are left out.
std::vector<MatchedLayer> MatchLayers(const Graph& quantized,
                                      const Graph& source);

}  // namespace kiln

#endif  // KILN_VERIFY_DIAGNOSE_LAYER_MATCH_H_
