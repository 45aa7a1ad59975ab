#include "workflow/check.h"

#include "base/status.h"
#include "compiler/import.h"
#include "npu/check.h"
#include "npu/target.h"
#include "npu/toolchain/toolchain.h"
#include "workflow/json.h"
#include "workflow/model_parameters.h"

namespace kiln {

absl::StatusOr<CheckResult> CheckSourceModel(const CheckRequest& request,
                                             const Callbacks& callbacks) {
  CheckResult result;
  const std::filesystem::path& prefix = request.model.toolchain;
  KILN_ASSIGN_OR_RETURN(result.target,
                        prefix.empty() ? FindTarget(request.target)
                                       : npu::FindNpuTarget(request.target));
  if (!prefix.empty()) {
    KILN_RETURN_IF_ERROR(
        npu::Toolchain::Start(prefix, npu::DescribeToolchain(result.target),
                              callbacks.progress)
            .status());
  }
  ImportOptions import = request.model.import;
  import.keep_going = true;
  KILN_ASSIGN_OR_RETURN(const SourceModel source,
                        ImportModel(request.model.path, import));
  KILN_ASSIGN_OR_RETURN(
      result.check,
      About(request.model.path.string(),
            prefix.empty() ? CheckModel(source, result.target)
                           : npu::CheckPlacement(source, result.target)));
  for (const NodeCheck& node : result.check.nodes) {
    ++result.placement_counts[node.placement];
    if (!node.fallback.empty()) ++result.cpu_fallback_count;
  }
  result.shared_scales = FindSharedScales(source.graph);
  return result;
}

void DeclareParameters(CheckRequest& request, Parameters& parameters) {
  DeclareTargetParameter(
      request.target,
      "Whose operators and memory to check against (default: this host's)",
      parameters);
  parameters.Add("--toolchain", &request.model.toolchain,
                 "The environment that holds the tools of --target's vendor: "
                 "check it, and partition as `kiln compile` would");
  DeclareModelParameters(request.model, parameters).help =
      "An ONNX file or a Caffe prototxt";
}

std::string ToJson(const CheckResult& result) {
  const ModelCheck& check = result.check;
  Json nodes = Json::array();
  for (const NodeCheck& node : check.nodes) {
    nodes.push_back({{"name", node.name},
                     {"op", node.type},
                     {"placement", node.placement},
                     {"multiplies", node.multiplies}});
    if (!node.problem.empty()) nodes.back()["problem"] = node.problem;
    if (!node.fallback.empty()) nodes.back()["cpu_fallback"] = node.fallback;
  }
  Json findings = Json::array();
  for (const SharedScale& shared : result.shared_scales) {
    findings.push_back({{"kind", "shared_scale"},
                        {"node", shared.node},
                        {"part", shared.part},
                        {"scale", shared.scale},
                        {"message", shared.message}});
  }
  return SerializeJson({{"compiles", result.compiles()},
                        {"target", result.target.name()},
                        {"advisory", !result.target.advisory().empty()},
                        {"blockers", check.blockers},
                        {"findings", findings},
                        {"placements", result.placement_counts},
                        {"cpu_fallbacks", result.cpu_fallback_count},
                        {"multiplies", check.multiplies},
                        {"integer_multiplies", check.integer_multiplies},
                        {"weight_bytes", check.weight_bytes},
                        {"arena_bytes", check.arena_bytes},
                        {"nodes", nodes}});
}

}  // namespace kiln
