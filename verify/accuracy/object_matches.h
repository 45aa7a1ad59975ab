#ifndef KILN_VERIFY_ACCURACY_OBJECT_MATCHES_H_
#define KILN_VERIFY_ACCURACY_OBJECT_MATCHES_H_

#include <optional>
#include <vector>

#include "verify/accuracy/predictions.h"

namespace kiln {

// What one model predicts for one true object. For a classifier, the image is
// the object.
struct ObjectMatch {
  int label = 0;
  // Of the correct prediction, at any score.
  std::optional<double> score;
  // A detector's correct prediction. Points into the predictions.
  const LabelledBox* detection = nullptr;
  // Whether `score` reaches the threshold, or a classifier's top-1 is correct.
  bool found = false;
  // The class of the best detection of it that reaches the threshold, or a
  // classifier's top-1.
  std::optional<int> predicted_label;
};

struct ImageMatches {
  // In the truth's order, without crowds.
  std::vector<ObjectMatch> objects;
  // Predictions that reach the threshold.
  int true_positive_count = 0;
  int false_positive_count = 0;
};

// One entry for each of `set.image_indices`. Boxes match from an IoU of 0.5,
// the highest score first.
std::vector<ImageMatches> MatchObjects(const EvaluationSet& set,
                                       const Predictions& predictions,
                                       double score_threshold);

}  // namespace kiln

#endif  // KILN_VERIFY_ACCURACY_OBJECT_MATCHES_H_
