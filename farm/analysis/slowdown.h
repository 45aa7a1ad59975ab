#ifndef KILN_FARM_ANALYSIS_SLOWDOWN_H_
#define KILN_FARM_ANALYSIS_SLOWDOWN_H_

#include <vector>

#include "farm/analysis/finding.h"
#include "farm/analysis/summary.h"

namespace kiln::farm {

// A lasting change in median latency.
struct ChangePoint {
  double time_s = 0;
  double from_ms = 0;
  double to_ms = 0;
};

std::vector<ChangePoint> FindChangePoints(const SoakSummary& summary);

// Finds the stretches in which the board ran slower than its own best, and
// tells from its sensors what held each back. With `leaking`, a board that is
// nearly out of memory needs no other cause.
std::vector<Finding> ExplainSlowdowns(const Board& board,
                                      const SoakSummary& summary, bool leaking);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_SLOWDOWN_H_
