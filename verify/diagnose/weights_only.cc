#include "verify/diagnose/weights_only.h"

#include <utility>

#include "compiler/ir/edit.h"
#include "compiler/ir/formula.h"

namespace kiln {
namespace {

// An integer convolution's weights have its input's scales folded in.
Tensor RealWeights(const Graph& graph, const Node& conv) {
  const Value& weights = graph.input(conv, kConvWeights);
  const Quantization& input = graph.input(conv, kConvData).quantization;
  const int64_t filters = weights.shape[0];
  const int64_t width = weights.shape[3];
  const int64_t depth = ElementCount(weights.shape) / filters;
  Tensor real(DType::kFloat32, weights.shape);
  float* next = real.values<float>().data();
  for (int64_t o = 0; o < filters; ++o) {
    const int64_t first = o / (filters / conv.op.conv().groups()) * width;
    for (int64_t k = 0; k < depth; ++k) {
      *next++ = weights.constant->Get(o * depth + k) *
                weights.quantization.ScaleAt(o) /
                input.ScaleAt(first + k % width);
    }
  }
  return real;
}

// Quantizers drop a ReLU or a ReLU6 and let the integers' range do its work.
bool RangeIsAnActivation(const Graph& graph, const Node& node) {
  const Quantization& q = graph.output(node).quantization;
  if (KeepsScale(node.op) || q.scale.size() != 1 || q.ZeroAt(0) != q.min)
    return false;
  const format::Conv& conv = node.op.conv();
  const format::Formula& last = !node.op.has_conv() ? node.op.map().formula()
                                : node.inputs.size() > kConvResidual
                                    ? conv.after_add()
                                    : conv.activation();
  return last.steps().empty() ||
         last.steps().rbegin()->function() == format::ADD;
}

}  // namespace

Graph WithFloatActivations(const Graph& quantized) {
  Graph graph = quantized;
  graph.nodes.clear();
  for (Node node : quantized.nodes) {
    const ValueId id = node.output;
    if (node.op.has_conv() && quantized.input(node, kConvWeights).quantized()) {
      node.inputs[kConvWeights] =
          AddConstant(graph, node.name, RealWeights(quantized, node));
    }
    if (graph.values[id].quantized()) graph.values[id].type = DType::kFloat32;
    const Quantization q = std::exchange(graph.values[id].quantization, {});
    const bool clamps = RangeIsAnActivation(quantized, node);
    if (clamps) node.output = AddValue(graph, graph.values[id]);
    graph.nodes.push_back(node);
    if (!clamps) continue;
    const float top = (q.max - q.min) * q.scale[0];
    graph.nodes.push_back({node.name,
                           MapOp(UnaryFormula(format::CLAMP, {0, top})),
                           {node.output},
                           id});
  }
  RemoveUnused(graph);
  return graph;
}

}  // namespace kiln
