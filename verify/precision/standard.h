#ifndef KILN_VERIFY_PRECISION_STANDARD_H_
#define KILN_VERIFY_PRECISION_STANDARD_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "verify/precision/array.h"

// The operator precision standard, as docs/precision.md states it.
namespace kiln {

enum class PrecisionLevel : uint8_t { kL0, kL1, kL2 };
inline constexpr std::array<const char*, 3> kLevelNames = {"L0", "L1", "L2"};
absl::StatusOr<PrecisionLevel> ParseLevel(std::string_view name);

enum class PrecisionRule : uint8_t {
  // By the types of the output and the input.
  kAuto,
  // For data movement and casts.
  kBits,
  // For integer arithmetic.
  kExact,
  // For floats that become integers.
  kWithinOne,
  // For floats: each error against a third party's.
  kRatios,
  // For floats with no third party: fixed limits for each type.
  kThreshold
};
inline constexpr std::array<const char*, 6> kRuleNames = {
    "auto", "bits", "exact", "within-one", "ratios", "threshold"};

// The largest and the mean relative error, and the root mean square error.
enum ErrorMetric : uint8_t { kMare, kMere, kRmse };
inline constexpr std::array<const char*, 3> kMetricNames = {"mare", "mere",
                                                            "rmse"};

// One output's distance from the golden, over the finite elements.
struct Errors {
  double max_abs = 0;
  double mean_abs = 0;
  // By ErrorMetric. Small elements are left out of the relative ones.
  std::array<double, 3> metrics = {};
  // The small elements that are further off than the type allows.
  int64_t small_errors = 0;
};

struct MetricCheck {
  // Against the third party, if there is one.
  std::optional<double> ratio;
  // On the ratio, or under kThreshold on the metric itself.
  std::optional<double> limit;
  std::optional<bool> pass;
};

struct Comparison {
  // Absent if too little was said for a verdict.
  std::optional<bool> is_pass;
  // One sentence.
  std::string reason;
  // Still kAuto for integers that came from an unknown type.
  PrecisionRule rule = PrecisionRule::kAuto;
  std::optional<PrecisionLevel> level;
  NumberType type = NumberType::kFloat32;
  int64_t elements = 0;
  // In steps, under the integer rules.
  Errors actual;
  std::optional<Errors> third_party;
  std::array<MetricCheck, 3> checks;

  // An element is small below `small_value`, and then wrong past `small_error`.
  double small_value = 0;
  double small_error = 0;
  int64_t small_elements = 0;
  MetricCheck small_check;

  // Elements where some array has an infinity or a NaN; those where the output
  // is wrong; and those where all three differ.
  int64_t non_finite = 0;
  int64_t non_finite_wrong = 0;
  int64_t non_finite_unresolved = 0;
};

struct CompareOptions {
  // Another implementation's output, of the same operator on the same input.
  const NumberArray* third_party = nullptr;
  // The operator's input type.
  std::optional<NumberType> input_type;
  std::optional<PrecisionLevel> level;
  PrecisionRule rule = PrecisionRule::kAuto;
};

// Grades an operator's output against a golden one of higher precision. Shapes
// that differ are an error.
absl::StatusOr<Comparison> CheckQuantization(
    const NumberArray& actual, const NumberArray& golden,
    const CompareOptions& options = {});

// The same at a level given by name. An unknown name is an error.
absl::StatusOr<Comparison> CheckQuantizationWithLevel(
    const NumberArray& actual, const NumberArray& golden,
    std::string_view level, CompareOptions options = {});

}  // namespace kiln

#endif  // KILN_VERIFY_PRECISION_STANDARD_H_
