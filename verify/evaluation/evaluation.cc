#include "verify/evaluation/evaluation.h"

#include <utility>

#include "base/status.h"

namespace kiln {
namespace {

void ScoreOnLabels(const EvaluationSet& set, const Predictions& predictions,
                   Evaluation& result) {
  const std::unique_ptr<Scorer> scorer = set.CreateScorer(predictions);
  result.scores = scorer->Scores();
  const std::vector<Part> parts = scorer->Parts();
  const std::vector<double> scores =
      scorer->PartScores(std::vector(set.image_indices.size(), 1));
  for (size_t k = 0; k < parts.size(); ++k) {
    if (parts[k].size.empty())
      result.classes.push_back({parts[k].label, parts[k].count, scores[k]});
  }
  if (set.kind == Dataset::Labels::kClasses)
    result.confusion = ConfusionMatrix(set.PairClasses(predictions));
}

absl::StatusOr<Evaluation> EvaluateOnLabels(
    const EvaluationCandidate& candidate, const Dataset& dataset,
    const EvaluatorOptions& options) {
  KILN_RETURN_IF_ERROR(CheckLabels(candidate, dataset));
  KILN_ASSIGN_OR_RETURN(DatasetPredictions run,
                        RunCandidates({&candidate, 1}, dataset, options));
  Evaluation result = {.image_count = std::ssize(dataset.samples)};
  CalibrationImages calibration;
  if (candidate.model != nullptr)
    calibration.AddRecorded(candidate.model->metadata().provenance());
  result.calibrated_on = GetSamplePaths(
      dataset, SelectImages(dataset, run.images, calibration).calibration);
  ScoreOnLabels(
      {dataset.labels, dataset.geometry, std::move(run.truth), options.threads},
      run.predictions[0], result);
  result.detected = std::move(run.predictions[0].boxes);
  return result;
}

}  // namespace

absl::StatusOr<Evaluation> EvaluateCandidate(
    const EvaluationCandidate& candidate, const Reference& reference,
    const Dataset& dataset, EvaluatorOptions options) {
  if (!reference.nominal.IsGiven())
    return EvaluateOnLabels(candidate, dataset, options);
  options.measure_output_errors = true;
  KILN_ASSIGN_OR_RETURN(
      CandidateComparison comparison,
      CompareWithReference(candidate, reference, dataset, options));
  Predictions& predictions = comparison.predictions.back();
  Evaluation result = {.image_count = std::ssize(dataset.samples),
                       .calibrated_on = GetSamplePaths(
                           dataset, comparison.selection.calibration),
                       .output_errors = predictions.output_errors};
  const Dataset::Labels kind = candidate.GetLabelKind();
  if (kind == Dataset::Labels::kNone) return result;
  if (comparison.labelled) {
    result.accuracy =
        CompareScores(*comparison.reference_scorer,
                      *comparison.candidate_scorer, options.threads);
    ScoreOnLabels({kind, dataset.geometry, std::move(comparison.set.truth),
                   options.threads},
                  predictions, result);
  }
  const EvaluationSet pseudo_labels = {
      kind, dataset.geometry,
      CreatePseudoLabels(comparison.GetNominalPredictions()), options.threads};
  result.agreement = pseudo_labels.CreateScorer(predictions)->Scores();
  result.detected = std::move(predictions.boxes);
  return result;
}

}  // namespace kiln
