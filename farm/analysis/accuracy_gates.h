#ifndef KILN_FARM_ANALYSIS_ACCURACY_GATES_H_
#define KILN_FARM_ANALYSIS_ACCURACY_GATES_H_

#include <string>
#include <vector>

#include "farm/analysis/gate.h"
#include "farm/analysis/policy.h"
#include "farm/analysis/rules.h"
#include "farm/protocol/accuracy.pb.h"
#include "verify/accuracy/limits.h"
#include "verify/accuracy/measurement.h"

namespace kiln::farm {

// Overwrites the fields of `accuracy` that hold scores. Those that describe the
// images and the preprocessing are kept.
void StoreMeasurement(const AccuracyMeasurement& measurement,
                      Accuracy& accuracy);

// For an opaque artifact: replaces the scores of the run's `accuracy` with
// those of a board's Evaluation, and keeps what only the host knows.
void AdoptBoardAccuracy(const Accuracy& evaluation,
                        const std::string& board_name, Accuracy& accuracy);

AccuracyLimits GetAccuracyLimits(const Policy& policy);

// The gates that one accuracy measurement decides, whether the host or a board
// made it. The first is "accuracy_drop".
std::vector<Gate> JudgeModelAccuracy(const Accuracy& accuracy,
                                     const Policy& policy, Rules rules);

// Such as "mAP50-95" for "map50_95".
std::string MetricTitle(const Accuracy& accuracy);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_ACCURACY_GATES_H_
