#ifndef KILN_VERIFY_ACCURACY_ACCURACY_H_
#define KILN_VERIFY_ACCURACY_ACCURACY_H_

#include <cstdint>
#include <string>

#include "verify/accuracy/verdict.h"
#include "verify/metrics/drop.h"

namespace kiln {

// The default of `kiln verify`, and the limit of the built-in policies.
inline constexpr double kDefaultBudget = 0.02;

struct AccuracyDecision {
  Verdict verdict = Verdict::kInconclusive;
  // One sentence.
  std::string reason;
  // The largest drop that passes: the budget times the reference's score.
  double allowed_drop = 0;
};

// The verdict on one score. `budget` is the fraction of
// the reference's score that may be lost. PASS needs the whole interval within
// it, and FAIL the whole interval past it. Too few images, or a reference that
// scores zero, cannot PASS.
//
// Reads only the fields that run.json stores, so a report can be rechecked.
AccuracyDecision JudgeDrop(const Drop& drop, double budget);

// About how many more images would settle an INCONCLUSIVE verdict if the drop
// stayed the same. Zero if the verdict is settled, or no number would settle
// it. `drop` must come from MeasureDrop.
int64_t EstimateAdditionalImageCount(const Drop& drop, double budget);

// The fewest images on which JudgeDrop can PASS a model that loses nothing and
// scores 1.
int64_t GetMinImageCount(bool is_classifier, double budget);

// Such as "1.3% (95% interval 0.4% to 2.2%)". Every loss is shown in this unit:
// percent of the reference's score, which must be positive.
std::string FormatLoss(double drop, double low, double high, double reference);

}  // namespace kiln

#endif  // KILN_VERIFY_ACCURACY_ACCURACY_H_
