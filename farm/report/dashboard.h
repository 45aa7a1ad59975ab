#ifndef KILN_FARM_REPORT_DASHBOARD_H_
#define KILN_FARM_REPORT_DASHBOARD_H_

#include <span>
#include <string>

#include "farm/analysis/summary.h"
#include "farm/protocol/lab.pb.h"

// A lab's pages. They hold no script, and reload themselves.
namespace kiln::farm {

// The boards, the queue, the schedules, and the trends and latest reports of
// the jobs that have ended.
std::string RenderLab(const LabStatus& lab);

// A job's charts so far, and what they show. `summaries` are as Run.soaks.
std::string RenderJob(const Job& job, const Run& run,
                      std::span<const SoakSummary> summaries);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_DASHBOARD_H_
