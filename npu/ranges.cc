#include "npu/ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "compiler/ir/edit.h"
#include "npu/operators.h"
#include "runtime/backends/reference/real.h"

namespace kiln::npu {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kCandidateCount = 64;
constexpr float kShrinkFactor = 0.95f;
// The largest activations are where the objects are, so clipping them costs
// more than the same squared error from rounding.
constexpr double kClipWeight = 10;

// Outside this range, a unary node's result no longer changes appreciably.
Range GetResponsiveRange(const Node& node, const std::string& name) {
  if (name == "Relu") return {0, kInfinity};
  if (name == "HardSwish") return {-3, kInfinity};
  if (name == "SiLU") return {-7, kInfinity};
  // Scores are kept down to 0.001, and sigmoid(-9) is an eighth of that.
  if (name == "Sigmoid") return {-9, 9};
  if (name == "Tanh") return {-4, 4};
  if (name != "Clip") return {-kInfinity, kInfinity};
  const format::Formula::Step& step = node.op.map().formula().steps(0);
  return {std::min(step.operands(1).constant(), 0.0f),
          std::max(step.operands(2).constant(), 0.0f)};
}

double ComputeSquaredError(const ObservedTensor& tensor, const Range& range) {
  const auto activate = [&](float x) -> double {
    return tensor.activation == nullptr
               ? x
               : reference::EvaluateFormula(*tensor.activation, {&x, 1});
  };
  const float step = range.width() / UINT8_MAX;
  double error = 0;
  for (int bin = 0; bin < Histogram::kBins; ++bin) {
    const double count = tensor.histogram.Count(bin);
    if (count == 0) continue;
    const auto x = static_cast<float>(tensor.histogram.Centre(bin));
    const float clipped = std::clamp(x, range.low, range.high);
    if (clipped == x) {
      const double change = activate(x + step / 2) - activate(x - step / 2);
      error += count * change * change / 12;
    } else {
      const double change = activate(x) - activate(clipped);
      const bool is_suppressed = x < 0 && tensor.activation != nullptr;
      error += (is_suppressed ? 1 : kClipWeight) * count * change * change;
    }
  }
  return error;
}

}  // namespace

std::vector<Range> FindResponsiveRanges(const Graph& graph) {
  const OperatorIndex index(graph);
  std::vector<Range> ranges(graph.values.size());
  for (const ValueId id : graph.outputs) ranges[id] = {-kInfinity, kInfinity};
  for (size_t n = graph.nodes.size(); n-- > 0;) {
    const Node& node = graph.nodes[n];
    const Range range = KeepsScale(node.op) || IsConversion(node)
                            ? ranges[node.output]
                            : GetResponsiveRange(node, index.GetName(node));
    for (const ValueId id : node.inputs) ranges[id].Include(range);
  }
  return ranges;
}

Range SearchSharedRange(std::span<const ObservedTensor> tensors,
                        bool symmetric) {
  Range best;
  for (const ObservedTensor& tensor : tensors)
    best.Include(tensor.histogram.extremes);
  if (symmetric) best.Include({-best.high, -best.low});
  const auto compute_loss = [&](const Range& range) {
    double loss = 0;
    for (const ObservedTensor& tensor : tensors)
      loss += ComputeSquaredError(tensor, range);
    return loss;
  };
  double least_loss = compute_loss(best);
  // Moves each end inward in turn, or both at once. The ends interact through
  // the step, so the high one is searched again.
  for (int pass = 0; pass < (symmetric ? 1 : 3); ++pass) {
    Range trial = best;
    for (int i = 0; i < kCandidateCount; ++i) {
      if (symmetric || pass % 2 == 0) trial.high *= kShrinkFactor;
      if (symmetric || pass % 2 == 1) trial.low *= kShrinkFactor;
      const double loss = compute_loss(trial);
      if (loss >= least_loss) continue;
      least_loss = loss;
      best = trial;
    }
  }
  return best;
}

}  // namespace kiln::npu
