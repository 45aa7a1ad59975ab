#include "verify/diagnose/shared_scale.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_format.h"
#include "compiler/ir/edit.h"

namespace kiln {
namespace {

// Under four bits.
constexpr double kFewestSteps = 16;

struct Interval {
  double low = -INFINITY;
  double high = INFINITY;

  double width() const { return high - low; }
};

// The narrowest of the parts that were joined into a value.
struct Narrowest {
  const Node* join;
  const Node* maker;
  Interval range;
};

// What a value's makers say of it.
struct Known {
  Interval range;
  // The last node on its way that did more than move or convert it.
  const Node* maker = nullptr;
  std::optional<Narrowest> part;
};

bool GivesProbabilities(const format::Op& op) {
  const auto& steps = op.has_conv() ? op.conv().activation().steps()
                                    : op.map().formula().steps();
  return op.has_softmax() ||
         (!steps.empty() && steps.rbegin()->function() == format::SIGMOID);
}

Known Join(const Node& node, const std::vector<Known>& known) {
  Known joined = {known[node.inputs[0]].range, &node};
  for (const ValueId id : node.inputs) {
    const auto& [range, maker, inner] = known[id];
    joined.range = {std::min(joined.range.low, range.low),
                    std::max(joined.range.high, range.high)};
    Narrowest part = inner.value_or(Narrowest{&node, maker, range});
    part.join = &node;
    if (part.maker != nullptr &&
        (!joined.part || part.range.width() < joined.part->range.width()))
      joined.part = part;
  }
  return joined;
}

SharedScale Describe(const Narrowest& part, double scale,
                     const Interval& whole) {
  const double steps = part.range.width() / scale;
  return {part.join->name, part.maker->name, scale, steps,
          absl::StrFormat(
              "node '%s' joins values of %.4g to %.4g from '%s' with values of "
              "%.4g to %.4g under one shared scale of %.4g, so %s; leave this "
              "node in float, or compile the float model with Kiln",
              part.join->name, part.range.low, part.range.high,
              part.maker->name, whole.low, whole.high, scale,
              steps < 0.5 ? "the former all round to one number"
                          : absl::StrFormat("the former keep only %.0f levels",
                                            steps + 1))};
}

}  // namespace

std::vector<SharedScale> FindSharedScales(const Graph& graph) {
  std::vector<Known> known(graph.values.size());
  std::vector<SharedScale> found;
  for (const Node& node : graph.nodes) {
    Known& value = known[node.output];
    if (node.op.has_concat()) {
      value = Join(node, known);
    } else if (KeepsScale(node.op) || IsConversion(node)) {
      value = known[node.inputs[0]];
      // The narrow part may be what is cut off.
      if (node.op.has_slice() || node.op.has_gather()) value.part.reset();
    } else {
      value = {GivesProbabilities(node.op) ? Interval{0, 1} : Interval(),
               &node};
    }
    const Quantization& q = graph.output(node).quantization;
    if (q.scale.size() != 1) continue;
    const double scale = q.scale[0];
    const Interval held = {(q.min - q.ZeroAt(0)) * scale,
                           (q.max - q.ZeroAt(0)) * scale};
    value.range = {std::clamp(value.range.low, held.low, held.high),
                   std::clamp(value.range.high, held.low, held.high)};
    if (value.part && value.part->range.width() < kFewestSteps * scale &&
        value.part->range.width() < held.width() / kFewestSteps) {
      found.push_back(Describe(*value.part, scale, held));
      value.part.reset();
    }
  }
  std::ranges::stable_sort(found, {}, &SharedScale::steps);
  return found;
}

}  // namespace kiln
