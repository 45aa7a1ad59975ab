#ifndef KILN_VERIFY_ACCURACY_CHECKS_H_
#define KILN_VERIFY_ACCURACY_CHECKS_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "verify/accuracy/limits.h"
#include "verify/accuracy/measurement.h"
#include "verify/accuracy/verdict.h"

namespace kiln {

struct AccuracyCheck {
  // Its stable name in JSON, such as "class_drop".
  std::string id;
  std::string title;
  Verdict verdict = Verdict::kInconclusive;
  // What was found. May be empty for a PASS.
  std::string reason;
  // "%" of the reference's score for a loss. Empty for a count, and for a score
  // out of 100.
  std::string unit;
  // Absent if it was not measured.
  std::optional<double> value;
  // The 95% interval of `value`.
  std::optional<std::pair<double, double>> interval;
  double limit = 0;
  bool is_lower_limit = false;
};

// The accuracy verdict of every command and report. The first check is
// "accuracy_drop", whose reason also has any cause that other checks found. A
// check is omitted if `measurement` has nothing for it, unless `limits` asks
// for it. Reads only what run.json stores, so a report can be rechecked.
std::vector<AccuracyCheck> JudgeAccuracy(const AccuracyMeasurement& measurement,
                                         const AccuracyLimits& limits);

// The first of the checks that have the worst verdict. There must be one.
const AccuracyCheck& GetDecidingCheck(std::span<const AccuracyCheck> checks);

// Such as "mask mAP50-95" for "map50_95" and "segm".
std::string GetMetricTitle(std::string_view metric, std::string_view iou_type);

}  // namespace kiln

#endif  // KILN_VERIFY_ACCURACY_CHECKS_H_
