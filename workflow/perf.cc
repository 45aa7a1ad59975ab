#include "workflow/perf.h"

#include <algorithm>
#include <numeric>

#include "base/file.h"
#include "base/folder.h"
#include "base/page_template.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "npu/toolchain/simulator.h"
#include "runtime/format/graph.h"
#include "verify/latency/latency.h"
#include "workflow/json.h"
#include "workflow/model_parameters.h"

namespace kiln {
namespace {

constexpr std::string_view kPerfPage =
#include "workflow/perf.html.inc"
    ;

std::string DescribeConvolution(const Graph& graph, const Node& node) {
  if (!node.op.has_conv()) return "";
  const format::Conv& conv = node.op.conv();
  const Value& weights = graph.input(node, kConvWeights);
  std::string text =
      absl::StrCat(conv.rows().size(), "x", conv.cols().size(), "/",
                   conv.rows().stride(), IsDepthwise(graph, node) ? " dw" : "");
  if (!weights.quantized()) return text;
  return absl::StrCat(
      text, " w",
      weights.quantization.max < 8 ? 4 : 8 * ElementBytes(weights.type), "a",
      8 * ElementBytes(graph.input(node, kConvData).type));
}

absl::StatusOr<ModelProfile> ProfileLayers(
    const std::shared_ptr<const Model>& model, int threads, double seconds) {
  KILN_ASSIGN_OR_RETURN(std::vector<double> times,
                        ProfileNodes(model, {.session = {.threads = threads},
                                             .seconds = seconds}));
  const std::vector<NodeLimits> limits = model->MeasureLimits();
  const Graph& graph = model->graph();
  std::optional<double> vendor_estimate_ms;
  for (size_t n = 0; n < times.size() && npu::IsSimulated(*model); ++n) {
    if (!graph.nodes[n].op.has_delegate()) continue;
    times[n] = 1000 * graph.nodes[n].op.delegate().estimate().seconds();
    vendor_estimate_ms = vendor_estimate_ms.value_or(0) + times[n];
  }
  ModelProfile profile = {.model_name = model->metadata().name(),
                          .isa = std::string(model->isa()),
                          .thread_count = threads,
                          .total_ms = std::reduce(times.begin(), times.end()),
                          .vendor_estimate_ms = vendor_estimate_ms};
  for (size_t n = 0; n < times.size(); ++n) {
    const Node& node = graph.nodes[n];
    const bool is_delegated = node.op.has_delegate();
    if (limits[n].bytes == 0 && !is_delegated) continue;
    const bool is_estimate = is_delegated && vendor_estimate_ms;
    // This machine's limits say nothing of an NPU.
    const double ceiling_ms =
        is_delegated ? 0 : 1000 * limits[n].least_seconds / threads;
    profile.ceiling_ms += ceiling_ms;
    profile.layers.push_back(
        {.name = node.name,
         .op = std::string(OpName(node.op)),
         .detail =
             is_estimate ? "vendor estimate" : DescribeConvolution(graph, node),
         .kernel = std::string(limits[n].kernel),
         .output_shape = ShapeText(graph.output(node).shape),
         .mac_count =
             is_delegated ? MultiplyCount(graph, node) : limits[n].multiplies,
         .bytes = limits[n].bytes,
         .milliseconds = times[n],
         .time_fraction = times[n] / profile.total_ms,
         .ceiling_ms = ceiling_ms,
         .ceiling_fraction = ceiling_ms / std::max(times[n], 1e-6),
         .estimated_by =
             is_estimate ? FormatToolchain(node.op.delegate()) : ""});
  }
  profile.ceiling_fraction = profile.ceiling_ms / profile.total_ms;
  return profile;
}

Json ProfileToJson(const ModelProfile& profile) {
  Json layers = Json::array();
  for (const LayerProfile& layer : profile.layers) {
    layers.push_back({{"name", layer.name},
                      {"op", layer.op},
                      {"detail", layer.detail},
                      {"kernel", layer.kernel},
                      {"shape", layer.output_shape},
                      {"multiplies", layer.mac_count},
                      {"bytes", layer.bytes},
                      {"ms", layer.milliseconds},
                      {"time_share", layer.time_fraction},
                      {"ceiling_ms", layer.ceiling_ms},
                      {"ceiling_share", layer.ceiling_fraction}});
    if (!layer.estimated_by.empty())
      layers.back()["estimated_by"] = layer.estimated_by;
  }
  Json json = {{"model", profile.model_name},
               {"isa", profile.isa},
               {"threads", profile.thread_count},
               {"total_ms", profile.total_ms},
               {"ceiling_ms", profile.ceiling_ms},
               {"ceiling_share", profile.ceiling_fraction},
               {"layers", layers}};
  if (profile.vendor_estimate_ms) {
    json.update({{"simulated", true},
                 {"vendor_estimate_ms", *profile.vendor_estimate_ms},
                 {"cpu_ms", profile.total_ms - *profile.vendor_estimate_ms}});
  }
  return json;
}

std::string RenderProfilePage(ModelProfile profile) {
  std::ranges::stable_sort(profile.layers, std::greater(),
                           [](const LayerProfile& layer) {
                             return layer.milliseconds - layer.ceiling_ms;
                           });
  double longest_ms = 1e-6;
  for (const LayerProfile& layer : profile.layers)
    longest_ms = std::max(longest_ms, layer.milliseconds);
  Json page = ProfileToJson(profile);
  page["longest"] = longest_ms;
  return FillTemplate(kPerfPage, nlohmann::json(page));
}

}  // namespace

absl::StatusOr<PerfResult> ProfileModel(const PerfRequest& request,
                                        const Callbacks& /*callbacks*/) {
  KILN_ASSIGN_OR_RETURN(const auto model,
                        OpenModel(request.model, {.isa = request.isa}));
  if (!request.target.empty()) {
    KILN_REQUIRE(request.html.empty(),
                 "--html shows measurements; drop it or --target");
    KILN_ASSIGN_OR_RETURN(const Target target, FindTarget(request.target));
    KILN_ASSIGN_OR_RETURN(ModelEstimate estimate,
                          EstimateLayers(*model, target));
    return PerfResult{std::move(estimate)};
  }
  KILN_REQUIRE(request.html.empty() || !npu::IsSimulated(*model),
               "--html shows measurements; drop it or --toolchain");
  KILN_REQUIRE(!SameFile(request.html, request.model.path),
               request.html.string(),
               ": --html would write over the model; give another file");
  KILN_ASSIGN_OR_RETURN(
      ModelProfile profile,
      ProfileLayers(model,
                    request.threads > 0 ? request.threads : AvailableCpus(),
                    request.seconds));
  if (!request.html.empty())
    KILN_RETURN_IF_ERROR(WriteFile(request.html, RenderProfilePage(profile)));
  return PerfResult{std::move(profile)};
}

void DeclareParameters(PerfRequest& request, Parameters& parameters) {
  parameters.Add("--html", &request.html,
                 "Also write a page with a chart to this file");
  parameters.Add("--seconds", &request.seconds, "How long to measure")
      .Within(0, 60);
  DeclareTargetParameter(
      request.target, "Estimate for this target, and run nothing", parameters);
  DeclareRuntimeParameters(request.isa, request.threads, parameters);
  DeclareSimulatorParameter(request.model, parameters);
  DeclareModelParameters(request.model, parameters).help =
      "A .kiln file, or an ONNX file to run in float";
}

std::string ToJson(const PerfResult& result) {
  if (const auto* estimate = std::get_if<ModelEstimate>(&result.report))
    return SerializeJson(ToJson(*estimate));
  return SerializeJson(ProfileToJson(std::get<ModelProfile>(result.report)));
}

}  // namespace kiln
