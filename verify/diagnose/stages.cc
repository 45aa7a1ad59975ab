#include "verify/diagnose/stages.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "npu/toolchain/simulator.h"
#include "verify/diagnose/weights_only.h"
#include "verify/evaluation/suspects.h"

namespace kiln {
namespace {

using format::Preprocess;

struct StagePlan {
  static constexpr int kNotMeasured = -1;

  struct Step {
    Stage stage;
    // Of the candidate after this step, or kNotMeasured.
    int candidate_index;
  };

  void AddChange(std::string name, std::string change,
                 EvaluationCandidate next) {
    candidates.push_back(std::move(next));
    AddUnchanged(std::move(name), std::move(change));
  }
  void AddUnchanged(std::string name, std::string reason) {
    steps.push_back({{std::move(name), std::move(reason)},
                     static_cast<int>(candidates.size()) - 1});
  }
  void AddUnmeasured(std::string name, std::string reason) {
    steps.push_back({{std::move(name), std::move(reason)}, kNotMeasured});
  }
  void AddPreprocess(std::string name, const Preprocess& next,
                     std::string change, std::string reason_if_unchanged) {
    EvaluationCandidate candidate = candidates.back();
    if (next.SerializeAsString() ==
        candidate.GetPreprocess().SerializeAsString())
      return AddUnchanged(std::move(name), std::move(reason_if_unchanged));
    candidate.preprocess = next;
    AddChange(std::move(name), std::move(change), std::move(candidate));
  }

  // The first is the reference, and the last is the deployed model.
  std::vector<EvaluationCandidate> candidates;
  std::vector<Step> steps;
};

void PlanPreprocessStages(const Preprocess& source, const Preprocess& deployed,
                          StagePlan& plan) {
  Preprocess normalized = deployed;
  normalized.clear_camera();
  Preprocess resized = normalized;
  resized.set_color(source.color());
  *resized.mutable_mean() = source.mean();
  *resized.mutable_std() = source.std();
  plan.AddPreprocess("resizing", resized,
                     DescribeResizeChange(source, deployed),
                     "the same for both");
  if (normalized.SerializeAsString() != resized.SerializeAsString()) {
    plan.AddPreprocess("normalization", normalized,
                       "another color, mean or std", "");
  }
  plan.AddPreprocess("nv12_conversion", deployed,
                     absl::StrCat("through ", Preprocess::Camera::Format_Name(
                                                  deployed.camera().format())),
                     "the model has no --camera");
}

// Kiln's int8 program for the subgraphs, and then the vendor's compile of it.
absl::Status PlanNpuStages(const DiagnosisContext& context,
                           const EvaluationCandidate& model, StagePlan& plan) {
  const ModelPair& pair = context.pair;
  if (HasDelegate(pair.model_graph)) {
    for (const char* name : {"weight_rounding", "activation_rounding"})
      plan.AddUnmeasured(name, "part of the vendor's compile");
  } else {
    Source program = {.metadata = pair.model->metadata()};
    program.model.graph = pair.model_graph;
    EvaluationCandidate on_cpu = model;
    KILN_ASSIGN_OR_RETURN(on_cpu.model,
                          CompileFloatModel(program, {context.isa}));
    plan.AddChange("activation_rounding",
                   "the NPU's rounding points, on this host's CPU", on_cpu);
  }
  if (npu::IsSimulated(*pair.model)) {
    plan.AddChange("vendor_compile", "the vendor's simulator", model);
  } else if (context.deployed.saved_outputs == nullptr) {
    plan.AddChange("vendor_compile", "this machine's NPU", model);
  } else {
    plan.AddUnmeasured("vendor_compile", "part of the device's outputs");
  }
  return absl::OkStatus();
}

absl::Status PlanHostStages(const DiagnosisContext& context, StagePlan& plan) {
  const ModelPair& pair = context.pair;
  const bool scaled_decode = context.deployed.scaled_decode;
  EvaluationCandidate reference = context.comparison.reference;
  if (scaled_decode) {
    reference.scaled_decode = true;
    plan.AddChange("image_decoding", "large JPEGs at a fraction of their size",
                   reference);
  } else {
    plan.AddUnchanged("image_decoding", "the same for both");
  }
  const format::Metadata& metadata = pair.model->metadata();
  PlanPreprocessStages(reference.GetPreprocess(), metadata.preprocess(), plan);
  const EvaluationCandidate model = {.model = pair.model,
                                     .scaled_decode = scaled_decode};
  if (HasDelegate(pair.model_graph)) return PlanNpuStages(context, model, plan);
  if (std::ranges::none_of(pair.model_graph.values, &Value::quantized)) {
    plan.AddChange("weight_rounding", "the model's float weights", model);
    plan.AddUnchanged("activation_rounding", "the model is in float");
    return absl::OkStatus();
  }
  Source weights_only = {.metadata = metadata};
  weights_only.model.graph = WithFloatActivations(pair.model_graph);
  EvaluationCandidate rounded_weights = model;
  KILN_ASSIGN_OR_RETURN(rounded_weights.model,
                        CompileFloatModel(weights_only, {context.isa}));
  plan.AddChange("weight_rounding", "the model's weights, on float activations",
                 rounded_weights);
  if (HasDelegate(pair.model->graph()))
    return PlanNpuStages(context, model, plan);
  plan.AddChange("activation_rounding", "the whole model, on this host", model);
  return absl::OkStatus();
}

absl::StatusOr<StagePlan> PlanStages(const DiagnosisContext& context) {
  StagePlan plan = {{context.comparison.reference}};
  if (context.pair.model != nullptr) {
    KILN_RETURN_IF_ERROR(PlanHostStages(context, plan));
  } else {
    for (const char* name : {"image_decoding", "resizing", "nv12_conversion",
                             "weight_rounding", "activation_rounding"})
      plan.AddUnmeasured(name, "part of the device's outputs");
  }
  if (context.deployed.saved_outputs != nullptr) {
    plan.AddChange("device", "the outputs that it saved", context.deployed);
  } else {
    plan.AddUnmeasured("device", "give --device-outputs");
  }
  return plan;
}

}  // namespace

absl::StatusOr<std::vector<Stage>> MeasureStages(
    const DiagnosisContext& context) {
  KILN_ASSIGN_OR_RETURN(StagePlan plan, PlanStages(context));
  const CandidateComparison& comparison = context.comparison;
  const auto intermediates =
      std::span(plan.candidates).subspan(1, plan.candidates.size() - 2);
  std::vector<std::unique_ptr<Scorer>> intermediate_scorers;
  std::vector<const Scorer*> scorers = {comparison.reference_scorer.get()};
  if (!intermediates.empty()) {
    EvaluatorOptions options = context.options;
    options.stage_name = "Measuring stages";
    KILN_ASSIGN_OR_RETURN(
        const DatasetPredictions run,
        RunCandidates(intermediates, context.dataset, options));
    for (const Predictions& predictions : run.predictions) {
      intermediate_scorers.push_back(comparison.set.CreateScorer(predictions));
      scorers.push_back(intermediate_scorers.back().get());
    }
  }
  scorers.push_back(comparison.candidate_scorer.get());

  std::vector<Stage> stages;
  int previous_index = 0;
  for (auto& [stage, index] : plan.steps) {
    if (index == previous_index) {
      const double score = scorers[index]->Scores()[0].value;
      stage.drop = {.reference = score, .candidate = score};
    } else if (index != StagePlan::kNotMeasured) {
      stage.drop = MeasureDrop(*scorers[previous_index], *scorers[index],
                               {.threads = context.options.threads});
      previous_index = index;
    }
    stages.push_back(std::move(stage));
  }
  return stages;
}

}  // namespace kiln
