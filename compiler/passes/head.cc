#include "compiler/passes/head.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/edit.h"
#include "compiler/passes/anchors.h"
#include "compiler/passes/passes.h"
#include "runtime/format/shapes.h"

namespace kiln {
namespace {

// How many joins and reshapes a rule looks through.
constexpr int kDeepest = 4;

// Puts the nodes in depth-first order, later inputs first.
void Schedule(Graph& graph) {
  const std::vector<int> producers = Producers(graph);
  std::vector<Node> ordered;
  std::vector<bool> entered(graph.nodes.size());
  // With each value, whether its inputs are done.
  std::vector<std::pair<ValueId, bool>> stack;
  for (const ValueId id : graph.outputs) stack.emplace_back(id, false);
  while (!stack.empty()) {
    const auto [id, ready] = stack.back();
    stack.pop_back();
    const int n = producers[id];
    if (ready) ordered.push_back(graph.nodes[n]);
    if (n < 0 || entered[n]) continue;
    entered[n] = true;
    stack.emplace_back(id, true);
    for (const ValueId input : graph.nodes[n].inputs)
      stack.emplace_back(input, false);
  }
  graph.nodes = std::move(ordered);
  RemoveUnused(graph);
}

// Rebuilds a slice of `id` from the parts that were joined to make it.
std::optional<ValueId> Unjoin(Builder& builder,
                              const std::vector<int>& producers, ValueId id,
                              const format::Slice& slice, int depth) {
  if (depth == kDeepest || producers[id] < 0) return std::nullopt;
  Node node = builder.graph().nodes[producers[id]];
  const int axis = slice.axis();
  if (node.op.has_concat() && node.op.concat().axis() == axis) {
    int64_t start = 0;
    for (const ValueId part : node.inputs) {
      const int64_t size = builder.shape(part)[axis];
      if (start == slice.start() && size == slice.count()) return part;
      start += size;
    }
    return std::nullopt;
  }
  if (node.op.has_reshape()) {
    const Shape from = builder.shape(node.inputs[0]);
    Shape to = builder.shape(id);
    if (from.size() <= axis ||
        !std::equal(to.begin(), to.begin() + axis + 1, from.begin()))
      return std::nullopt;
    to[axis] = slice.count();
    node.op = ReshapeOp(to);
  } else if (!node.op.has_concat()) {
    return std::nullopt;
  }
  for (ValueId& input : node.inputs) {
    const auto part = Unjoin(builder, producers, input, slice, depth + 1);
    if (!part) return std::nullopt;
    input = *part;
  }
  builder.set_name(node.name);
  return *builder.Add(node.op, node.inputs);
}

void CancelSplits(Graph& graph) {
  Builder builder(graph);
  std::vector<int> producers = Producers(graph);
  for (size_t n = 0, count = graph.nodes.size(); n < count; ++n) {
    const Node node = graph.nodes[n];
    if (!node.op.has_slice() || node.op.slice().step() != 1 ||
        graph.output(node).quantized() ||
        std::ranges::contains(graph.outputs, node.output))
      continue;
    if (const auto part =
            Unjoin(builder, producers, node.inputs[0], node.op.slice(), 0))
      ReplaceUses(graph, node.output, *part);
    producers.resize(graph.values.size(), -1);
  }
}

// Collects the convolutions that make all of `id`, if only `reader` sees them.
bool FindMakers(Rewriter& rewriter, ValueId id, const Node& reader, int depth,
                std::vector<Node*>& makers) {
  const Node* node = rewriter.SoleProducer(id, reader);
  if (node == nullptr || depth == kDeepest || rewriter.value(id).quantized() ||
      std::ranges::count(reader.inputs, id) > 1)
    return false;
  if (node->op.has_conv()) {
    std::vector<Node>& nodes = rewriter.graph().nodes;
    makers.push_back(&nodes[node - nodes.data()]);
    return node->inputs.size() <= kConvResidual &&
           node->op.conv().activation().steps().empty();
  }
  return (node->op.has_concat() || node->op.has_reshape() ||
          node->op.has_transpose()) &&
         std::ranges::all_of(node->inputs, [&](ValueId input) {
           return FindMakers(rewriter, input, *node, depth + 1, makers);
         });
}

void HoistMap(Rewriter& rewriter, Node& node) {
  std::vector<Node*> makers;
  if (!node.op.has_map() || IsConversion(node) || node.inputs.size() != 1 ||
      rewriter.value(node.output).quantized() ||
      !FindMakers(rewriter, node.inputs[0], node, 0, makers))
    return;
  for (Node* conv : makers)
    *conv->op.mutable_conv()->mutable_activation() = node.op.map().formula();
  const Node& last = *rewriter.Producer(node.inputs[0]);
  rewriter.Become(node, last.op, last.inputs);
}

// A single filter of 0, 1, 2... over a softmax.
void FindExpectation(Rewriter& rewriter, Node& node) {
  if (!node.op.has_conv() || node.inputs.size() > kConvResidual) return;
  const Node* softmax = rewriter.Producer(node.inputs[kConvData]);
  if (softmax == nullptr || softmax->op.softmax().axis() != 1 ||
      rewriter.value(softmax->output).quantized())
    return;
  const Shape& shape = rewriter.value(softmax->output).shape;
  const Tensor& weights = *rewriter.value(node.inputs[kConvWeights]).constant;
  if (weights.shape() != Shape{1, 1, 1, shape[1]} ||
      !IsPointwise(node.op.conv()) ||
      !node.op.conv().activation().steps().empty() ||
      rewriter.value(node.inputs[kConvBias]).constant->Get(0) != 0)
    return;
  for (int64_t i = 0; i < weights.size(); ++i) {
    if (weights.Get(i) != i) return;
  }
  format::Op op;
  op.mutable_reduce()->set_axis(1);
  op.mutable_reduce()->set_kind(format::Reduce::EXPECTATION);
  rewriter.Become(node, op, softmax->inputs);
}

}  // namespace

void CancelConcatSlices(Graph& graph) {
  CancelSplits(graph);
  Schedule(graph);
}

void StreamlineHead(Graph& graph) {
  CancelConcatSlices(graph);
  Rewriter rewriter(graph);
  for (Node& node : graph.nodes) {
    HoistMap(rewriter, node);
    FindExpectation(rewriter, node);
  }
  RemoveUnused(graph);
  SplitAnchors(graph);
  Schedule(graph);
}

}  // namespace kiln
