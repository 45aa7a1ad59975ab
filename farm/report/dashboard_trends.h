#ifndef KILN_FARM_REPORT_DASHBOARD_TRENDS_H_
#define KILN_FARM_REPORT_DASHBOARD_TRENDS_H_

#include <string>
#include <vector>

#include "farm/protocol/lab.pb.h"
#include "farm/report/chart.h"

namespace kiln::farm {

// The runs of one schedule, or of one model, on like boards.
struct Trend {
  std::string title;
  int run_count = 0;
  // Score, latency and temperature, less those that no run measured.
  std::vector<Chart> charts;
};

// Up to eight trends of two to 60 runs, the most recently run first.
std::vector<Trend> DrawTrends(const LabStatus& lab);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_DASHBOARD_TRENDS_H_
