#ifndef KILN_VERIFY_ACCURACY_PREDICTIONS_H_
#define KILN_VERIFY_ACCURACY_PREDICTIONS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "verify/datasets/types.h"
#include "verify/metrics/drop.h"
#include "verify/metrics/output_error.h"
#include "verify/metrics/scores.h"
#include "vision/core/results.h"

// Scoring of decoded results. Runs no model and reads no image, so the lab's
// controller links it too.
namespace kiln {

// A model's predictions, or the ground truth, by image, in the dataset's
// labels.
struct Predictions {
  explicit Predictions(size_t image_count = 0)
      : boxes(image_count), classes(image_count), embeddings(image_count) {}

  // Replaces one image's entries with those of `other`'s image.
  void CopyImage(size_t image_index, const Predictions& other,
                 size_t other_index);

  DetectedBoxes boxes;
  // Best first.
  std::vector<std::vector<ClassScore>> classes;
  // The output vector, if it was kept.
  std::vector<std::vector<float>> embeddings;
  // If measured: each output's error against the first candidate's.
  std::vector<OutputError> output_errors;
};

// Converts one model's results to predictions.
struct ResultConverter {
  // The image's size matters only for masks. Calls for different indices may
  // run concurrently.
  void Convert(const Results& results, int64_t image_index, Predictions& output,
               int image_width = 0, int image_height = 0) const;

  // For each of the model's classes, its label in the dataset.
  std::vector<int> labels;
  Geometry geometry = Geometry::kBoxes;
};

// The minimum score of a keypoint that counts as visible.
inline constexpr double kVisibleScore = 0.5;

// Ground truth for an unlabelled set: the reference's first class, and its
// detections that score at least kConfidentScore.
inline constexpr double kConfidentScore = 0.25;
Predictions CreatePseudoLabels(const Predictions& reference);

// The ground truth, and the images of it that are scored.
struct EvaluationSet {
  // With every image of `truth`.
  EvaluationSet(Dataset::Labels kind, Geometry geometry, Predictions truth,
                int threads);

  std::vector<PictureClasses> PairClasses(const Predictions& predictions) const;
  std::unique_ptr<Scorer> CreateScorer(const Predictions& predictions) const {
    return CreateScorer(predictions, geometry);
  }
  std::unique_ptr<Scorer> CreateScorer(const Predictions& predictions,
                                       Geometry match_geometry) const;

  Dataset::Labels kind;
  Geometry geometry;
  Predictions truth;
  std::vector<int> image_indices;
  int threads;
};

struct AccuracyReport {
  Drop drop;
  // Every metric of each model, on the images that `drop` counts.
  std::vector<Score> reference_scores;
  std::vector<Score> scores;
};

// The headline drop alone. A verdict needs measurement.h.
AccuracyReport CompareScores(const Scorer& reference, const Scorer& candidate,
                             int threads);

}  // namespace kiln

#endif  // KILN_VERIFY_ACCURACY_PREDICTIONS_H_
