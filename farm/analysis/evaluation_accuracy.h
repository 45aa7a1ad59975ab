#ifndef KILN_FARM_ANALYSIS_EVALUATION_ACCURACY_H_
#define KILN_FARM_ANALYSIS_EVALUATION_ACCURACY_H_

#include <optional>

#include "farm/protocol/soak.pb.h"

namespace kiln::farm {

// Empty unless the board's results were compared with the reference's.
std::optional<Accuracy> GetEvaluationAccuracy(const Evaluation& evaluation);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_EVALUATION_ACCURACY_H_
