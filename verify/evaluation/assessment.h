#ifndef KILN_VERIFY_EVALUATION_ASSESSMENT_H_
#define KILN_VERIFY_EVALUATION_ASSESSMENT_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "verify/accuracy/limits.h"
#include "verify/accuracy/measurement.h"
#include "verify/evaluation/comparison.h"

// The host's steps toward an accuracy verdict, which `kiln verify` and
// `kiln qualify` share.
namespace kiln {

// A dataset as one model is judged on it.
struct AccuracyTask {
  // Has masks or keypoints if the model gives them and the labels have them.
  // Has no labels if `is_embedding`.
  Dataset dataset;
  // What the headline score matches objects by.
  Geometry headline_geometry = Geometry::kBoxes;
  // Whether the model's output is a feature vector: it has no decoder, or it
  // has no class names and the same L2 norm on every image.
  bool is_embedding = false;
};

absl::StatusOr<AccuracyTask> LoadAccuracyTask(const std::filesystem::path& path,
                                              Geometry headline_geometry,
                                              const Reference& reference);

// Refuses minimum scores that the task's labels cannot measure. Object sizes
// are known only if `images` has an entry for each sample.
absl::Status CheckMinScoresMeasurable(
    const AccuracyLimits& limits, const AccuracyTask& task,
    const EvaluationCandidate& model,
    std::span<const ImageIdentity> images = {});

struct AccuracyAssessment {
  CandidateComparison comparison;
  ScoringSettings scoring;
  // For each of the model's classes, its label.
  std::vector<int> labels;
  AccuracyMeasurement measurement;
};

// Runs both models, searches for better preprocessing for the reference, and
// measures the result for JudgeAccuracy.
absl::StatusOr<AccuracyAssessment> AssessAccuracy(
    const EvaluationCandidate& candidate, const Reference& reference,
    const AccuracyTask& task, EvaluatorOptions options,
    CalibrationImages calibration = {});

}  // namespace kiln

#endif  // KILN_VERIFY_EVALUATION_ASSESSMENT_H_
