#ifndef KILN_FARM_ANALYSIS_POLICY_H_
#define KILN_FARM_ANALYSIS_POLICY_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace kiln::farm {

// The limits that a run is judged by; see docs/qualifying.md. Stored policies
// rely on these defaults, so they are part of version 1.
struct Policy {
  // The YAML that it was read from.
  std::string text;
  std::string name = "custom";
  bool release = false;
  absl::Duration min_duration;
  absl::Duration watchdog = absl::Seconds(60);
  std::optional<double> max_accuracy_drop_percent = 5;
  // Without these two, AccuracyLimits derives them from the one above.
  std::optional<double> max_class_drop_percent;
  std::optional<double> max_threshold_drop_percent;
  // Fractions. The maps' keys are class names and object sizes.
  std::optional<double> min_score;
  std::map<std::string, double> min_score_by_class;
  std::map<std::string, double> min_score_by_size;
  std::optional<double> min_fps;
  std::optional<double> max_p99_ms;
  std::optional<double> max_p999_ms;
  std::optional<double> max_jitter_ms;
  std::optional<double> max_jitter_percent;
  std::optional<double> deadline_ms;
  std::optional<double> max_deadline_miss_percent;
  std::optional<double> max_drift_percent;
  std::optional<double> max_temperature_c;
  std::optional<double> max_throttled_percent;
  std::optional<double> max_memory_growth_mib_per_hour;
  std::optional<double> min_continuity_percent;
  std::optional<double> max_reboots;
  std::optional<double> max_score_spread_percent;
  std::optional<double> min_fps_percent;
  std::optional<double> max_p99_medians;
  std::optional<double> max_p999_medians;
  // These apply against a baseline.
  std::optional<double> max_accuracy_regression_percent = 2;
  std::optional<double> max_median_regression_percent = 5;
  std::optional<double> max_p99_regression_percent = 10;
  std::optional<double> max_memory_regression_percent = 10;
};

absl::StatusOr<Policy> ParsePolicy(std::string_view text);

// `name` is "smoke", "release" or a file. If it is empty, a soak that is long
// enough for the release policy gets that, and any other the smoke policy.
absl::StatusOr<Policy> ChoosePolicy(const std::string& name,
                                    absl::Duration duration = {});

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_POLICY_H_
