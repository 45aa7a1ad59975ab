#ifndef KILN_FARM_ANALYSIS_BOARD_GATES_H_
#define KILN_FARM_ANALYSIS_BOARD_GATES_H_

#include <vector>

#include "farm/analysis/gate.h"
#include "farm/analysis/policy.h"
#include "farm/analysis/rules.h"
#include "farm/analysis/summary.h"

namespace kiln::farm {

// The evidence without which a gate is INCONCLUSIVE. Ten frames must lie beyond
// a percentile.
inline constexpr double kMinCoverage = 0.99;
inline constexpr int kMinP99Frames = 1000;
inline constexpr int kMinP999Frames = 10'000;
inline constexpr int kMinDriftHours = 2;
inline constexpr int kMinMemoryHours = 1;

// The gates that one board's soak decides, likelier causes first.
std::vector<Gate> JudgeBoard(const Soak& soak, const SoakSummary& summary,
                             const Policy& policy, Rules rules);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_BOARD_GATES_H_
