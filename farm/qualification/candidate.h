#ifndef KILN_FARM_QUALIFICATION_CANDIDATE_H_
#define KILN_FARM_QUALIFICATION_CANDIDATE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/protocol/run.pb.h"
#include "farm/qualification/request.h"
#include "verify/accuracy/measurement.pb.h"
#include "verify/evaluation/evaluator.h"

namespace kiln::farm {

struct ModelBytes {
  std::string bytes;
  format::Metadata contract;
};

// A model that is ready for a board, and what the host measured of it.
struct ReleaseCandidate {
  ModelBytes model;
  // As SoakSettings::companions.
  std::vector<ModelBytes> companions;
  // Only if the host cannot run the model itself: the float source, whose own
  // preprocessing is the board's, with the reference's as its override.
  std::optional<EvaluationCandidate> reference;
  // Its artifact, and its accuracy as far as the host can measure it.
  Run run;
  // Only the images that a verdict counts. Its boxes have outlines if the model
  // gives masks or keypoints and the labels have them.
  Dataset dataset;
  // What MeasureAccuracy needs for a board's predictions. `truth` and
  // `reference_predictions` are by sample of `dataset`, in its labels.
  ScoringSettings scoring;
  // For each of the model's classes, its label.
  std::vector<int> labels;
  Predictions truth;
  Predictions reference_predictions;
};

// If the artifact is a .kiln file with delegated subgraphs, returns `request`
// with their runner. Any other request is returned as it is.
absl::StatusOr<QualificationRequest> ResolveRunner(
    QualificationRequest request);

// The host's half of a qualification. Checks the models and the data before it
// compiles.
absl::StatusOr<ReleaseCandidate> PrepareCandidate(
    const QualificationRequest& request);

}  // namespace kiln::farm

#endif  // KILN_FARM_QUALIFICATION_CANDIDATE_H_
