#ifndef KILN_FARM_REPORT_REPORT_JSON_H_
#define KILN_FARM_REPORT_REPORT_JSON_H_

#include <span>

#include "farm/report/evidence.h"
#include "nlohmann/json_fwd.hpp"

// What report.json holds. The pages are filled from the same.
namespace kiln::farm {

nlohmann::json ReportJson(const Evidence& evidence);

nlohmann::json BoardJson(const Soak& soak, const SoakSummary& summary,
                         Rules rules = Rules::kCurrent);

nlohmann::json FindingsJson(std::span<const Finding> findings);

// Whether any board is.
bool IsSimulated(const Run& run);

// Replaces whatever in its strings is not printable text.
void MakePrintable(nlohmann::json& value);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_REPORT_JSON_H_
