#include "npu/check.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/passes/passes.h"
#include "npu/compile.h"
#include "npu/partition.h"

namespace kiln::npu {

absl::StatusOr<ModelCheck> CheckPlacement(const SourceModel& source,
                                          const Target& target) {
  KILN_ASSIGN_OR_RETURN(ModelCheck check, CheckModel(source, target));
  if (const absl::Status status =
          CheckCompilable(source.graph, {.target = target.name()});
      !status.ok()) {
    check.blockers.emplace_back(status.message());
    return check;
  }
  KILN_ASSIGN_OR_RETURN(Graph graph, Optimize(source.graph));
  const Partition partition = PartitionGraph(std::move(graph), target);
  if (partition.subgraphs.empty())
    check.blockers.push_back("no part of it runs on " + target.name());
  std::set<std::string> delegated;
  check.integer_multiplies = 0;
  for (const Subgraph& subgraph : partition.subgraphs) {
    check.integer_multiplies += subgraph.mac_count;
    for (int n = subgraph.begin; n < subgraph.end; ++n) {
      const Node& node = partition.graph.nodes[n];
      if (!IsConversion(node)) delegated.insert(node.name);
    }
  }
  std::map<std::string, std::string> reasons;
  for (const format::CpuNode& node : partition.cpu_nodes)
    reasons.emplace(node.name(), node.reason());
  for (NodeCheck& node : check.nodes) {
    if (node.placement == "blocked" || node.placement == "unreached") continue;
    node.fallback = reasons[node.name];
    // A fused activation has its convolution's name, and may stay behind.
    node.placement = delegated.contains(node.name) ? "npu"
                     : node.fallback.empty()       ? "folded"
                                                   : "float";
    if (node.placement == "npu") node.fallback.clear();
  }
  return check;
}

}  // namespace kiln::npu
