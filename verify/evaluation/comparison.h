#ifndef KILN_VERIFY_EVALUATION_COMPARISON_H_
#define KILN_VERIFY_EVALUATION_COMPARISON_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "verify/evaluation/evaluator.h"

// A model against its reference: which preprocessing the reference gets, which
// images count, and what the ground truth is. Every command decides those here.
namespace kiln {

struct Reference {
  // Used as it is on an unlabelled set, and for output errors.
  EvaluationCandidate nominal;
  // On a labelled set, the reference gets whichever of these scores best, or
  // the first on a tie. Empty means the nominal one.
  std::vector<format::Preprocess> preprocess_choices;
  // As the source file states them, whatever the model's are. May be empty.
  std::vector<std::string> source_class_names;
};

// The choices are the preprocessing that the source file states, that of
// `float_model` (from the user's flags), and that of `deployed`, which may be
// null. Wrong flags therefore cannot lower the reference's score to hide a
// loss. None has a camera, whose conversion is part of the model's loss.
Reference CreateReference(
    std::shared_ptr<const Model> float_model,
    const std::optional<format::Preprocess>& source_preprocess,
    const Model* deployed);

struct CandidateComparison {
  const Predictions& GetNominalPredictions() const {
    return predictions.front();
  }
  const Predictions& GetReferencePredictions() const {
    return predictions[reference_index];
  }
  const Predictions& GetCandidatePredictions() const {
    return predictions.back();
  }

  // With the preprocessing that was selected.
  EvaluationCandidate reference;
  // If false, the reference's predictions are the ground truth.
  bool labelled = false;
  // Without the excluded images.
  EvaluationSet set;
  ImageSelection selection;
  // On `set`. Null for models with no decoder.
  std::unique_ptr<Scorer> reference_scorer;
  std::unique_ptr<Scorer> candidate_scorer;
  // The nominal reference, its other choices, then the candidate.
  std::vector<Predictions> predictions;
  size_t reference_index = 0;
};

// Excludes duplicates, the images that the candidate was calibrated or tuned
// on, and those of `calibration`.
absl::StatusOr<CandidateComparison> CompareWithReference(
    const EvaluationCandidate& candidate, const Reference& reference,
    const Dataset& dataset, const EvaluatorOptions& options,
    CalibrationImages calibration = {});

}  // namespace kiln

#endif  // KILN_VERIFY_EVALUATION_COMPARISON_H_
