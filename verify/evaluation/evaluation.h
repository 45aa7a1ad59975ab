#ifndef KILN_VERIFY_EVALUATION_EVALUATION_H_
#define KILN_VERIFY_EVALUATION_EVALUATION_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "verify/evaluation/comparison.h"

namespace kiln {

// The headline metric on one class.
struct ClassResult {
  int label = 0;
  // Its true objects, or its images.
  int64_t count = 0;
  double score = 0;
};

struct Evaluation {
  int64_t image_count = 0;
  // Against the labels, on every image. Empty if the dataset has none.
  std::vector<Score> scores;
  // For each class that the labels use.
  std::vector<ClassResult> classes;
  // For a classifier.
  std::vector<Confusion> confusion;
  DetectedBoxes detected;
  // Images that the model was calibrated or tuned on.
  std::vector<std::filesystem::path> calibrated_on;

  // With a reference: the scores against the nominal reference's pseudo-labels.
  std::vector<Score> agreement;
  // With a reference model: one for each output, against the nominal reference.
  std::vector<OutputError> output_errors;
  // With a reference and labels, without duplicates and `calibrated_on`.
  std::optional<AccuracyReport> accuracy;
};

// Scores `candidate` against the labels, and against `reference` if it is
// given.
absl::StatusOr<Evaluation> EvaluateCandidate(
    const EvaluationCandidate& candidate, const Reference& reference,
    const Dataset& dataset, EvaluatorOptions options = {});

}  // namespace kiln

#endif  // KILN_VERIFY_EVALUATION_EVALUATION_H_
