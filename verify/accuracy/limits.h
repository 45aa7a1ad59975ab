#ifndef KILN_VERIFY_ACCURACY_LIMITS_H_
#define KILN_VERIFY_ACCURACY_LIMITS_H_

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "verify/accuracy/accuracy.h"

namespace kiln {

// Every value is a fraction; a drop is one of the reference's score.
struct AccuracyLimits {
  double GetMaxClassDrop() const {
    return max_class_drop.value_or(std::max(0.25, budget));
  }
  double GetMaxThresholdDrop() const {
    return max_threshold_drop.value_or(std::max(0.05, 2 * budget));
  }
  bool HasMinScore() const {
    return min_score || !min_score_by_class.empty() ||
           !min_score_by_size.empty();
  }

  // For the headline score, and that of each other output.
  double budget = kDefaultBudget;
  // For one class or object size.
  std::optional<double> max_class_drop;
  // For precision and recall at the deployed score threshold.
  std::optional<double> max_threshold_drop;
  // For the candidate's headline score.
  std::optional<double> min_score;
  std::map<std::string, double> min_score_by_class;
  std::map<std::string, double> min_score_by_size;
};

// Reads a fraction such as "0.35".
absl::StatusOr<double> ParseMinScore(std::string_view text);

// Accepts "small", "medium" and "large".
absl::Status CheckObjectSizeName(std::string_view name);

}  // namespace kiln

#endif  // KILN_VERIFY_ACCURACY_LIMITS_H_
