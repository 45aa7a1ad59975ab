#ifndef KILN_FARM_REPORT_PAGE_H_
#define KILN_FARM_REPORT_PAGE_H_

#include <cstdint>
#include <string>

#include "farm/report/soak_charts.h"
#include "nlohmann/json_fwd.hpp"

namespace kiln::farm {

enum class PageKind : uint8_t { kReport, kJunit, kMarkdown, kLab, kJob };

// Every string that a template prints is escaped for its kind of page.
std::string Fill(PageKind page, nlohmann::json data);

nlohmann::json ChartsJson(const SoakCharts& charts);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_PAGE_H_
