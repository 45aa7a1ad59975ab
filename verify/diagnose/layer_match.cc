#include "verify/diagnose/layer_match.h"

#include <deque>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "compiler/ir/edit.h"

namespace kiln {
namespace {

// ONNX Runtime renames a tensor on its way to and from integers.
std::string TensorKey(const Value& value) {
  return absl::StrCat("tensor ", ShapeText(value.shape), " ",
                      value.name.substr(0, value.name.find("_QuantizeLinear")));
}

std::string NodeKey(const Graph& graph, const Node& node) {
  return absl::StrCat(OpName(node.op), " ", ShapeText(graph.output(node).shape),
                      " ", node.name);
}

// For each of the quantized graph's values, the source's, or -1. A source node
// may have become several of one name, which pair off in order.
std::vector<ValueId> MatchValues(const Graph& quantized, const Graph& source) {
  std::map<std::string, std::deque<ValueId>> waiting;
  for (const ValueId id : source.inputs)
    waiting[TensorKey(source.values[id])].push_back(id);
  for (const Node& node : source.nodes) {
    if (IsConversion(node)) continue;
    waiting[TensorKey(source.output(node))].push_back(node.output);
    waiting[NodeKey(source, node)].push_back(node.output);
  }
  const auto take = [&](const std::string& key) {
    std::deque<ValueId>& queue = waiting[key];
    if (queue.empty()) return -1;
    const ValueId id = queue.front();
    queue.pop_front();
    return id;
  };
  std::vector<ValueId> matches(quantized.values.size(), -1);
  for (size_t i = 0; i < quantized.inputs.size(); ++i)
    matches[quantized.inputs[i]] = source.inputs[i];
  for (const Node& node : quantized.nodes) {
    if (IsConversion(node)) {
      matches[node.output] = matches[node.inputs[0]];
      continue;
    }
    const ValueId by_tensor = take(TensorKey(quantized.output(node)));
    const ValueId by_node = take(NodeKey(quantized, node));
    matches[node.output] = by_tensor >= 0 ? by_tensor : by_node;
  }
  return matches;
}

}  // namespace

std::vector<MatchedLayer> MatchLayers(const Graph& quantized,
                                      const Graph& source) {
  const std::vector<ValueId> matches = MatchValues(quantized, source);
  const std::vector<int> producers = Producers(quantized);
  const std::vector<std::vector<int>> consumers = Consumers(quantized);
  const auto rounds = [&](const Node& node) {
    return IsConversion(node) && quantized.output(node).quantized() &&
           quantized.output(node).quantization !=
               quantized.input(node, 0).quantization;
  };
  std::vector<MatchedLayer> layers;
  for (int n = 0; n < quantized.nodes.size(); ++n) {
    const Node& node = quantized.nodes[n];
    const std::vector<int>& readers = consumers[node.output];
    const bool moves = KeepsScale(node.op) || IsConversion(node);
    if (matches[node.output] < 0 || IsExact(quantized.output(node).type) ||
        (moves && !rounds(node)) ||
        (!quantized.output(node).quantized() && readers.size() == 1 &&
         rounds(quantized.nodes[readers[0]])))
      continue;
    int origin = n;
    while (IsConversion(quantized.nodes[origin]) &&
           producers[quantized.nodes[origin].inputs[0]] >= 0)
      origin = producers[quantized.nodes[origin].inputs[0]];
    layers.push_back({origin, n, matches[node.output]});
  }
  return layers;
}

}  // namespace kiln
