#include "verify/precision/standard.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace kiln {
namespace {

using enum PrecisionRule;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kEpsilon = 1e-7;
constexpr double kSmallRatioLimit = 2;
constexpr int64_t kBlock = 1024;
// By level, then by metric.
constexpr double kRatioLimits[3][3] = {
    {10, 2, 2}, {5, 1.5, 1.5}, {2, 1.2, 1.2}};

struct TypeLimits {
  double small_value, small_error, mere;
};

TypeLimits LimitsOf(NumberType type) {
  switch (type) {
    case NumberType::kFloat16:
      return {0x1p-11, 0x1p-16, 0x1p-10};
    case NumberType::kBFloat16:
      return {0x1p-8, 0x1p-16, 0x1p-7};
    case NumberType::kFloat8E4M3:
      return {0x1p-4, 0x1p-6, 0x1p-3};
    case NumberType::kFloat8E5M2:
      return {0x1p-3, 0x1p-5, 0x1p-2};
    default:
      return {0x1p-14, 0x1p-30, 0x1p-13};
  }
}

class ErrorSums {
 public:
  void AddAbsolute(double error) {
    errors_.max_abs = std::max(errors_.max_abs, error);
    sum_ += error;
    squares_ += error * error;
    ++count_;
  }
  void AddRelative(double relative) {
    errors_.metrics[kMare] = std::max(errors_.metrics[kMare], relative);
    relative_sum_ += relative;
    ++relative_count_;
  }
  void AddSmallError() { ++errors_.small_errors; }

  Errors Finish() {
    errors_.mean_abs = sum_ / std::max<int64_t>(count_, 1);
    errors_.metrics[kMere] =
        relative_sum_ / std::max<int64_t>(relative_count_, 1);
    errors_.metrics[kRmse] = std::sqrt(squares_ / std::max<int64_t>(count_, 1));
    return errors_;
  }

 private:
  Errors errors_;
  double sum_ = 0, squares_ = 0, relative_sum_ = 0;
  int64_t count_ = 0, relative_count_ = 0;
};

bool Same(double x, double y) {
  return x == y || (std::isnan(x) && std::isnan(y));
}

// With no third party, `b` is the golden again.
void ClassifyNonFinite(double a, double g, double b, Comparison& result) {
  ++result.non_finite;
  if (Same(a, b) || Same(a, g)) return;
  if (Same(b, g) || (std::isfinite(g) && std::isfinite(b))) {
    ++result.non_finite_wrong;
  } else {
    ++result.non_finite_unresolved;
  }
}

// The golden on an integer output's own grid.
void ReadAsSteps(const NumberArray& golden, const NumberArray& actual,
                 int64_t first, std::span<double> steps) {
  if (IsInteger(golden.type) || !actual.scale) return golden.Read(first, steps);
  golden.ReadReal(first, steps);
  for (double& value : steps)
    value = std::nearbyint(value / *actual.scale) + actual.zero_point;
}

void Measure(const NumberArray& actual, const NumberArray& golden,
             const NumberArray* third_party, bool in_steps,
             Comparison& result) {
  std::array<ErrorSums, 2> sums;
  std::array<double, kBlock> a, g, b;
  for (int64_t first = 0; first < result.elements; first += kBlock) {
    const size_t count = std::min(kBlock, result.elements - first);
    if (in_steps) {
      actual.Read(first, std::span(a).first(count));
      ReadAsSteps(golden, actual, first, std::span(g).first(count));
    } else {
      actual.ReadReal(first, std::span(a).first(count));
      golden.ReadReal(first, std::span(g).first(count));
    }
    if (third_party != nullptr)
      third_party->ReadReal(first, std::span(b).first(count));
    const double* other = third_party != nullptr ? b.data() : g.data();
    for (size_t i = 0; i < count; ++i) {
      if (!std::isfinite(a[i]) || !std::isfinite(g[i]) ||
          !std::isfinite(other[i])) {
        ClassifyNonFinite(a[i], g[i], other[i], result);
        continue;
      }
      const bool small = std::abs(g[i]) < result.small_value;
      result.small_elements += small ? 1 : 0;
      const auto add = [&](ErrorSums& side, double error) {
        side.AddAbsolute(error);
        if (!small) side.AddRelative(error / (std::abs(g[i]) + kEpsilon));
        if (small && error > result.small_error) side.AddSmallError();
      };
      add(sums[0], std::abs(a[i] - g[i]));
      if (third_party != nullptr) add(sums[1], std::abs(other[i] - g[i]));
    }
  }
  result.actual = sums[0].Finish();
  if (third_party != nullptr) result.third_party = sums[1].Finish();
}

// Doubles cannot tell 64-bit neighbours apart.
double LargestDifference(const NumberArray& actual, const NumberArray& golden) {
  uint64_t largest = 0;
  std::array<int64_t, kBlock> a, g;
  for (int64_t first = 0; first < actual.size(); first += kBlock) {
    const size_t count = std::min(kBlock, actual.size() - first);
    actual.Read(first, std::span(a).first(count));
    golden.Read(first, std::span(g).first(count));
    for (size_t i = 0; i < count; ++i) {
      largest = std::max(largest, static_cast<uint64_t>(std::max(a[i], g[i])) -
                                      std::min(a[i], g[i]));
    }
  }
  return largest;
}

void JudgeIntegers(Comparison& result) {
  const double error = result.actual.max_abs;
  if (result.rule == kAuto && error > 0 && error <= 1) {
    result.reason =
        "The largest error is within 1, which passes if the operator's input "
        "is float and fails if it is integer; give --input-dtype.";
    return;
  }
  const int allowed = result.rule == kExact ? 0 : 1;
  result.is_pass = error <= allowed;
  result.reason = error == 0 ? "Every element is exact."
                             : absl::StrFormat(
                                   "The largest error is %g, and "
                                   "%d is allowed.",
                                   error, allowed);
}

double Ratio(double own, double other) {
  if (other == 0) return own == 0 ? 1 : kInfinity;
  return own / other;
}

void JudgeFloats(Comparison& result) {
  const Errors& own = result.actual;
  const Errors other = result.third_party.value_or(Errors());
  for (int metric = 0; metric < 3 && result.third_party; ++metric) {
    result.checks[metric].ratio =
        Ratio(own.metrics[metric], other.metrics[metric]);
  }
  result.small_check.ratio =
      1.0 * own.small_errors / std::max<int64_t>(other.small_errors, 1);
  if (result.rule == kRatios && !result.level) {
    result.reason = "A verdict on floats needs --level and --third-party.";
    return;
  }
  std::vector<std::string> failed;
  for (int metric = 0; metric < 3; ++metric) {
    MetricCheck& check = result.checks[metric];
    if (result.rule == kRatios) {
      check.limit = kRatioLimits[static_cast<int>(*result.level)][metric];
      check.pass = *check.ratio <= *check.limit;
    } else if (metric != kRmse) {
      check.limit = LimitsOf(result.type).mere * (metric == kMare ? 10 : 1);
      check.pass = own.metrics[metric] < *check.limit;
    }
    if (check.pass == false) failed.emplace_back(kMetricNames[metric]);
  }
  result.small_check.limit = kSmallRatioLimit;
  result.small_check.pass = *result.small_check.ratio <= kSmallRatioLimit;
  if (result.small_check.pass == false) failed.emplace_back("small values");
  result.is_pass = failed.empty();
  result.reason =
      failed.empty()
          ? "Every metric is within its limit."
          : absl::StrCat("Past the limit: ", absl::StrJoin(failed, ", "), ".");
}

void JudgeNonFinite(Comparison& result) {
  if (result.non_finite_wrong + result.non_finite_unresolved == 0) return;
  const bool has_verdict = result.rule != kRatios || result.level;
  if (has_verdict) result.is_pass = false;
  result.reason = result.non_finite_wrong > 0
                      ? absl::StrCat("Elements with a wrong infinity or NaN: ",
                                     result.non_finite_wrong, ".")
                      : absl::StrCat(
                            "Elements with an infinity or NaN where all three "
                            "arrays differ: ",
                            result.non_finite_unresolved,
                            "; check the golden and the third party.");
}

PrecisionRule ChooseRule(const NumberArray& actual, const NumberArray& golden,
                         const CompareOptions& options) {
  if (options.rule != kAuto) return options.rule;
  const bool stands_for_reals =
      actual.scale && !IsInteger(golden.type) &&
      (options.third_party != nullptr || !options.input_type);
  if (!IsInteger(actual.type) || stands_for_reals) return kRatios;
  if (actual.type == NumberType::kBool) return kExact;
  if (!options.input_type) return kAuto;
  return IsInteger(*options.input_type) ? kExact : kWithinOne;
}

absl::Status CheckShapes(const NumberArray& actual, const NumberArray& other,
                         std::string_view name) {
  KILN_REQUIRE(actual.shape == other.shape, "the output's shape is [",
               ShapeText(actual.shape), "] and the ", name, "'s is [",
               ShapeText(other.shape), "]; they must be the same");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PrecisionLevel> ParseLevel(std::string_view name) {
  for (int level = 0; level < kLevelNames.size(); ++level) {
    if (absl::EqualsIgnoreCase(name, kLevelNames[level]))
      return static_cast<PrecisionLevel>(level);
  }
  return Invalid("unknown level '", name, "'; choose L0, L1 or L2");
}

absl::StatusOr<Comparison> CheckQuantization(const NumberArray& actual,
                                             const NumberArray& golden,
                                             const CompareOptions& options) {
  KILN_RETURN_IF_ERROR(CheckShapes(actual, golden, "golden"));
  if (options.third_party != nullptr) {
    KILN_RETURN_IF_ERROR(
        CheckShapes(actual, *options.third_party, "third party"));
  }
  Comparison result = {.rule = ChooseRule(actual, golden, options),
                       .level = options.level,
                       .type = actual.type,
                       .elements = actual.size()};
  KILN_REQUIRE(result.rule != kRatios || !options.level ||
                   options.third_party != nullptr,
               "a level limits ratios against another implementation; give "
               "--third-party, or use --rule threshold");
  KILN_REQUIRE(result.rule != kBits || actual.type == golden.type,
               "--rule bits needs one type, not ", TypeName(actual.type),
               " and ", TypeName(golden.type));
  KILN_REQUIRE(result.rule != kWithinOne || IsInteger(actual.type),
               "--rule within-one is for integer outputs, not ",
               TypeName(actual.type));
  if (result.rule == kRatios || result.rule == kThreshold) {
    result.small_value = LimitsOf(actual.type).small_value;
    result.small_error = LimitsOf(actual.type).small_error;
    Measure(actual, golden,
            result.rule == kRatios ? options.third_party : nullptr,
            /*in_steps=*/false, result);
    JudgeFloats(result);
  } else {
    Measure(actual, golden, nullptr, IsInteger(actual.type), result);
    if (actual.type == NumberType::kInt64 && IsInteger(golden.type))
      result.actual.max_abs = LargestDifference(actual, golden);
    JudgeIntegers(result);
  }
  if (result.rule == kBits) {
    result.is_pass = actual.bytes == golden.bytes;
    result.reason =
        *result.is_pass ? "Every bit is the same." : "The bits differ.";
  } else {
    JudgeNonFinite(result);
  }
  return result;
}

absl::StatusOr<Comparison> CheckQuantizationWithLevel(const NumberArray& actual,
                                                      const NumberArray& golden,
                                                      std::string_view level,
                                                      CompareOptions options) {
  KILN_ASSIGN_OR_RETURN(options.level, ParseLevel(level));
  return CheckQuantization(actual, golden, options);
}

}  // namespace kiln
