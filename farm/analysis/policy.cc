#include "farm/analysis/policy.h"

#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/file.h"
#include "base/status.h"
#include "base/yaml.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"
#include "verify/accuracy/limits.h"

namespace kiln::farm {
namespace {

constexpr char kSmoke[] =
#include "farm/analysis/policies/smoke.yaml.inc"
    ;
constexpr char kRelease[] =
#include "farm/analysis/policies/release.yaml.inc"
    ;

constexpr std::pair<const char*, std::optional<double> Policy::*> kLimits[] = {
    {"max_accuracy_drop_percent", &Policy::max_accuracy_drop_percent},
    {"max_class_drop_percent", &Policy::max_class_drop_percent},
    {"max_threshold_drop_percent", &Policy::max_threshold_drop_percent},
    {"min_fps", &Policy::min_fps},
    {"min_continuity_percent", &Policy::min_continuity_percent},
    {"max_reboots", &Policy::max_reboots},
    {"max_score_spread_percent", &Policy::max_score_spread_percent},
    {"min_fps_percent", &Policy::min_fps_percent},
    {"max_p99_medians", &Policy::max_p99_medians},
    {"max_p999_medians", &Policy::max_p999_medians},
    {"max_accuracy_regression_percent",
     &Policy::max_accuracy_regression_percent},
    {"max_median_regression_percent", &Policy::max_median_regression_percent},
    {"max_p99_regression_percent", &Policy::max_p99_regression_percent},
    {"max_memory_regression_percent", &Policy::max_memory_regression_percent},
    {"max_p99_ms", &Policy::max_p99_ms},
    {"max_p999_ms", &Policy::max_p999_ms},
    {"max_jitter_ms", &Policy::max_jitter_ms},
    {"max_jitter_percent", &Policy::max_jitter_percent},
    {"deadline_ms", &Policy::deadline_ms},
    {"max_deadline_miss_percent", &Policy::max_deadline_miss_percent},
    {"max_drift_percent", &Policy::max_drift_percent},
    {"max_temperature_c", &Policy::max_temperature_c},
    {"max_throttled_percent", &Policy::max_throttled_percent},
    {"max_memory_growth_mib_per_hour",
     &Policy::max_memory_growth_mib_per_hour}};

// `example` is a valid key.
absl::Status ReadMinScores(const YAML::Node& node, std::string_view example,
                           std::map<std::string, double>& scores) {
  KILN_REQUIRE(node.IsMap() && node.size() > 0, "needs a map such as {",
               example, ": 0.3}");
  for (const auto& entry : node) {
    const std::string name = Printable(entry.first.Scalar());
    KILN_REQUIRE(!name.empty() && entry.second.IsScalar(),
                 "each entry needs a name and one value, such as \"", example,
                 ": 0.3\"");
    KILN_ASSIGN_OR_RETURN(const double score,
                          About(name, ParseMinScore(entry.second.Scalar())));
    KILN_REQUIRE(scores.emplace(name, score).second, name, " is given twice");
  }
  return absl::OkStatus();
}

absl::Status Set(std::string_view key, const YAML::Node& node, Policy& policy) {
  if (key == "min_score_by_class")
    return ReadMinScores(node, "person", policy.min_score_by_class);
  if (key == "min_score_by_size") {
    KILN_RETURN_IF_ERROR(
        ReadMinScores(node, "small", policy.min_score_by_size));
    for (const auto& [size, score] : policy.min_score_by_size)
      KILN_RETURN_IF_ERROR(CheckObjectSizeName(size));
    return absl::OkStatus();
  }
  KILN_REQUIRE(node.IsScalar(), "needs one value");
  const std::string& value = node.Scalar();
  if (key == "min_score") {
    KILN_ASSIGN_OR_RETURN(policy.min_score, ParseMinScore(value));
  }
  if (key == "name") policy.name = Printable(value);
  if (key == "release") {
    KILN_REQUIRE(YAML::convert<bool>::decode(node, policy.release),
                 "must be true or false");
  }
  if (key == "min_duration") {
    KILN_ASSIGN_OR_RETURN(policy.min_duration, ParseDuration(value));
  }
  if (key == "watchdog") {
    KILN_ASSIGN_OR_RETURN(policy.watchdog, ParseDuration(value));
    KILN_REQUIRE(
        policy.watchdog >= absl::Seconds(1) && policy.watchdog <= kMaxWatchdog,
        "must be from 1s to 1h");
  }
  for (const auto& [name, limit] : kLimits) {
    if (key != name) continue;
    double number = 0;
    KILN_REQUIRE(
        absl::SimpleAtod(value, &number) && number >= 0 && number <= 1e9, "\"",
        Printable(value),
        "\" is not a number from 0 to 1e9; write it like 2.5, with no unit");
    policy.*limit = number;
  }
  return absl::OkStatus();
}

absl::Status Parse(std::span<const YAML::Node> documents, Policy& policy) {
  KILN_REQUIRE(documents.size() == 1 && documents[0].IsMap(),
               "expected one YAML document of lines such as \"min_fps: 30\"");
  const YAML::Node& root = documents[0];
  KILN_REQUIRE(!root["version"] || root["version"].as<double>(0) == 1,
               "version: this Kiln reads version 1; a later one needs a newer "
               "Kiln");
  std::vector<std::string> known = {"version",
                                    "name",
                                    "release",
                                    "min_duration",
                                    "watchdog",
                                    "min_score",
                                    "min_score_by_class",
                                    "min_score_by_size"};
  for (const auto& [name, limit] : kLimits) known.emplace_back(name);
  KILN_RETURN_IF_ERROR(ReadEntries(
      root, known, [&](const std::string& key, const YAML::Node& value) {
        return Set(key, value, policy);
      }));
  KILN_REQUIRE(!policy.deadline_ms || policy.max_deadline_miss_percent,
               "deadline_ms needs max_deadline_miss_percent");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Policy> ParsePolicy(std::string_view text) {
  Policy policy;
  KILN_RETURN_IF_ERROR(
      ReadYaml(text, [&](auto documents) { return Parse(documents, policy); }));
  policy.text = text;
  return policy;
}

absl::StatusOr<Policy> ChoosePolicy(const std::string& name,
                                    absl::Duration duration) {
  if (name == "smoke") return ParsePolicy(kSmoke);
  if (name == "release") return ParsePolicy(kRelease);
  if (name.empty()) {
    KILN_ASSIGN_OR_RETURN(Policy release, ParsePolicy(kRelease));
    if (duration >= release.min_duration) return release;
    return ParsePolicy(kSmoke);
  }
  KILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(name, 1 << 20));
  return About(name, ParsePolicy(text));
}

}  // namespace kiln::farm
