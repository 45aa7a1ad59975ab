#include "workflow/verify.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "npu/toolchain/simulator.h"
#include "verify/diagnose/diagnosis.h"
#include "verify/evaluation/assessment.h"
#include "verify/evaluation/model_pair.h"
#include "verify/report/report.h"
#include "vision/io/image_file.h"
#include "vision/presets/contract_text.h"
#include "workflow/dataset_parameters.h"
#include "workflow/json.h"
#include "workflow/model_parameters.h"

namespace kiln {
namespace {

absl::StatusOr<CalibrationImages> ReadCalibrationImages(
    const VerifyRequest& request) {
  CalibrationImages images;
  if (request.calibration.empty()) return images;
  KILN_ASSIGN_OR_RETURN(const auto paths, ListImages(request.calibration));
  KILN_RETURN_IF_ERROR(images.AddFiles(paths, request.threads));
  return images;
}

// Parses each value, such as "person=0.5", into `scores`.
TextParser MakeMinScoreParser(std::map<std::string, double>& scores,
                              bool is_size) {
  const auto parse = [&scores,
                      is_size](const std::string& text) -> absl::Status {
    const size_t separator = text.rfind('=');
    const std::string name = text.substr(0, separator);
    const absl::StatusOr<double> score =
        ParseMinScore(text.substr(separator + 1));
    KILN_REQUIRE(separator != std::string::npos && !name.empty() &&
                     score.ok() && (!is_size || CheckObjectSizeName(name).ok()),
                 is_size
                     ? "must be small, medium or large and a fraction, such "
                       "as small=0.1"
                     : "must be a class and a fraction, such as person=0.5");
    KILN_REQUIRE(scores.emplace(name, *score).second, "names ", name, " twice");
    return absl::OkStatus();
  };
  return {.parse = parse, .repeated = true};
}

// Returns null if the request names none.
absl::StatusOr<std::shared_ptr<const Model>> OpenVendorPtq(
    const VerifyRequest& request, const ModelPair& pair) {
  if (request.vendor_ptq.empty()) return nullptr;
  KILN_ASSIGN_OR_RETURN(
      auto model, LoadCompiledModel({.path = request.vendor_ptq,
                                     .toolchain = request.model.toolchain},
                                    request.isa));
  const format::Provenance& provenance = model->metadata().provenance();
  const auto quantizer = provenance.options().find("quantizer");
  KILN_REQUIRE(quantizer != provenance.options().end() &&
                   quantizer->second == "vendor" && pair.model != nullptr &&
                   provenance.source_sha256() ==
                       pair.model->metadata().provenance().source_sha256(),
               "--vendor-ptq ", request.vendor_ptq.string(),
               ": must be compiled from the model's source with --quantizer "
               "vendor");
  return model;
}

absl::StatusOr<Drop> MeasureOtherModel(std::shared_ptr<const Model> model,
                                       const DiagnosisContext& context) {
  const EvaluationCandidate candidates[] = {
      {.model = std::move(model),
       .scaled_decode = context.deployed.scaled_decode}};
  KILN_ASSIGN_OR_RETURN(
      const DatasetPredictions run,
      RunCandidates(candidates, context.dataset, context.options));
  const CandidateComparison& comparison = context.comparison;
  return MeasureDrop(*comparison.reference_scorer,
                     *comparison.set.CreateScorer(run.predictions[0]),
                     {.threads = context.options.threads});
}

// Ignores a trailing slash.
std::string GetLastPathComponent(const std::filesystem::path& path) {
  return (path / "").parent_path().filename().string();
}

}  // namespace

absl::StatusOr<Verification> Verify(const VerifyRequest& request,
                                    const Callbacks& callbacks) {
  for (const auto& input : {request.model.path, request.source, request.data}) {
    KILN_REQUIRE(!SameFile(request.html, input), "--html would write over ",
                 input.string());
  }
  SavedOutputs device = request.device;
  if (IsFolder(request.model.path)) {
    KILN_REQUIRE(device.folder.empty(),
                 "with --device-outputs, give the model that the device ran");
    device.folder = request.model.path;
  }
  KILN_ASSIGN_OR_RETURN(
      const ModelPair pair,
      OpenModelPair(request.model, request.source, request.isa));
  KILN_ASSIGN_OR_RETURN(const auto vendor_ptq, OpenVendorPtq(request, pair));
  const EvaluationCandidate& source = pair.reference.nominal;
  KILN_ASSIGN_OR_RETURN(
      AccuracyTask task,
      LoadAccuracyTask(request.data, request.geometry, pair.reference));
  Dataset& dataset = task.dataset;
  const AccuracyLimits limits = {
      .budget = request.budget,
      .min_score = request.min_score,
      .min_score_by_class = request.min_score_by_class,
      .min_score_by_size = request.min_score_by_size};
  KILN_RETURN_IF_ERROR(CheckMinScoresMeasurable(limits, task, source));
  Verification result = {.model_name = GetLastPathComponent(request.model.path),
                         .source_name = GetLastPathComponent(request.source),
                         .data_name = GetLastPathComponent(request.data),
                         .budget = request.budget};
  EvaluationCandidate deployed = {
      .model = pair.model != nullptr ? pair.model : source.model,
      .scaled_decode = request.scaled_decode};
  if (!device.folder.empty()) {
    deployed.saved_outputs = &device;
    KILN_ASSIGN_OR_RETURN(
        result.missing_outputs,
        device.RemoveMissingSamples(source.model->outputs().size(), dataset));
  }
  KILN_ASSIGN_OR_RETURN(CalibrationImages calibration,
                        ReadCalibrationImages(request));
  const EvaluatorOptions options = {request.threads, callbacks.progress};
  KILN_ASSIGN_OR_RETURN(AccuracyAssessment assessment,
                        AssessAccuracy(deployed, pair.reference, task, options,
                                       std::move(calibration)));
  const CandidateComparison& comparison = assessment.comparison;
  result.labelled = comparison.labelled;
  if (comparison.reference_index != 0) {
    result.replaced_reference_preprocess =
        FormatPreprocess(comparison.reference.GetPreprocess());
  }
  result.calibrated_on =
      GetSamplePaths(dataset, comparison.selection.calibration);
  result.duplicates = GetSamplePaths(dataset, comparison.selection.duplicates);
  result.accuracy = std::move(assessment.measurement);
  result.accuracy.details.set_missing_output_count(
      std::ssize(result.missing_outputs));
  result.checks = JudgeAccuracy(result.accuracy, limits);
  const AccuracyCheck& deciding = GetDecidingCheck(result.checks);
  result.decision = {
      deciding.verdict, deciding.reason,
      JudgeDrop(result.accuracy.drop, request.budget).allowed_drop};

  const DiagnosisContext context = {pair,    deployed, comparison,
                                    dataset, options,  request.isa};
  result.simulated = pair.model != nullptr && npu::IsSimulated(*pair.model);
  if (vendor_ptq != nullptr) {
    KILN_REQUIRE(!task.is_embedding,
                 "--vendor-ptq needs a model with a decoder");
    KILN_ASSIGN_OR_RETURN(result.vendor_ptq,
                          MeasureOtherModel(vendor_ptq, context));
    result.simulated |= npu::IsSimulated(*vendor_ptq);
  }
  SummarizeLoss(context, result);
  if (!request.quick) KILN_RETURN_IF_ERROR(LocateLoss(context, result));
  if (!request.html.empty()) {
    KILN_ASSIGN_OR_RETURN(const std::string page, VerificationPage(result));
    KILN_RETURN_IF_ERROR(WriteFile(request.html, page));
  }
  return result;
}

void DeclareParameters(VerifyRequest& request, Parameters& parameters) {
  parameters
      .Add("--against", &request.source, "The float model that it came from")
      .Required();
  DeclareDatasetParameters(request.data, request.geometry, parameters);
  parameters.AddPercent("--budget", &request.budget,
                        "The share of the float score that may be lost");
  parameters
      .Add("--min-score", &request.min_score,
           "The lowest mAP50-95 or top-1 that passes, as a fraction")
      .Within(0, 1);
  parameters.Add("--min-class-score",
                 MakeMinScoreParser(request.min_score_by_class, false),
                 "The same for one class, such as person=0.5");
  parameters.Add("--min-size-score",
                 MakeMinScoreParser(request.min_score_by_size, true),
                 "The same for one object size, such as small=0.1");
  parameters.Add(
      "--html", &request.html,
      "Also write a page with charts and the pictures that differ most");
  parameters.Add("--quick", &request.quick,
                 "Give the verdict without finding where the loss arises");
  parameters.Add(
      "--calib", &request.calibration,
      "Images that another tool calibrated on, to leave out of the set");
  parameters.Add("--vendor-ptq", &request.vendor_ptq,
                 "Also score this file, compiled with --quantizer vendor");
  parameters.Add("--scaled-decode", &request.scaled_decode,
                 "Count what `kiln run --scaled-decode` loses too");
  parameters.Add("--device-outputs", &request.device.folder,
                 "Judge the raw outputs in this folder, which a device saved "
                 "from the model");
  const auto set_type = [&request](const std::string& name) -> absl::Status {
    const absl::StatusOr<NumberType> type = ParseNumberType(name);
    KILN_REQUIRE(type.ok(), "must be one of ",
                 absl::StrJoin(NumberTypeNames(), ", "));
    request.device.type = *type;
    return absl::OkStatus();
  };
  parameters.Add("--dtype", TextParser{set_type, "float32"},
                 "The type of saved outputs with no header");
  parameters.Add("--scale", &request.device.scales,
                 "Of saved integer outputs: one, or one for each");
  parameters.Add("--zero-point", &request.device.zero_points,
                 "Goes with --scale");
  DeclareRuntimeParameters(request.isa, request.threads, parameters);
  DeclareSimulatorParameter(request.model, parameters);
  DeclareModelParameters(request.model, parameters).help =
      "A .kiln file, a QDQ ONNX file from any quantizer, or a folder of raw "
      "outputs that a device saved";
}

std::string ToJson(const Verification& result) {
  return SerializeJson(VerificationJson(result));
}

}  // namespace kiln
