#ifndef KILN_VERIFY_ACCURACY_LABEL_CONSISTENCY_H_
#define KILN_VERIFY_ACCURACY_LABEL_CONSISTENCY_H_

#include <span>

#include "verify/accuracy/measurement.pb.h"
#include "verify/accuracy/object_matches.h"

// Measures whether the labels belong to the images and to the model's classes.
// A fault there lowers both models' scores, so no drop shows it.
namespace kiln {

AccuracyDetails::Chance MeasureChance(const EvaluationSet& set,
                                      const Predictions& reference);

// Sets `details.confusions` and `details.class_offset`.
void MeasureConfusions(std::span<const ImageMatches> reference,
                       std::span<const ImageMatches> candidate,
                       const ScoringSettings& settings,
                       AccuracyDetails& details);

}  // namespace kiln

#endif  // KILN_VERIFY_ACCURACY_LABEL_CONSISTENCY_H_
