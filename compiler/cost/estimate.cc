#include "compiler/cost/estimate.h"

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "compiler/cost/cost_model.h"
#include "nlohmann/json.hpp"

namespace kiln {

absl::StatusOr<ModelEstimate> EstimateLayers(const Model& model,
                                             const Target& target) {
  KILN_REQUIRE(target.gigacycles() > 0, "target ", target.name(),
               " gives no speed to estimate from; choose a CPU's");
  const CostModel cost_model(target);
  const Graph& graph = model.graph();
  ModelEstimate estimate{.model = model.metadata().name(),
                         .target = target.name(),
                         .estimated_for = target.estimated_for()};
  for (const Node& node : graph.nodes) {
    // The plan nearly always leaves these nothing to do.
    if (IsView(node.op) || node.op.has_concat()) continue;
    LayerEstimate& layer = estimate.layers.emplace_back(
        node.name, OpName(node.op), MultiplyCount(graph, node),
        graph.output(node).bytes(),
        cost_model.EstimateNodeCycles(graph, node) / target.gigacycles() / 1e6);
    if (node.op.has_delegate()) {
      KILN_REQUIRE(node.op.delegate().estimate().seconds() > 0, "node '",
                   node.name, "' is delegated and has no vendor's estimate");
      layer.milliseconds = 1000 * node.op.delegate().estimate().seconds();
      layer.estimated_by = FormatToolchain(node.op.delegate());
    }
    for (const ValueId id : node.extra_outputs)
      layer.bytes += graph.values[id].bytes();
    for (const ValueId id : node.inputs)
      layer.bytes += graph.values[id].bytes();
    estimate.total_milliseconds += layer.milliseconds;
    estimate.total_bytes += layer.bytes;
  }
  return estimate;
}

std::string FormatToolchain(const format::Delegate& delegate) {
  return absl::StrCat(delegate.toolchain().name(), " ",
                      delegate.toolchain().version());
}

nlohmann::ordered_json ToJson(const ModelEstimate& estimate) {
  auto layers = nlohmann::ordered_json::array();
  for (const LayerEstimate& layer : estimate.layers) {
    layers.push_back({{"name", layer.name},
                      {"op", layer.op},
                      {"multiplies", layer.mac_count},
                      {"bytes", layer.bytes},
                      {"ms", layer.milliseconds}});
    if (!layer.estimated_by.empty())
      layers.back()["estimated_by"] = layer.estimated_by;
  }
  return {{"model", estimate.model},
          {"estimate", true},
          {"target", estimate.target},
          {"estimated_for", estimate.estimated_for},
          {"total_ms", estimate.total_milliseconds},
          {"bytes", estimate.total_bytes},
          {"layers", layers}};
}

std::string FormatEstimate(const ModelEstimate& estimate) {
  std::string text = absl::StrFormat("%9s %7s %7s  %-9s %s\n", "est. ms",
                                     "MMAC", "MB", "op", "name");
  for (const LayerEstimate& layer : estimate.layers) {
    absl::StrAppendFormat(&text, "%9.3f %7.1f %7.2f  %-9s %s%s\n",
                          layer.milliseconds, layer.mac_count / 1e6,
                          layer.bytes / 1e6, layer.op, layer.name,
                          layer.estimated_by.empty()
                              ? ""
                              : " (estimated by " + layer.estimated_by + ")");
  }
  return absl::StrFormat(
      "%sAn estimate, not a measurement: %.1f ms and %.0f MB read and written "
      "on %s (%s)",
      text, estimate.total_milliseconds, estimate.total_bytes / 1e6,
      estimate.target, estimate.estimated_for);
}

}  // namespace kiln
