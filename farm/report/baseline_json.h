#ifndef KILN_FARM_REPORT_BASELINE_JSON_H_
#define KILN_FARM_REPORT_BASELINE_JSON_H_

#include "farm/analysis/baseline.pb.h"
#include "nlohmann/json_fwd.hpp"

namespace kiln::farm {

// report.json's `baseline`: which report it is, and what differs in `now`.
nlohmann::json BuildBaselineJson(const Baseline& before, const Baseline& now);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_BASELINE_JSON_H_
