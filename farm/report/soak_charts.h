#ifndef KILN_FARM_REPORT_SOAK_CHARTS_H_
#define KILN_FARM_REPORT_SOAK_CHARTS_H_

#include <string>
#include <vector>

#include "farm/analysis/summary.h"
#include "farm/report/chart.h"

namespace kiln::farm {

struct SoakCharts {
  // These share a time axis.
  std::vector<Chart> timeline;
  // How latency is distributed, and how speed goes with temperature.
  std::vector<Chart> others;
  // Quantities for which no sensor gave a reading.
  std::vector<std::string> not_measured;
};

// With `brief`, it leaves out the sensors that rarely matter, to keep a large
// lab's page small.
SoakCharts DrawSoak(const Soak& soak, const SoakSummary& summary, bool brief);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_SOAK_CHARTS_H_
