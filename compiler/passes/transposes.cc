#include "compiler/passes/transposes.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/edit.h"
#include "runtime/format/layout.h"

namespace kiln {
namespace {

// What an op on NHWC is on NCHW.
std::optional<format::Op> ChannelsFirst(format::Op op) {
  const auto turn = [&](auto* along) {
    along->set_axis(kChannelsLast[along->axis()]);
    return op;
  };
  if (op.has_concat()) return turn(op.mutable_concat());
  if (op.has_gather()) return turn(op.mutable_gather());
  if (op.has_reduce()) return turn(op.mutable_reduce());
  if (op.has_slice()) return turn(op.mutable_slice());
  return op.has_map() ? std::optional(op) : std::nullopt;
}

}  // namespace

absl::Status SinkTransposes(Graph& graph) {
  const std::vector<int> to_nhwc(std::begin(kChannelsLast),
                                 std::end(kChannelsLast));
  Builder builder(graph);
  builder.Allow(WeightBytes(graph));
  // For each NHWC value, the same in NCHW.
  absl::flat_hash_map<ValueId, ValueId> planar;
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto is_turned = [&](ValueId id) { return planar.contains(id); };
    const auto op = std::ranges::any_of(node.inputs, is_turned) &&
                            !graph.output(node).quantized()
                        ? ChannelsFirst(node.op)
                        : std::nullopt;
    if (op && std::ranges::none_of(node.inputs, [&](ValueId id) {
          return graph.values[id].quantized();
        })) {
      builder.set_name(node.name);
      for (ValueId& id : node.inputs) {
        KILN_ASSIGN_OR_RETURN(id, is_turned(id)
                                      ? planar[id]
                                      : builder.Transpose(id, {0, 3, 1, 2}));
      }
      KILN_ASSIGN_OR_RETURN(const ValueId result,
                            builder.Add(*op, node.inputs));
      node.op = TransposeOp(to_nhwc);
      node.inputs = {result};
    }
    if (std::ranges::equal(node.op.transpose().perm(), to_nhwc))
      planar[node.output] = node.inputs[0];
    graph.nodes.push_back(std::move(node));
  }
  return absl::OkStatus();
}

}  // namespace kiln
