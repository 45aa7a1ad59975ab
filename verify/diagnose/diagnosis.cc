#include "verify/diagnose/diagnosis.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/stage.h"
#include "base/status.h"
#include "verify/diagnose/disagreements.h"
#include "verify/diagnose/preprocessing_mismatch.h"
#include "verify/diagnose/shared_scale.h"
#include "verify/evaluation/class_map.h"
#include "vision/core/preprocess.h"
#include "vision/io/image_file.h"

namespace kiln {
namespace {

// A layer's error sums over thousands of pixels, so a few images suffice.
constexpr size_t kLayerImageCount = 4;

std::string SuggestPrecisionFix(const LayerError& worst,
                                bool quantized_by_kiln) {
  if (!quantized_by_kiln) {
    return absl::StrCat(
        "quantize again with '", worst.name,
        "' left in float (ONNX Runtime's nodes_to_exclude, "
        "NNCF's ignored_scope), or compile the source with Kiln");
  }
  std::vector<std::string> flags;
  for (const std::string& node : worst.convolutions) {
    // Quoted for the shell.
    flags.push_back(absl::StrCat("--node-precision '",
                                 absl::StrReplaceAll(node, {{"'", "'\\''"}}),
                                 "=", worst.wide ? "float" : "int16", "'"));
  }
  return absl::StrCat("compile again with ", flags.empty()
                                                 ? "--precision int16"
                                                 : absl::StrJoin(flags, " "));
}

absl::Status AddLayerErrors(const DiagnosisContext& context,
                            Verification& result) {
  const ModelPair& pair = context.pair;
  if (pair.model == nullptr || HasDelegate(pair.model_graph) ||
      std::ranges::none_of(pair.model_graph.values, &Value::quantized))
    return absl::OkStatus();
  const std::vector<Sample> samples =
      Spread(context.dataset.samples, kLayerImageCount);
  const auto load = [&](int64_t i) -> absl::StatusOr<std::vector<Tensor>> {
    KILN_ASSIGN_OR_RETURN(const Image image, ReadImage(samples[i].path));
    KILN_ASSIGN_OR_RETURN(
        Preprocessor preprocessor,
        Preprocessor::Create(pair.model->metadata().preprocess()));
    KILN_RETURN_IF_ERROR(preprocessor.Run(image.view()).status());
    return std::vector{preprocessor.tensor()};
  };
  KILN_ASSIGN_OR_RETURN(
      result.layers,
      MeasureLayerErrors(pair.model_graph, pair.source_graph,
                         {std::ssize(samples), load}, context.options.threads,
                         context.options.progress,
                         HasDelegate(pair.model->graph())));
  const auto convolution_count = std::ranges::count_if(
      pair.model_graph.nodes,
      [](const Node& node) { return node.op.has_conv(); });
  if (std::ssize(result.layers) < convolution_count / 2) {
    result.layers.clear();
    result.findings.push_back(
        {"renamed_layers",
         "few of the model's nodes have the source's names, so its layers were "
         "not measured; quantize the very file that --against names"});
  }
  const auto worst =
      std::ranges::max_element(result.layers, {}, &LayerError::isolated);
  // An NPU's layers have one precision.
  if (worst != result.layers.end() && worst->isolated > 0 &&
      !HasDelegate(pair.model->graph()))
    result.cure = SuggestPrecisionFix(*worst, pair.fused);
  return absl::OkStatus();
}

std::vector<Cause> FindStaticCauses(const ModelPair& pair,
                                    const EvaluationCandidate& reference) {
  std::vector<Cause> causes;
  if (pair.model == nullptr) return causes;
  for (const SharedScale& shared : FindSharedScales(pair.model_graph))
    causes.push_back({"shared_scale", shared.message, shared.node});
  causes.append_range(DescribeMismatches(
      "in the model's preprocessing", pair.model->metadata().preprocess(),
      reference.GetPreprocess(), "; compile it again as its source is fed"));
  if (pair.other_source) {
    causes.push_back(
        {"other_source",
         absl::StrCat("the model was compiled from another ",
                      pair.model->metadata().provenance().source_name(),
                      " than --against names, so the drop includes their "
                      "difference")});
  }
  return causes;
}

absl::Status AddPreprocessingTrials(const DiagnosisContext& context,
                                    Verification& result) {
  const auto& [pair, deployed, comparison, dataset, options, isa] = context;
  std::vector<Cause> causes;
  if (deployed.saved_outputs != nullptr) {
    // Without a model, the device is expected to match the reference.
    const EvaluationCandidate expected = pair.model != nullptr
                                             ? EvaluationCandidate{pair.model}
                                             : comparison.reference;
    KILN_ASSIGN_OR_RETURN(causes,
                          ExplainOutputs(deployed, expected, dataset, options));
  } else if (!pair.fused && result.findings.empty() &&
             result.decision.verdict == Verdict::kFail) {
    KILN_ASSIGN_OR_RETURN(causes, ExplainOutputs(deployed, comparison.reference,
                                                 dataset, options));
  }
  result.findings.append_range(causes);
  return absl::OkStatus();
}

void AddClassNames(const Dataset& dataset, const format::Metadata& metadata,
                   Verification& result) {
  const auto add_name = [&](int label) {
    result.class_names[label] = LabelName(label, dataset, &metadata);
  };
  for (const PartDrop& drop : result.accuracy.parts) add_name(drop.part.label);
  for (const Disagreement& disagreement : result.disagreements) {
    for (const auto* side : {&disagreement.source, &disagreement.model}) {
      for (const LabelledBox& box : side->boxes) add_name(box.label);
      for (const ClassScore& entry : side->classes) add_name(entry.label);
    }
  }
}

}  // namespace

void SummarizeLoss(const DiagnosisContext& context, Verification& result) {
  const CandidateComparison& comparison = context.comparison;
  result.findings = FindStaticCauses(context.pair, comparison.reference);
  if (result.accuracy.drop.metric == kEmbeddingMetric) return;
  result.disagreements =
      FindDisagreements(context.dataset, comparison.set.image_indices,
                        comparison.GetReferencePredictions(),
                        comparison.GetCandidatePredictions());
  const Dataset unlabelled;
  AddClassNames(comparison.labelled ? context.dataset : unlabelled,
                comparison.reference.model->metadata(), result);
}

absl::Status LocateLoss(const DiagnosisContext& context, Verification& result) {
  if (result.accuracy.drop.metric != kEmbeddingMetric) {
    KILN_ASSIGN_OR_RETURN(result.stages, MeasureStages(context));
  }
  KILN_RETURN_IF_ERROR(AddPreprocessingTrials(context, result));
  return AddLayerErrors(context, result);
}

}  // namespace kiln
