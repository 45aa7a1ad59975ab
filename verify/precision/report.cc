#include "verify/precision/report.h"

#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;
using enum PrecisionRule;

Json Number(std::optional<double> value) {
  if (!value) return nullptr;
  return std::isfinite(*value) ? *value : std::numeric_limits<double>::max();
}

Json Truth(std::optional<bool> value) { return value ? Json(*value) : Json(); }

bool IsFloatRule(PrecisionRule rule) {
  return rule == kRatios || rule == kThreshold;
}

Json Thresholds(const Comparison& comparison) {
  if (!IsFloatRule(comparison.rule)) {
    const bool lenient =
        comparison.rule == kWithinOne || comparison.rule == kAuto;
    return {{"max_abs_error", lenient ? 1 : 0}};
  }
  Json limits;
  for (int metric = 0; metric < 3; ++metric) {
    if (!comparison.checks[metric].limit) continue;
    limits[absl::StrCat(kMetricNames[metric],
                        comparison.rule == kRatios ? "_ratio" : "")] =
        *comparison.checks[metric].limit;
  }
  limits["small_value"] = comparison.small_value;
  limits["small_value_error"] = comparison.small_error;
  if (comparison.small_check.limit)
    limits["small_value_ratio"] = *comparison.small_check.limit;
  return limits;
}

std::string Cell(std::optional<double> value) {
  return value ? absl::StrFormat("%13.5g", *value) : std::string(13, ' ');
}

std::string Row(std::string_view name, double own, std::optional<double> other,
                const MetricCheck& check) {
  return absl::StrCat(
      absl::StripTrailingAsciiWhitespace(absl::StrFormat(
          "%-13s%s%s%s%s  %s", name, Cell(own), Cell(other), Cell(check.ratio),
          Cell(check.limit), check.pass == false ? "over" : "")),
      "\n");
}

}  // namespace

Json ToJson(const Comparison& comparison) {
  const auto& other = comparison.third_party;
  Json json = {
      {"is_pass", Truth(comparison.is_pass)},
      {"reason", comparison.reason},
      {"comparison_method", other ? "dual_benchmark" : "single_benchmark"},
      {"rule", kRuleNames[static_cast<int>(comparison.rule)]},
      {"precision_level",
       comparison.level ? Json(kLevelNames[static_cast<int>(*comparison.level)])
                        : Json()},
      {"dtype", TypeName(comparison.type)},
      {"elements", comparison.elements},
      {"max_abs_error", Number(comparison.actual.max_abs)},
      {"mean_abs_error", Number(comparison.actual.mean_abs)}};
  const auto add = [&](const std::string& name, Json own, Json theirs,
                       const MetricCheck& check) {
    json[name + "_actual"] = std::move(own);
    json[name + "_third_party"] = std::move(theirs);
    json[name + "_ratio"] = Number(check.ratio);
    json[name + "_pass"] = Truth(check.pass);
  };
  if (IsFloatRule(comparison.rule)) {
    for (int metric = 0; metric < 3; ++metric) {
      add(kMetricNames[metric], Number(comparison.actual.metrics[metric]),
          other ? Number(other->metrics[metric]) : Json(),
          comparison.checks[metric]);
    }
    json["small_values"] = comparison.small_elements;
    add("small_value", comparison.actual.small_errors,
        other ? Json(other->small_errors) : Json(), comparison.small_check);
  }
  json["non_finite"] = {{"elements", comparison.non_finite},
                        {"wrong", comparison.non_finite_wrong},
                        {"unresolved", comparison.non_finite_unresolved}};
  json["thresholds_used"] = Thresholds(comparison);
  return json;
}

Json ToJson(const Recheck& recheck) {
  Json json = {{"is_pass", recheck.is_pass},
               {"reason", recheck.reason},
               {"runs", recheck.runs}};
  for (int metric = 0; metric < 3; ++metric) {
    const auto& [median, low, high] = recheck.ratios[metric];
    json[absl::StrCat(kMetricNames[metric], "_ratio")] = {
        {"median", Number(median)},
        {"low", Number(low)},
        {"high", Number(high)}};
  }
  return json;
}

std::string ToText(const Comparison& comparison) {
  const Errors& own = comparison.actual;
  const auto& other = comparison.third_party;
  std::string text = absl::StrFormat(
      "%d elements of %s: the error is at most %.5g, and %.5g on average\n",
      comparison.elements, TypeName(comparison.type), own.max_abs,
      own.mean_abs);
  if (IsFloatRule(comparison.rule)) {
    absl::StrAppendFormat(&text, "%26s%13s%13s%13s\n", "output", "third party",
                          "ratio", "limit");
    for (int metric = 0; metric < 3; ++metric) {
      text +=
          Row(absl::AsciiStrToUpper(kMetricNames[metric]), own.metrics[metric],
              other ? std::optional(other->metrics[metric]) : std::nullopt,
              comparison.checks[metric]);
    }
    if (comparison.small_elements > 0) {
      text +=
          Row("Small errors", own.small_errors,
              other ? std::optional<double>(other->small_errors) : std::nullopt,
              comparison.small_check);
    }
  }
  const char* verdict = comparison.is_pass == true ? "PASS" : "FAIL";
  return absl::StrCat(text, comparison.is_pass ? verdict : "No verdict", ": ",
                      comparison.reason);
}

std::string ToText(const Recheck& recheck) {
  std::string text;
  for (int metric = 0; metric < 3; ++metric) {
    const auto& [median, low, high] = recheck.ratios[metric];
    absl::StrAppendFormat(
        &text,
        "Median %s ratio of %d reruns: %.4g (95%% interval %.4g to %.4g)\n",
        absl::AsciiStrToUpper(kMetricNames[metric]), recheck.runs, median, low,
        high);
  }
  return absl::StrCat(text,
                      recheck.is_pass ? "PASS: " : "FAIL: ", recheck.reason);
}

}  // namespace kiln
