#ifndef KILN_FARM_REPORT_ACCURACY_JSON_H_
#define KILN_FARM_REPORT_ACCURACY_JSON_H_

#include "farm/protocol/run.pb.h"
#include "nlohmann/json_fwd.hpp"

namespace kiln::farm {

// report.json's `accuracy`. Scores are fractions, and each `loss_percent` is a
// percentage of the reference's score.
nlohmann::json BuildAccuracyJson(const Run& run);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_ACCURACY_JSON_H_
