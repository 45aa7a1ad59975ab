#include "npu/inline_subgraphs.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/edit.h"
#include "runtime/format/check.h"
#include "runtime/model.h"

namespace kiln::npu {
namespace {

absl::Status AppendProgram(Graph& graph, const Node& delegate_node,
                           const Graph& program) {
  const std::vector<ValueId> outputs = GetOutputs(delegate_node);
  const format::Delegate& delegate = delegate_node.op.delegate();
  KILN_REQUIRE(program.inputs.size() == delegate.inputs_size() &&
                   program.outputs.size() == outputs.size(),
               "its stored program has other inputs or outputs");
  std::vector<ValueId> new_ids;
  for (const Value& value : program.values)
    new_ids.push_back(AddValue(graph, value));
  for (int i = 0; i < delegate.inputs_size(); ++i) {
    ValueId& id = new_ids[program.inputs[i]] = delegate_node.inputs[i];
    if (!delegate.inputs(i).image().channels_last()) continue;
    KILN_ASSIGN_OR_RETURN(id, Builder(graph).Transpose(id, {0, 3, 1, 2}));
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    new_ids[program.outputs[i]] = outputs[i];
  for (Node node : program.nodes) {
    for (ValueId& id : node.inputs) id = new_ids[id];
    for (ValueId& id : node.extra_outputs) id = new_ids[id];
    node.output = new_ids[node.output];
    graph.nodes.push_back(std::move(node));
  }
  return absl::OkStatus();
}

absl::Status AppendInlined(Graph& graph, const Node& node) {
  const auto& files = node.op.delegate().files();
  const auto file = std::ranges::find_if(files, [](const auto& candidate) {
    return candidate.name().ends_with(kProgramSuffix);
  });
  if (file == files.end()) {
    graph.nodes.push_back(node);
    return absl::OkStatus();
  }
  KILN_ASSIGN_OR_RETURN(const auto program,
                        Model::FromBytes(file->data(), {.isa = "reference"}));
  return AppendProgram(graph, node, program->graph());
}

}  // namespace

absl::StatusOr<Graph> InlineSubgraphs(Graph graph) {
  if (!HasDelegate(graph)) return graph;
  for (const Node& node : std::exchange(graph.nodes, {})) {
    KILN_RETURN_IF_ERROR(About(absl::StrCat("node '", node.name, "'"),
                               AppendInlined(graph, node)));
  }
  RemoveUnused(graph);
  KILN_RETURN_IF_ERROR(CheckGraph(graph));
  return graph;
}

}  // namespace kiln::npu
