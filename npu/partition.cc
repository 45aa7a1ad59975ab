#include "npu/partition.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/ir/edit.h"
#include "compiler/quantize/domains.h"
#include "npu/lower.h"
#include "npu/operators.h"

namespace kiln::npu {
namespace {

// Below this, converting a subgraph's inputs and outputs would cost the CPU
// about as much as computing it.
constexpr int64_t kMinMacsPerTransferredElement = 8;

// Stages run in order: even ones on the CPU, odd ones on the NPU.
bool IsNpuStage(int stage) { return stage % 2 == 1; }

class StageAssigner {
 public:
  StageAssigner(const Graph& graph, const Target& target)
      : graph_(graph), index_(graph), stages_(graph.values.size()) {
    const std::vector<bool> in_head = FindHead(graph);
    for (size_t n = 0; n < graph.nodes.size(); ++n) {
      reasons_.push_back(in_head[n]
                             ? "it is in the decode head, which needs float"
                             : index_.FindCpuReason(graph.nodes[n], target));
    }
    do {
      ScheduleEarliest();
    } while (DemoteBoundaryNodes() || DemoteSmallSubgraphs());
  }

  // The stage that computes a value. Graph inputs and constants have 0.
  int GetStage(ValueId id) const { return stages_[id]; }
  const std::string& GetCpuReason(int node) const { return reasons_[node]; }

  bool IsReadByAnotherStage(ValueId id) const {
    return std::ranges::contains(graph_.outputs, id) ||
           CountReadsInOwnStage(id) < std::ssize(index_.GetConsumers(id));
  }

 private:
  int64_t CountReadsInOwnStage(ValueId id) const {
    return std::ranges::count_if(index_.GetConsumers(id), [&](int node) {
      return stages_[graph_.nodes[node].output] == stages_[id];
    });
  }

  void ScheduleEarliest() {
    for (size_t n = 0; n < graph_.nodes.size(); ++n) {
      int stage = 0;
      for (const ValueId id : graph_.nodes[n].inputs)
        stage = std::max(stage, stages_[id]);
      if (IsNpuStage(stage) != reasons_[n].empty()) ++stage;
      stages_[graph_.nodes[n].output] = stage;
    }
  }

  // Vendors leave a view at a subgraph's boundary to their own CPU code, and a
  // constant factor there would only add a rounding.
  bool DemoteBoundaryNodes() {
    bool changed = false;
    for (size_t n = 0; n < graph_.nodes.size(); ++n) {
      const Node& node = graph_.nodes[n];
      if (!reasons_[n].empty() ||
          !(IsView(node.op) || IsConstantArithmetic(graph_, node)))
        continue;
      const bool starts_subgraph =
          IsView(node.op) && stages_[node.inputs[0]] != stages_[node.output];
      if (!starts_subgraph && CountReadsInOwnStage(node.output) > 0) continue;
      reasons_[n] =
          "it only rearranges or rescales a tensor that crosses "
          "between the CPU and the NPU";
      changed = true;
    }
    return changed;
  }

  bool DemoteSmallSubgraphs() {
    std::map<int, int64_t> mac_counts;
    std::map<int, std::set<ValueId>> transfers;
    for (const Node& node : graph_.nodes) {
      const int stage = stages_[node.output];
      if (!IsNpuStage(stage)) continue;
      mac_counts[stage] += MultiplyCount(graph_, node);
      if (IsReadByAnotherStage(node.output))
        transfers[stage].insert(node.output);
      for (const ValueId id : node.inputs) {
        if (stages_[id] != stage && !graph_.values[id].constant)
          transfers[stage].insert(id);
      }
    }
    for (const auto& [stage, ids] : transfers) {
      int64_t element_count = 0;
      for (const ValueId id : ids)
        element_count += ElementCount(graph_.values[id].shape);
      if (mac_counts[stage] >= kMinMacsPerTransferredElement * element_count)
        continue;
      for (size_t n = 0; n < graph_.nodes.size(); ++n) {
        if (stages_[graph_.nodes[n].output] != stage) continue;
        reasons_[n] = absl::StrCat("its subgraph has fewer than ",
                                   kMinMacsPerTransferredElement,
                                   " MACs for each element transferred");
      }
      return true;
    }
    return false;
  }

  const Graph& graph_;
  OperatorIndex index_;
  // For each node. Empty for one on the NPU.
  std::vector<std::string> reasons_;
  // For each value.
  std::vector<int> stages_;
};

// Appends `nodes`, one NPU stage, with conversions at its boundary. Values that
// other stages read keep their ids.
Subgraph AppendSubgraph(Graph& graph, std::vector<Node> nodes,
                        const StageAssigner& assigner) {
  Subgraph subgraph = {.begin = static_cast<int>(graph.nodes.size())};
  std::map<ValueId, ValueId> inner_ids;
  const auto add_inner_value = [&](ValueId id) {
    return inner_ids[id] = AddValue(graph, graph.values[id]);
  };
  for (Node& node : nodes) {
    subgraph.mac_count += MultiplyCount(graph, node);
    for (ValueId& id : node.inputs) {
      // A constant is copied too, since each layer's weights are rounded apart.
      if (graph.values[id].constant) {
        id = add_inner_value(id);
        continue;
      }
      if (!inner_ids.contains(id)) {
        subgraph.inputs.push_back(id);
        const ValueId inner = add_inner_value(id);
        graph.nodes.push_back({graph.values[id].name, MapOp(), {id}, inner});
      }
      id = inner_ids[id];
    }
    const ValueId outer = node.output;
    node.output = add_inner_value(outer);
    graph.nodes.push_back(node);
    if (!assigner.IsReadByAnotherStage(outer)) continue;
    subgraph.outputs.push_back(outer);
    graph.nodes.push_back({node.name, MapOp(), {node.output}, outer});
  }
  subgraph.end = static_cast<int>(graph.nodes.size());
  return subgraph;
}

// Drops the values that AppendSubgraph replaced. Every node stays.
void RenumberValues(Partition& partition) {
  const std::vector<Node> before = partition.graph.nodes;
  RemoveUnused(partition.graph);
  std::map<ValueId, ValueId> new_ids;
  for (size_t n = 0; n < before.size(); ++n) {
    const Node& node = partition.graph.nodes[n];
    new_ids[before[n].inputs[0]] = node.inputs[0];
    new_ids[before[n].output] = node.output;
  }
  for (Subgraph& subgraph : partition.subgraphs) {
    for (ValueId& id : subgraph.inputs) id = new_ids[id];
    for (ValueId& id : subgraph.outputs) id = new_ids[id];
  }
}

}  // namespace

Partition PartitionGraph(Graph graph, const Target& target) {
  SplitFusedNodes(graph);
  const StageAssigner assigner(graph, target);
  const OperatorIndex index(graph);
  Partition partition = {.graph = graph};
  partition.graph.nodes.clear();
  std::map<int, std::vector<Node>> stages;
  std::set<std::pair<std::string, std::string>> reported;
  for (int n = 0; n < graph.nodes.size(); ++n) {
    const Node& node = graph.nodes[n];
    stages[assigner.GetStage(node.output)].push_back(node);
    const std::string& reason = assigner.GetCpuReason(n);
    if (reason.empty() || !reported.emplace(node.name, reason).second) continue;
    format::CpuNode& entry = partition.cpu_nodes.emplace_back();
    entry.set_name(node.name);
    entry.set_op(index.GetName(node));
    entry.set_reason(reason);
  }
  for (auto& [stage, nodes] : stages) {
    if (IsNpuStage(stage)) {
      partition.subgraphs.push_back(
          AppendSubgraph(partition.graph, std::move(nodes), assigner));
    } else {
      partition.graph.nodes.append_range(nodes);
    }
  }
  RenumberValues(partition);
  return partition;
}

Graph ExtractSubgraph(const Graph& graph, const Subgraph& subgraph) {
  Graph part = {.values = graph.values,
                .nodes = {graph.nodes.begin() + subgraph.begin,
                          graph.nodes.begin() + subgraph.end},
                .inputs = subgraph.inputs,
                .outputs = subgraph.outputs};
  for (size_t i = 0; i < part.inputs.size(); ++i)
    part.values[part.inputs[i]].name = absl::StrCat("input", i);
  for (size_t i = 0; i < part.outputs.size(); ++i)
    part.values[part.outputs[i]].name = absl::StrCat("output", i);
  RemoveUnused(part);
  return part;
}

}  // namespace kiln::npu
