#include "compiler/ops/counts.h"

#include <algorithm>
#include <optional>

#include "base/status.h"

namespace kiln {
namespace {

// The result's axis that `axis` of an input becomes, if its positions stay
// apart.
std::optional<int> FollowAxis(const Graph& graph, const Node& node, int input,
                              int axis) {
  const format::Op& op = node.op;
  const Shape& from = graph.input(node, input).shape;
  const Shape& to = graph.output(node).shape;
  if (op.has_transpose()) {
    return std::ranges::find(op.transpose().perm(), axis) -
           op.transpose().perm().begin();
  }
  if (op.has_reshape()) {
    const int64_t before = ElementCount(std::span(from).first(axis));
    for (int i = 0; i < to.size(); ++i) {
      if (to[i] == from[axis] && ElementCount(std::span(to).first(i)) == before)
        return i;
    }
    return std::nullopt;
  }
  const bool apart =
      op.has_map() || (op.has_slice() && op.slice().axis() != axis) ||
      (op.has_gather() && op.gather().axis() != axis) ||
      (op.has_concat() && op.concat().axis() != axis) ||
      (op.has_reduce() && op.reduce().axis() != axis) ||
      (op.has_softmax() && op.softmax().axis() != axis) ||
      ((op.has_conv() || op.has_max_pool()) && axis == 0) ||
      (op.indexed().has_take() &&
       (input == 1 || op.indexed().take().axis() != axis)) ||
      (op.indexed().has_rank() && op.indexed().rank().axis() != axis) ||
      (op.indexed().has_roi_align() && input > 0 && axis == 0);
  return apart ? std::optional(axis) : std::nullopt;
}

}  // namespace

absl::Status FollowCounts(const Graph& graph, const Node& node,
                          Counts& counts) {
  for (int input = 0; input < node.inputs.size(); ++input) {
    const auto found = counts.find(node.inputs[input]);
    if (found == counts.end()) continue;
    const auto [from, count] = found->second;
    const std::optional<int> axis = FollowAxis(graph, node, input, from);
    const Counted result = {axis.value_or(0), count};
    KILN_REQUIRE(
        axis && counts.try_emplace(node.output, result).first->second == result,
        "it works along an axis whose size depends on the data");
  }
  return absl::OkStatus();
}

}  // namespace kiln
