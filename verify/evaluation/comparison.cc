#include "verify/evaluation/comparison.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace kiln {
namespace {

bool IsSamePreprocess(const format::Preprocess& a,
                      const format::Preprocess& b) {
  return a.SerializeAsString() == b.SerializeAsString();
}

format::Preprocess RemoveCamera(format::Preprocess preprocess) {
  preprocess.clear_camera();
  return preprocess;
}

bool IsSameInference(const EvaluationCandidate& a,
                     const EvaluationCandidate& b) {
  return a.model != nullptr && a.model == b.model &&
         a.saved_outputs == b.saved_outputs &&
         a.scaled_decode == b.scaled_decode &&
         IsSamePreprocess(a.GetPreprocess(), b.GetPreprocess());
}

absl::Status CheckComparable(const EvaluationCandidate& candidate,
                             const EvaluationCandidate& reference) {
  KILN_REQUIRE(
      candidate.GetLabelKind() == reference.GetLabelKind(),
      "a model and its reference must both be detectors, or both classifiers");
  if (candidate.model == nullptr || reference.model == nullptr)
    return absl::OkStatus();
  KILN_REQUIRE(
      std::ranges::equal(candidate.model->outputs(), reference.model->outputs(),
                         {}, &TensorInfo::shape, &TensorInfo::shape),
      reference.model->metadata().provenance().source_name(),
      ": its outputs have other shapes than the model's; give the model's "
      "source");
  return absl::OkStatus();
}

}  // namespace

Reference CreateReference(
    std::shared_ptr<const Model> float_model,
    const std::optional<format::Preprocess>& source_preprocess,
    const Model* deployed) {
  Reference reference = {{std::move(float_model)}};
  const format::Preprocess& own =
      reference.nominal.model->metadata().preprocess();
  if (own.has_camera()) reference.nominal.preprocess = RemoveCamera(own);
  const auto add_choice = [&](const format::Preprocess& preprocess) {
    const format::Preprocess choice = RemoveCamera(preprocess);
    if (std::ranges::none_of(reference.preprocess_choices,
                             [&](const auto& other) {
                               return IsSamePreprocess(other, choice);
                             })) {
      reference.preprocess_choices.push_back(choice);
    }
  };
  if (source_preprocess) add_choice(*source_preprocess);
  add_choice(own);
  if (deployed != nullptr) add_choice(deployed->metadata().preprocess());
  return reference;
}

absl::StatusOr<CandidateComparison> CompareWithReference(
    const EvaluationCandidate& candidate, const Reference& reference,
    const Dataset& dataset, const EvaluatorOptions& options,
    CalibrationImages calibration) {
  KILN_RETURN_IF_ERROR(CheckComparable(candidate, reference.nominal));
  const Dataset::Labels kind = candidate.GetLabelKind();
  const bool labelled =
      kind == dataset.labels && kind != Dataset::Labels::kNone;

  std::vector<EvaluationCandidate> candidates = {reference.nominal};
  // Into `candidates`, in the order of the choices.
  std::vector<size_t> choice_indices;
  for (const format::Preprocess& choice : reference.preprocess_choices) {
    if (!labelled) break;
    const bool is_nominal =
        IsSamePreprocess(choice, reference.nominal.GetPreprocess());
    choice_indices.push_back(is_nominal ? 0 : candidates.size());
    if (!is_nominal)
      candidates.emplace_back(reference.nominal).preprocess = choice;
  }
  if (choice_indices.empty()) choice_indices = {0};
  const bool repeats_nominal = !options.measure_output_errors &&
                               IsSameInference(candidate, reference.nominal);
  if (!repeats_nominal) candidates.push_back(candidate);
  KILN_ASSIGN_OR_RETURN(DatasetPredictions run,
                        RunCandidates(candidates, dataset, options));
  if (repeats_nominal) run.predictions.push_back(run.predictions[0]);

  CandidateComparison result = {
      .labelled = labelled,
      .set = {kind, options.match_geometry.value_or(dataset.geometry),
              labelled ? std::move(run.truth)
                       : CreatePseudoLabels(run.predictions[0]),
              options.threads},
      .predictions = std::move(run.predictions)};
  if (candidate.model != nullptr)
    calibration.AddRecorded(candidate.model->metadata().provenance());
  result.selection = SelectImages(dataset, run.images, calibration);
  result.set.image_indices = result.selection.scored;
  if (kind != Dataset::Labels::kNone) {
    result.candidate_scorer =
        result.set.CreateScorer(result.GetCandidatePredictions());
    for (const size_t index : choice_indices) {
      std::unique_ptr<Scorer> scorer =
          result.set.CreateScorer(result.predictions[index]);
      if (result.reference_scorer == nullptr ||
          scorer->Scores()[0].value >
              result.reference_scorer->Scores()[0].value) {
        result.reference_scorer = std::move(scorer);
        result.reference_index = index;
      }
    }
  }
  result.reference = candidates[result.reference_index];
  return result;
}

}  // namespace kiln
