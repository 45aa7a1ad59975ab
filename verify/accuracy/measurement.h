#ifndef KILN_VERIFY_ACCURACY_MEASUREMENT_H_
#define KILN_VERIFY_ACCURACY_MEASUREMENT_H_

#include <string>
#include <vector>

#include "verify/accuracy/measurement.pb.h"
#include "verify/accuracy/predictions.h"
#include "verify/metrics/drop.h"

namespace kiln {

// Everything that JudgeAccuracy reads, and the scores that reports show.
struct AccuracyMeasurement {
  Drop drop;
  // What `drop` matches objects by.
  Geometry geometry = Geometry::kBoxes;
  // Every metric of each model, on the images that `drop` counts.
  std::vector<Score> reference_scores;
  std::vector<Score> scores;
  // By size, then by class.
  std::vector<PartDrop> parts;
  AccuracyDetails details;
  // How the candidate's preprocessing differs from the reference's. The caller
  // of MeasureAccuracy sets it.
  std::vector<std::string> preprocessing_mismatches;
};

// The measurement behind every accuracy verdict, on the host and in the lab.
// Both models' predictions must come from a ResultConverter whose geometry is
// `settings.model_geometry()`. The true boxes have outlines of that geometry,
// or none. The seed and the resample count are fixed, so equal predictions give
// equal intervals everywhere.
AccuracyMeasurement MeasureAccuracy(const EvaluationSet& set,
                                    const ScoringSettings& settings,
                                    const Predictions& reference,
                                    const Predictions& candidate);

// For models whose output is a feature vector. The metric is kEmbeddingMetric:
// the mean over the images of 2ab / (aa + bb), where a and b are the two
// models' vectors less the reference's mean vector.
inline constexpr char kEmbeddingMetric[] = "similarity";
AccuracyMeasurement MeasureEmbeddingAccuracy(const EvaluationSet& set,
                                             const Predictions& reference,
                                             const Predictions& candidate);

Drop ToDrop(const PairedScore& score, std::string metric, int64_t image_count);

// The name of `label` in `settings`, or else its number.
std::string GetClassName(const ScoringSettings& settings, int label);

}  // namespace kiln

#endif  // KILN_VERIFY_ACCURACY_MEASUREMENT_H_
