#include "workflow/inspect.h"

#include <algorithm>

#include "base/file.h"
#include "base/status.h"
#include "compiler/cost/estimate.h"
#include "compiler/cost/mac_count.h"
#include "compiler/ir/text.h"
#include "runtime/format/file.h"
#include "runtime/format/graph.h"
#include "vision/presets/spellings.h"
#include "workflow/json.h"
#include "workflow/model_parameters.h"

namespace kiln {
namespace {

absl::StatusOr<std::vector<std::string>> ListModels(
    const std::filesystem::path& path) {
  KILN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  KILN_ASSIGN_OR_RETURN(const format::File file,
                        About(path.string(), ParseFile(bytes)));
  std::vector<std::string> names;
  for (const format::StoredModel& model : file.models())
    names.push_back(model.metadata().name());
  return names;
}

Json ProvenanceToJson(const format::Provenance& provenance) {
  return {{"source_name", provenance.source_name()},
          {"source_sha256", provenance.source_sha256()},
          {"kiln_version", provenance.kiln_version()},
          {"options",
           std::map(provenance.options().begin(), provenance.options().end())},
          {"calibration_sha256", provenance.calibration_sha256()},
          {"tuning_sha256", provenance.tuning_sha256()}};
}

Json TensorsToJson(std::span<const TensorInfo> tensors) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    Json& json = list.emplace_back(TensorToJson(tensor));
    if (tensor.count_output < 0) continue;
    json["count_output"] = tensor.count_output;
    json["counted_axis"] = tensor.counted_axis;
  }
  return list;
}

Json PreprocessToJson(const format::Preprocess& preprocess) {
  const PreprocessSpelling spelling = SpellPreprocess(preprocess);
  Json json = {
      {"width", preprocess.width()}, {"height", preprocess.height()},
      {"layout", spelling.layout},   {"color", spelling.color},
      {"mean", preprocess.mean()},   {"std", preprocess.std()},
      {"resize", spelling.resize},   {"filter", spelling.filter},
      {"pad", preprocess.pad()},     {"short_side", preprocess.short_side()}};
  if (preprocess.has_camera())
    json.update({{"camera", spelling.camera}, {"yuv", spelling.yuv}});
  return json;
}

Json DecoderToJson(const format::Decoder& decoder) {
  const std::string head = GetHeadName(decoder);
  if (head.empty()) return nullptr;
  Json json = {{"head", head}, {"classes", decoder.classes()}};
  if (decoder.has_classifier()) {
    json.update({{"logits", decoder.classifier().logits()},
                 {"background", decoder.classifier().background()}});
    return json;
  }
  const auto& suppression = decoder.suppression();
  json.update({{"masks", decoder.mask_prototypes() > 0},
               {"keypoints", decoder.keypoints()},
               {"iou", suppression.iou_threshold()},
               {"score", suppression.score_threshold()},
               {"max_detections", suppression.max_detections()}});
  return json;
}

}  // namespace

InspectResult DescribeModel(const Model& model) {
  const Graph& graph = model.graph();
  const MacCount macs = CountMacs(graph);
  InspectResult result = {
      .metadata = model.metadata(),
      .inputs = {model.inputs().begin(), model.inputs().end()},
      .outputs = {model.outputs().begin(), model.outputs().end()},
      .mac_count = macs.total,
      .integer_mac_count = macs.integer,
      .delegated_mac_fraction = static_cast<double>(macs.delegated) /
                                std::max<int64_t>(macs.total, 1),
      .weight_bytes = WeightBytes(graph),
      .arena_bytes = model.arena_bytes()};
  for (const Node& node : graph.nodes) {
    ++result.op_counts[OpName(node.op)];
    if (!node.op.has_delegate()) continue;
    const format::Delegate& delegate = node.op.delegate();
    result.subgraphs.push_back(
        {node.name, delegate.runner(),
         delegate.has_toolchain() ? FormatToolchain(delegate) : "",
         delegate.mac_count(), 1000 * delegate.estimate().seconds()});
  }
  return result;
}

absl::StatusOr<InspectResult> InspectModel(const InspectRequest& request,
                                           const Callbacks& /*callbacks*/) {
  if (request.model.name.empty() && !IsSourceName(request.model.path)) {
    KILN_ASSIGN_OR_RETURN(const auto names, ListModels(request.model.path));
    if (names.size() > 1) return InspectResult{.model_names = names};
  }
  KILN_ASSIGN_OR_RETURN(const auto model, OpenModel(request.model));
  InspectResult result = DescribeModel(*model);
  if (request.include_program) result.program = GraphText(model->graph());
  return result;
}

void DeclareParameters(InspectRequest& request, Parameters& parameters) {
  parameters.Add("--program", &request.include_program,
                 "Also print the program, a node a line");
  DeclareModelParameters(request.model, parameters).help =
      "A .kiln file, or an ONNX file to compile in float";
}

std::string ToJson(const InspectResult& result) {
  if (!result.model_names.empty())
    return SerializeJson({{"models", result.model_names}});
  const format::Metadata& metadata = result.metadata;
  const bool takes_images = metadata.has_preprocess();
  Json json = {
      {"name", metadata.name()},
      {"provenance", ProvenanceToJson(metadata.provenance())},
      {"inputs", TensorsToJson(result.inputs)},
      {"outputs", TensorsToJson(result.outputs)},
      {"preprocess",
       takes_images ? PreprocessToJson(metadata.preprocess()) : Json()},
      {"decoder", takes_images ? DecoderToJson(metadata.decoder()) : Json()},
      {"class_names", metadata.class_names()},
      {"ops", result.op_counts},
      {"multiplies", result.mac_count},
      {"integer_multiplies", result.integer_mac_count},
      {"delegated_mac_fraction", result.delegated_mac_fraction},
      {"weight_bytes", result.weight_bytes},
      {"arena_bytes", result.arena_bytes}};
  for (const SubgraphSummary& subgraph : result.subgraphs) {
    json["subgraphs"].push_back(
        {{"name", subgraph.name},
         {"runner", subgraph.runner},
         {"toolchain", subgraph.toolchain},
         {"multiplies", subgraph.mac_count},
         {"vendor_estimate_ms", subgraph.estimated_ms}});
  }
  for (const format::CpuNode& node : metadata.cpu_nodes()) {
    json["cpu_nodes"].push_back(
        {{"name", node.name()}, {"op", node.op()}, {"reason", node.reason()}});
  }
  if (!result.program.empty()) json["program"] = result.program;
  return SerializeJson(json);
}

}  // namespace kiln
