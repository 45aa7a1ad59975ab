// Rules that remove data movement.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "compiler/ir/edit.h"
#include "compiler/passes/passes.h"
#include "runtime/format/shapes.h"

namespace kiln {
namespace {

bool ChangesNothing(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  const Value& output = graph.output(node);
  if (input.shape != output.shape || input.quantization != output.quantization)
    return false;
  if (node.op.has_transpose())
    return std::ranges::is_sorted(node.op.transpose().perm());
  return IsView(node.op) || node.op.has_concat() || IsConversion(node);
}

// concat(..., x[0:n], x[n:], ...) is concat(..., x, ...), so that x can be made
// in place.
bool RejoinSlices(Rewriter& rewriter, Node& node) {
  const int axis = node.op.concat().axis();
  for (size_t first = 0; first < node.inputs.size(); ++first) {
    const Node* head = rewriter.Producer(node.inputs[first]);
    int64_t covered = 0;
    for (size_t end = first; end < node.inputs.size(); ++end) {
      const Node* part = rewriter.Producer(node.inputs[end]);
      if (part == nullptr || !part->op.has_slice() ||
          part->inputs != head->inputs)
        break;
      const format::Slice& slice = part->op.slice();
      if (slice.axis() != axis || slice.step() != 1 || slice.start() != covered)
        break;
      covered += slice.count();
      if (covered < rewriter.value(head->inputs[0]).shape[axis]) continue;
      std::vector<ValueId> inputs = node.inputs;
      inputs.erase(inputs.begin() + first + 1, inputs.begin() + end + 1);
      inputs[first] = head->inputs[0];
      rewriter.Become(node, node.op, inputs);
      return true;
    }
  }
  return false;
}

// The one op that does `first` and then `second`, if there is one.
std::optional<format::Op> Compose(const format::Op& first,
                                  const format::Op& second) {
  std::vector<int> indices;
  if (first.has_reshape() && second.has_reshape()) return second;
  if (first.has_transpose() && second.has_transpose()) {
    for (const int axis : second.transpose().perm())
      indices.push_back(first.transpose().perm(axis));
    return TransposeOp(indices);
  }
  if (first.has_gather() && second.has_slice() &&
      first.gather().axis() == second.slice().axis()) {
    for (int64_t i = 0; i < second.slice().count(); ++i) {
      indices.push_back(first.gather().indices(second.slice().start() +
                                               i * second.slice().step()));
    }
    return GatherOp(first.gather().axis(), indices);
  }
  return std::nullopt;
}

// A picture's every second row and column, starting at (row, col).
struct Phase {
  ValueId source;
  std::array<int64_t, 2> start;
};

std::optional<Phase> FindPhase(const Rewriter& rewriter, ValueId id) {
  Phase phase{id, {-1, -1}};
  for (int i = 0; i < 2; ++i) {
    const Node* node = rewriter.Producer(phase.source);
    if (node == nullptr || !node->op.has_slice()) return std::nullopt;
    const format::Slice& slice = node->op.slice();
    phase.source = node->inputs[0];
    if (slice.axis() < 2 || slice.step() != 2 ||
        slice.count() * 2 != rewriter.value(phase.source).shape[slice.axis()])
      return std::nullopt;
    phase.start[slice.axis() - 2] = slice.start();
  }
  return std::ranges::min(phase.start) >= 0 ? std::optional(phase)
                                            : std::nullopt;
}

// A depthwise convolution that only puts zeros around its input.
bool OnlyPads(const Graph& graph, const Node& node) {
  if (!node.op.has_conv()) return false;
  const format::Conv& conv = node.op.conv();
  const auto holds = [&](int input, float number) {
    const Value& value = graph.input(node, input);
    return !value.quantized() &&
           std::ranges::count(value.constant->values<float>(), number) ==
               value.constant->size();
  };
  return graph.input(node, kConvWeights).shape ==
             Shape{conv.groups(), 1, 1, 1} &&
         conv.rows().stride() == 1 && conv.cols().stride() == 1 &&
         conv.activation().steps().empty() &&
         node.inputs.size() <= kConvResidual && holds(kConvWeights, 1) &&
         holds(kConvBias, 0);
}

}  // namespace

bool FoldPadding(Rewriter& rewriter, Node& node) {
  const Node* pad =
      node.op.has_conv() ? rewriter.Producer(node.inputs[kConvData]) : nullptr;
  if (pad == nullptr || !OnlyPads(rewriter.graph(), *pad)) return false;
  format::Op op = node.op;
  for (const auto& [window, extra] :
       {std::pair(op.mutable_conv()->mutable_rows(), pad->op.conv().rows()),
        std::pair(op.mutable_conv()->mutable_cols(), pad->op.conv().cols())}) {
    window->set_pad_before(window->pad_before() + extra.pad_before());
    window->set_pad_after(window->pad_after() + extra.pad_after());
    if (std::max(window->pad_before(), window->pad_after()) > kMaxWindow)
      return false;
  }
  std::vector<ValueId> inputs = node.inputs;
  inputs[kConvData] = pad->inputs[kConvData];
  rewriter.Become(node, op, inputs);
  return true;
}

bool SimplifyView(Rewriter& rewriter, Node& node) {
  if (ChangesNothing(rewriter.graph(), node))
    return rewriter.Bypass(node, node.inputs[0]);
  if (node.op.has_concat()) return RejoinSlices(rewriter, node);
  const Node* before = rewriter.Producer(node.inputs[0]);
  std::optional<format::Op> both =
      before == nullptr ? std::nullopt : Compose(before->op, node.op);
  if (!both) return false;
  rewriter.Become(node, *std::move(both), before->inputs);
  return true;
}

// reshape(transpose(reshape(x))) that only reorders a picture's channels.
bool FindChannelShuffle(Rewriter& rewriter, Node& node) {
  const Node* transpose =
      node.op.has_reshape() ? rewriter.Producer(node.inputs[0]) : nullptr;
  const Node* split = transpose != nullptr && transpose->op.has_transpose()
                          ? rewriter.Producer(transpose->inputs[0])
                          : nullptr;
  if (split == nullptr || !split->op.has_reshape()) return false;
  const Shape& shape = rewriter.value(node.output).shape;
  const Shape& groups = rewriter.value(split->output).shape;
  const auto& perm = transpose->op.transpose().perm();
  if (shape.size() != 4 || shape != rewriter.value(split->inputs[0]).shape ||
      groups.size() < 3 || groups[0] != shape[0] ||
      groups[1] * groups[2] != shape[1] || perm[0] != 0 || perm[1] != 2 ||
      perm[2] != 1 || !std::is_sorted(perm.begin() + 3, perm.end())) {
    return false;
  }
  std::vector<int> indices(shape[1]);
  for (int c = 0; c < indices.size(); ++c)
    indices[c] = c % groups[1] * groups[2] + c / groups[1];
  rewriter.Become(node, GatherOp(1, indices), split->inputs);
  return true;
}

// A convolution of a picture's four phases (YOLO's Focus layer) is one of the
// picture itself, with twice the window and stride.
bool FoldSpaceToDepth(Rewriter& rewriter, Node& node) {
  const Node* concat =
      node.op.has_conv() ? rewriter.Producer(node.inputs[kConvData]) : nullptr;
  if (concat == nullptr || !concat->op.has_concat() ||
      concat->op.concat().axis() != 1 || concat->inputs.size() != 4)
    return false;
  format::Op op = node.op;
  format::Conv& conv = *op.mutable_conv();
  const Value weights = rewriter.value(node.inputs[kConvWeights]);
  if (conv.groups() != 1 || conv.rows().dilation() != 1 ||
      conv.cols().dilation() != 1 || weights.quantized())
    return false;
  std::vector<Phase> phases;
  for (const ValueId part : concat->inputs) {
    const std::optional<Phase> phase = FindPhase(rewriter, part);
    if (!phase || (!phases.empty() && phase->source != phases[0].source))
      return false;
    phases.push_back(*phase);
  }

  const int64_t channels = weights.shape[3] / 4;
  Tensor folded(DType::kFloat32, {weights.shape[0], weights.shape[1] * 2,
                                  weights.shape[2] * 2, channels});
  const Shape strides = DenseStrides(folded.shape());
  Shape at(4);
  for (const float weight : weights.constant->values<float>()) {
    const auto [row, col] = phases[at[3] / channels].start;
    folded.values<float>()[at[0] * strides[0] + (at[1] * 2 + row) * strides[1] +
                           (at[2] * 2 + col) * strides[2] + at[3] % channels] +=
        weight;
    NextIndex(weights.shape, at);
  }
  for (format::Window* window : {conv.mutable_rows(), conv.mutable_cols()}) {
    *window = MakeWindow(window->size() * 2, window->stride() * 2, 1,
                         window->pad_before() * 2, window->pad_after() * 2);
  }
  std::vector<ValueId> inputs = node.inputs;
  inputs[kConvData] = phases[0].source;
  inputs[kConvWeights] =
      AddConstant(rewriter.graph(), weights.name, std::move(folded));
  rewriter.Become(node, op, inputs);
  return true;
}

}  // namespace kiln
