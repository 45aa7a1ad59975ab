#include "compiler/cost/mac_count.h"

namespace kiln {

MacCount CountMacs(const Graph& graph, const Node& node) {
  const int64_t total = MultiplyCount(graph, node);
  const bool is_integer =
      node.op.delegate().has_toolchain() ||
      (node.op.has_conv() &&
       graph.input(node, kConvWeights).type != DType::kFloat32);
  return {total, is_integer ? total : 0, node.op.has_delegate() ? total : 0};
}

MacCount CountMacs(const Graph& graph) {
  MacCount sum;
  for (const Node& node : graph.nodes) {
    const MacCount count = CountMacs(graph, node);
    sum.total += count.total;
    sum.integer += count.integer;
    sum.delegated += count.delegated;
  }
  return sum;
}

}  // namespace kiln
