#ifndef KILN_COMPILER_COST_MAC_COUNT_H_
#define KILN_COMPILER_COST_MAC_COUNT_H_

#include <cstdint>

#include "runtime/format/graph.h"

namespace kiln {

struct MacCount {
  int64_t total = 0;
  // Those of convolutions with integer weights, and of subgraphs that a
  // toolchain compiled. A MatMul on the CPU multiplies in float, whatever its
  // inputs are stored as.
  int64_t integer = 0;
  // Those of delegated subgraphs.
  int64_t delegated = 0;
};

MacCount CountMacs(const Graph& graph, const Node& node);
MacCount CountMacs(const Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_COST_MAC_COUNT_H_
