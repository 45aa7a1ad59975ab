#ifndef KILN_FARM_ANALYSIS_DIAGNOSIS_H_
#define KILN_FARM_ANALYSIS_DIAGNOSIS_H_

#include <span>
#include <vector>

#include "farm/analysis/finding.h"
#include "farm/analysis/rules.h"
#include "farm/analysis/summary.h"
#include "farm/protocol/run.pb.h"

namespace kiln::farm {

// All that is amiss in a run, board by board. It depends on no policy.
// `summaries` are as Run.soaks.
std::vector<Finding> Diagnose(const Run& run,
                              std::span<const SoakSummary> summaries,
                              Rules rules = Rules::kCurrent);

// Such as "At 3 h the board rebooted".
std::string EventText(const Soak& soak, const Event& event,
                      Rules rules = Rules::kCurrent);

// Whether this reboot is only the lab's doing: it cut the power, and under
// edition 2 the board had kept running until then, as in a network outage.
bool IsLabReboot(const Soak& soak, const Event& event, Rules rules);

// Whether the board had stopped running when the lab cut the power, which led
// to this reboot or restart of the agent.
bool IsFreeze(const Soak& soak, const Event& event);

// Boards of one kind should run a model alike.
std::string KindOf(const Board& board);

// Such as "Frame 9, at 40 h and 96 °C".
std::string FirstMismatchText(const Checks& checks);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_DIAGNOSIS_H_
