#include "verify/precision/recheck.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status.h"

namespace kiln {
namespace {

constexpr int kResamples = 2000;
constexpr int64_t kMostReruns = 100'000;

double Median(std::vector<double>& values) {
  const auto middle = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, middle);
  return values.size() % 2 == 1
             ? *middle
             : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

MedianRatio Bootstrap(std::vector<double> ratios) {
  std::mt19937_64 random(1);
  std::vector<double> medians(kResamples);
  std::vector<double> drawn(ratios.size());
  for (double& median : medians) {
    for (double& ratio : drawn) ratio = ratios[random() % ratios.size()];
    median = Median(drawn);
  }
  std::ranges::sort(medians);
  constexpr int kTail = kResamples / 40;
  return {Median(ratios), medians[kTail], medians[kResamples - 1 - kTail]};
}

}  // namespace

absl::StatusOr<Recheck> RecheckRuns(std::span<const Comparison> runs) {
  KILN_REQUIRE(!runs.empty(), "a recheck needs reruns");
  Recheck result = {.runs = std::ssize(runs)};
  for (int metric = 0; metric < 3; ++metric) {
    std::vector<double> ratios;
    for (const Comparison& run : runs) {
      const std::optional<double> ratio = run.checks[metric].ratio;
      KILN_REQUIRE(ratio, "a recheck needs float outputs and a third party");
      ratios.push_back(std::isnan(*ratio) ? INFINITY : *ratio);
    }
    result.ratios[metric] = Bootstrap(std::move(ratios));
    if (result.ratios[metric].low <= 1) continue;
    result.reason = absl::StrFormat(
        "The median %s ratio is at least %.4g, so the error is systematic.",
        kMetricNames[metric], result.ratios[metric].low);
  }
  // No ratio sees these, so no number of reruns excuses them.
  const auto broken = std::ranges::find_if(runs, [](const Comparison& run) {
    return run.non_finite_wrong + run.non_finite_unresolved > 0;
  });
  if (broken != runs.end()) {
    result.reason =
        absl::StrCat("Rerun ", broken - runs.begin(), ": ", broken->reason);
  }
  if (result.runs < kFewestReruns) {
    result.reason = absl::StrCat("A recheck needs at least ", kFewestReruns,
                                 " reruns, and there are ", result.runs, ".");
  }
  result.is_pass = result.reason.empty();
  if (result.is_pass) result.reason = "No median ratio is surely above 1.";
  return result;
}

absl::StatusOr<Recheck> RecheckRows(const NumberArray& actual,
                                    const NumberArray& golden,
                                    const NumberArray& third_party) {
  KILN_REQUIRE(actual.shape.size() >= 2 && actual.shape == golden.shape &&
                   actual.shape == third_party.shape,
               "a recheck needs three arrays of one shape, whose first axis "
               "counts the reruns");
  KILN_REQUIRE(actual.shape[0] <= kMostReruns, "a recheck takes at most ",
               kMostReruns, " reruns");
  std::vector<Comparison> runs(actual.shape[0]);
  for (size_t i = 0; i < runs.size(); ++i) {
    const NumberArray other = third_party.Row(i);
    KILN_ASSIGN_OR_RETURN(
        runs[i], CheckQuantization(actual.Row(i), golden.Row(i), {&other}));
  }
  return RecheckRuns(runs);
}

}  // namespace kiln
