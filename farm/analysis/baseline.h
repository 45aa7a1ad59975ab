#ifndef KILN_FARM_ANALYSIS_BASELINE_H_
#define KILN_FARM_ANALYSIS_BASELINE_H_

#include <optional>
#include <span>
#include <vector>

#include "farm/analysis/baseline.pb.h"
#include "farm/analysis/gate.h"
#include "farm/analysis/policy.h"
#include "farm/analysis/rules.h"
#include "farm/analysis/summary.h"

namespace kiln::farm {

// The version of baseline.json that this Kiln writes.
inline constexpr int kBaselineFormatVersion = 2;

// All but its seal, verdict and policy. `summaries` are as Run.soaks.
Baseline MakeBaseline(const Run& run, std::span<const SoakSummary> summaries);

// Two runs' scores on the same images and labels.
struct ScorePair {
  double before = 0;
  double now = 0;
  int image_count = 0;
  // If set, the runs' Accuracy figures come from different images, and these
  // are their Baseline.board_score.
  bool from_board_scores = false;
};

// Empty unless the evidence shows that the images were the same.
std::optional<ScorePair> FindComparableScores(const Baseline& before,
                                              const Baseline& now);

// The median of a figure over the boards in `before` that `board` is compared
// with: itself, or else those in the same setting. Zero if there are none.
double GetBaselineFigure(const Baseline& before, const Baseline::Figures& board,
                         double (Baseline::Figures::*figure)() const);

// `rules` is the run's edition. A comparison that is made now, and so has a
// current `before`, is judged by the current edition whatever the run's is.
std::vector<Gate> JudgeRegressions(const Baseline& before, const Baseline& now,
                                   const Policy& policy, Rules rules);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_BASELINE_H_
