#include "runtime/format/graph.h"

#include <algorithm>

namespace kiln {

std::vector<ValueId> GetOutputs(const Node& node) {
  std::vector<ValueId> outputs = {node.output};
  for (const ValueId id : node.extra_outputs) outputs.push_back(id);
  return outputs;
}

std::string OpName(const format::Op& op) {
  const auto* field =
      op.has_indexed()
          ? format::Indexed::descriptor()->FindFieldByNumber(
                op.indexed().kind_case())
          : format::Op::descriptor()->FindFieldByNumber(op.kind_case());
  return field == nullptr ? "unknown" : std::string(field->name());
}

bool KeepsScale(const format::Op& op) {
  if (op.has_resample()) return op.resample().rows().fraction().empty();
  return IsView(op) || op.has_concat() || op.has_gather() || op.has_max_pool();
}

bool IsView(const format::Op& op) {
  return op.has_reshape() || op.has_transpose() || op.has_slice();
}

bool IsDepthwise(const Graph& graph, const Node& node) {
  if (!node.op.has_conv()) return false;
  const int groups = node.op.conv().groups();
  return groups > 1 && groups == graph.input(node, kConvData).shape[1] &&
         groups == graph.output(node).shape[1];
}

int64_t MultiplyCount(const Graph& graph, const Node& node) {
  if (node.op.has_delegate()) return node.op.delegate().mac_count();
  const int64_t outputs = ElementCount(graph.output(node).shape);
  if (node.op.has_mat_mul()) return outputs * graph.input(node, 0).shape.back();
  if (!node.op.has_conv()) return 0;
  const Shape& weights = graph.input(node, kConvWeights).shape;
  return outputs * (ElementCount(weights) / weights[0]);
}

int64_t WeightBytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const Value& value : graph.values)
    bytes += value.constant ? value.bytes() : 0;
  return bytes;
}

bool HasDelegate(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, &format::Op::has_delegate, &Node::op);
}

std::vector<int> Producers(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), -1);
  for (int i = 0; i < graph.nodes.size(); ++i) {
    producers[graph.nodes[i].output] = i;
    for (const ValueId id : graph.nodes[i].extra_outputs) producers[id] = i;
  }
  return producers;
}

std::vector<std::vector<int>> Consumers(const Graph& graph) {
  std::vector<std::vector<int>> consumers(graph.values.size());
  for (int i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId input : graph.nodes[i].inputs)
      consumers[input].push_back(i);
  }
  return consumers;
}

std::vector<int> LastUses(const Graph& graph) {
  std::vector<int> last(graph.values.size(), -1);
  for (int i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId input : graph.nodes[i].inputs) last[input] = i;
  }
  for (const ValueId output : graph.outputs) last[output] = graph.nodes.size();
  return last;
}

}  // namespace kiln
