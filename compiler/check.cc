#include "compiler/check.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/status.h"
#include "compiler/compile.h"
#include "compiler/cost/mac_count.h"
#include "compiler/fallback.h"
#include "compiler/ir/edit.h"
#include "compiler/passes/passes.h"
#include "compiler/plan/planner.h"
#include "compiler/quantize/domains.h"

namespace kiln {
namespace {

// The graph with bytes wherever the quantizer will put integers, but no scales.
absl::StatusOr<Graph> WithIntegerTypes(const Graph& source) {
  KILN_ASSIGN_OR_RETURN(Graph graph, Optimize(source));
  if (!NeedsCalibration(source, {})) return graph;
  KILN_ASSIGN_OR_RETURN(Domains domains, FindDomains(std::move(graph), {}));
  std::vector<Value>& values = domains.graph.values;
  for (int n = 0; n < domains.graph.nodes.size(); ++n) {
    const Node& node = domains.graph.nodes[n];
    if (domains.IsInteger(node.output))
      values[node.output].type = DType::kUint8;
    if (domains.IsIntegerLayer(n))
      values[node.inputs[kConvWeights]].type = DType::kInt8;
  }
  return std::move(domains.graph);
}

}  // namespace

absl::StatusOr<ModelCheck> CheckModel(const SourceModel& source,
                                      const Target& target) {
  KILN_ASSIGN_OR_RETURN(Graph graph, WithIntegerTypes(source.graph));
  ModelCheck check = {.arena_bytes = PlanMemory(graph).arena_bytes()};
  check.weight_bytes = WeightBytes(graph);
  const MacCount macs = CountMacs(graph);
  check.multiplies = macs.total;
  check.integer_multiplies = macs.integer;
  const auto is_integer = [&](ValueId id) {
    return graph.values[id].type != DType::kFloat32 &&
           !IsExact(graph.values[id].type);
  };
  std::map<std::string, NodeCheck> made;
  for (const Node& node : graph.nodes) {
    if (IsConversion(node)) continue;
    const auto [multiplies, integer_multiplies, _] = CountMacs(graph, node);
    const bool integer =
        multiplies > 0 ? integer_multiplies > 0
                       : is_integer(node.output) || is_integer(node.inputs[0]);
    // Of a node's primitives, the one that multiplies most speaks for it.
    NodeCheck& entry = made[node.name];
    if (entry.placement.empty() || multiplies > entry.multiplies)
      entry.placement = integer ? "integer" : "float";
    entry.multiplies += multiplies;
  }
  for (const SourceNode& node : source.nodes) {
    NodeCheck& entry = check.nodes.emplace_back(made[node.name]);
    entry.name = node.name;
    entry.type = node.type;
    entry.problem = node.problem;
    if (node.computes || !node.reached || !node.problem.empty())
      entry.fallback = FindFallbackReason(node, target);
    if (entry.placement.empty())
      entry.placement = node.reached ? "folded" : "unreached";
    if (node.problem.empty()) continue;
    entry.placement = "blocked";
    check.blockers.push_back(absl::StrCat("node '", node.name, "' (", node.type,
                                          "): ", node.problem));
  }
  if (const absl::Status fits =
          CheckMemory(target, check.weight_bytes + check.arena_bytes);
      !fits.ok())
    check.blockers.emplace_back(fits.message());
  return check;
}

}  // namespace kiln
