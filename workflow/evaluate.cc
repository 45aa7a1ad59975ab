#include "workflow/evaluate.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "npu/toolchain/simulator.h"
#include "verify/datasets/coco.h"
#include "verify/evaluation/class_map.h"
#include "verify/evaluation/model_pair.h"
#include "workflow/dataset_parameters.h"
#include "workflow/json.h"
#include "workflow/model_parameters.h"

namespace kiln {
namespace {

// `model` is null if detections are scored.
absl::StatusOr<Reference> OpenEvaluationReference(
    const EvaluateRequest& request, const Model* model) {
  if (request.reference.empty() || Ending(request.reference) == ".json")
    return Reference{{.detections = request.reference}};
  ModelRequest source = request.model;
  source.path = request.reference;
  KILN_ASSIGN_OR_RETURN(
      const auto reference,
      model != nullptr ? OpenReference(source, *model) : OpenModel(source));
  // A .kiln file is run as it was compiled.
  if (!IsSourceName(source.path)) return Reference{{reference}};
  return CreateReference(
      reference,
      ReadSourcePreprocess(source, model != nullptr ? *model : *reference),
      model);
}

void AddScoresToJson(std::span<const Score> scores, Json& json) {
  for (const auto& [name, value] : scores) json[name] = value;
}

}  // namespace

absl::StatusOr<EvaluateResult> Evaluate(const EvaluateRequest& request,
                                        const Callbacks& callbacks) {
  KILN_REQUIRE(request.model.path.empty() != request.detections.empty(),
               "give either a model or --detections");
  for (const auto& input : {request.data, request.reference, request.detections,
                            request.model.path}) {
    KILN_REQUIRE(!SameFile(request.output_detections, input),
                 "--save-detections would write over ", input.string());
  }
  KILN_ASSIGN_OR_RETURN(const Dataset dataset,
                        LoadDataset(request.data, request.geometry));
  EvaluateResult result;
  EvaluationCandidate candidate = {.detections = request.detections};
  const format::Metadata* metadata = nullptr;
  if (request.detections.empty()) {
    KILN_ASSIGN_OR_RETURN(candidate.model,
                          OpenModel(request.model, {request.isa}));
    metadata = &candidate.model->metadata();
    KILN_REQUIRE(
        request.output_detections.empty() ||
            metadata->decoder().has_suppression(),
        "--save-detections needs a detector with a --preset or --decoder");
    for (const TensorInfo& output : candidate.model->outputs())
      result.output_names.push_back(output.name);
  }
  KILN_ASSIGN_OR_RETURN(
      const Reference reference,
      OpenEvaluationReference(request, candidate.model.get()));
  KILN_ASSIGN_OR_RETURN(
      result.evaluation,
      EvaluateCandidate(candidate, reference, dataset,
                        {request.threads, callbacks.progress}));
  for (const auto& model : {candidate.model, reference.nominal.model})
    result.simulated |= model != nullptr && npu::IsSimulated(*model);
  const Evaluation& evaluation = result.evaluation;
  if (!request.output_detections.empty()) {
    KILN_RETURN_IF_ERROR(
        WriteFile(request.output_detections,
                  CocoResultsText(evaluation.detected, dataset)));
  }
  const auto add_name = [&](int label) {
    result.class_names[label] = LabelName(label, dataset, metadata);
  };
  for (const ClassResult& entry : evaluation.classes) add_name(entry.label);
  for (const Confusion& cell : evaluation.confusion) {
    add_name(cell.truth);
    add_name(cell.predicted);
  }
  if (!evaluation.calibrated_on.empty()) {
    callbacks.Notify(absl::StrCat(
        "The model was calibrated or tuned on ",
        evaluation.calibrated_on.size(), " of these images, such as ",
        evaluation.calibrated_on[0].string(),
        ". The scores count them; no drop or verdict does."));
  }
  return result;
}

void DeclareParameters(EvaluateRequest& request, Parameters& parameters) {
  DeclareDatasetParameters(request.data, request.geometry, parameters);
  parameters.Add("--against", &request.reference,
                 "Also measure the distance from this ONNX file, or from these "
                 "COCO results");
  parameters.Add("--detections", &request.detections,
                 "Score this COCO results file, not a model");
  parameters.Add("--save-detections", &request.output_detections,
                 "Write the detections as a COCO results file");
  parameters.Add("--per-class", &request.per_class,
                 "Also show each class's score, and a classifier's confusions");
  DeclareRuntimeParameters(request.isa, request.threads, parameters);
  DeclareSimulatorParameter(request.model, parameters);
  DeclareModelParameters(request.model, parameters).Required(false).help =
      "A .kiln file, or an ONNX file to run in float";
}

std::string ToJson(const EvaluateResult& result) {
  const Evaluation& evaluation = result.evaluation;
  Json json = {{"images", evaluation.image_count},
               {"simulated", result.simulated}};
  AddScoresToJson(evaluation.scores, json);
  if (!evaluation.agreement.empty())
    AddScoresToJson(evaluation.agreement, json["agreement"]);
  for (size_t i = 0; i < evaluation.output_errors.size(); ++i) {
    const OutputError& error = evaluation.output_errors[i];
    json["output_errors"].push_back({{"name", result.output_names[i]},
                                     {"relative_rms", error.relative_rms()},
                                     {"max_abs", error.max_abs()}});
  }
  if (evaluation.accuracy) {
    const Drop& drop = evaluation.accuracy->drop;
    AddScoresToJson(evaluation.accuracy->reference_scores, json["reference"]);
    json["drop"] = {{"metric", drop.metric},
                    {"images", drop.image_count},
                    {"value", drop.drop},
                    {"low", drop.low},
                    {"high", drop.high}};
  }
  json["calibrated_on"] = Json::array();
  for (const auto& path : evaluation.calibrated_on)
    json["calibrated_on"].push_back(path.string());
  if (!evaluation.scores.empty()) json["per_class"] = Json::array();
  for (const auto& [label, count, score] : evaluation.classes) {
    json["per_class"].push_back({{"class", label},
                                 {"name", result.class_names.at(label)},
                                 {"count", count},
                                 {evaluation.scores[0].name, score}});
  }
  for (const auto& [truth, predicted, count] : evaluation.confusion) {
    json["confusion"].push_back(
        {{"truth", truth}, {"predicted", predicted}, {"count", count}});
  }
  return SerializeJson(json);
}

}  // namespace kiln
