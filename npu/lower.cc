#include "npu/lower.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/formula.h"
#include "compiler/passes/head.h"
#include "compiler/quantize/domains.h"

namespace kiln::npu {
namespace {

// Folding a Gather multiplies a convolution's work by at most this.
constexpr int kMaxGatherRatio = 2;

// Appends one Map for each step of `formula`, and returns the last result.
ValueId AppendSteps(Builder& builder, const format::Formula& formula,
                    std::vector<ValueId> registers) {
  for (format::Formula::Step step : formula.steps()) {
    std::vector<ValueId> inputs;
    for (format::Formula::Operand& operand : *step.mutable_operands()) {
      if (!operand.has_reg()) continue;
      inputs.push_back(registers[operand.reg()]);
      operand.set_reg(static_cast<int>(inputs.size()) - 1);
    }
    format::Formula single;
    *single.add_steps() = step;
    registers.push_back(builder.Add(MapOp(single), inputs).value());
  }
  return registers.back();
}

ValueId AppendConvolution(Builder& builder, const Node& node) {
  const format::Conv& conv = node.op.conv();
  format::Op bare = node.op;
  bare.mutable_conv()->clear_activation();
  bare.mutable_conv()->clear_after_add();
  const ValueId sum =
      builder
          .Add(bare, {node.inputs.begin(), node.inputs.begin() + kConvResidual})
          .value();
  const ValueId activated = AppendSteps(builder, conv.activation(), {sum});
  if (node.inputs.size() <= kConvResidual) return activated;
  return AppendSteps(
      builder, conv.after_add(),
      {builder.Apply(format::ADD, {activated, node.inputs[kConvResidual]})
           .value()});
}

// An NPU gathers channels with a convolution, so a convolution that reads them
// can do both: its weights move to the channels that the Gather reads.
void FoldChannelGathers(Graph& graph) {
  const std::vector<int> producers = Producers(graph);
  const std::vector<std::vector<int>> consumers = Consumers(graph);
  for (Node& node : graph.nodes) {
    if (!node.op.has_conv() || node.op.conv().groups() != 1) continue;
    const ValueId data = node.inputs[kConvData];
    const Value weights = graph.input(node, kConvWeights);
    if (producers[data] < 0 || consumers[data].size() != 1 || !weights.constant)
      continue;
    const Node& producer = graph.nodes[producers[data]];
    const format::Gather& gather = producer.op.gather();
    if (!producer.op.has_gather() || gather.axis() != 1) continue;
    Shape shape = weights.shape;
    shape.back() = graph.input(producer, 0).shape[1];
    if (shape.back() > kMaxGatherRatio * gather.indices_size()) continue;
    Tensor scattered(DType::kFloat32, shape);
    const auto source = weights.constant->values<float>();
    for (int64_t i = 0; i < std::ssize(source); ++i) {
      const int64_t tap = i / gather.indices_size();
      const int channel =
          gather.indices(static_cast<int>(i % gather.indices_size()));
      scattered.values<float>()[tap * shape.back() + channel] += source[i];
    }
    node.inputs[kConvData] = producer.inputs[0];
    node.inputs[kConvWeights] =
        AddConstant(graph, weights.name, std::move(scattered));
  }
  RemoveUnused(graph);
}

}  // namespace

void SplitFusedNodes(Graph& graph) {
  // This connects each of the head's sigmoids to its own convolutions.
  CancelConcatSlices(graph);
  FoldChannelGathers(graph);
  const std::vector<bool> in_head = FindHead(graph);
  const std::vector<Node> nodes = std::exchange(graph.nodes, {});
  Builder builder(graph);
  for (size_t n = 0; n < nodes.size(); ++n) {
    const Node& node = nodes[n];
    // The builder would fold a node that reads only constants.
    const bool is_constant = std::ranges::all_of(node.inputs, [&](ValueId id) {
      return graph.values[id].constant != nullptr;
    });
    if (in_head[n] || is_constant ||
        (!node.op.has_conv() && node.op.map().formula().steps_size() < 2)) {
      graph.nodes.push_back(node);
      continue;
    }
    builder.set_name(node.name);
    if (node.op.has_conv()) {
      AppendConvolution(builder, node);
    } else {
      AppendSteps(builder, node.op.map().formula(), node.inputs);
    }
    graph.nodes.back().output = node.output;
  }
  RemoveUnused(graph);
}

}  // namespace kiln::npu
