#ifndef KILN_VERIFY_PRECISION_MATCHERS_H_
#define KILN_VERIFY_PRECISION_MATCHERS_H_

#include <optional>
#include <ostream>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "verify/precision/report.h"
#include "verify/precision/standard.h"

// GoogleTest matchers for the operator precision standard. An array is a
// NumberArray, a Tensor, a TensorView, or a vector of floats or doubles:
//
//   EXPECT_THAT(output, MeetsLevel(PrecisionLevel::kL2, golden, third_party));
namespace kiln {
namespace precision_internal {

inline NumberArray ToArray(const NumberArray& array) { return array; }
inline NumberArray ToArray(const Tensor& tensor) {
  return NumberArray::Of(tensor.view());
}
template <typename T>
NumberArray ToArray(const T& values) {
  return NumberArray::Of(values);
}

struct Matcher {
  using is_gtest_matcher = void;

  template <typename T>
  bool MatchAndExplain(const T& actual, std::ostream* explanation) const {
    const absl::StatusOr<Comparison> result = CheckQuantization(
        ToArray(actual), golden,
        {third_party ? &*third_party : nullptr, std::nullopt, level, rule});
    if (explanation != nullptr) {
      *explanation << "\n"
                   << (result.ok() ? ToText(*result)
                                   : std::string(result.status().message()));
    }
    return result.ok() && result->is_pass == true;
  }
  void DescribeTo(std::ostream* out) const {
    *out << "passes the precision rule '" << kRuleNames[static_cast<int>(rule)]
         << "'";
    if (level) *out << " at " << kLevelNames[static_cast<int>(*level)];
  }
  void DescribeNegationTo(std::ostream* out) const {
    *out << "is not one that ";
    DescribeTo(out);
  }

  PrecisionRule rule;
  NumberArray golden;
  std::optional<NumberArray> third_party;
  std::optional<PrecisionLevel> level;
};

}  // namespace precision_internal

inline void PrintTo(const NumberArray& array, std::ostream* out) {
  *out << TypeName(array.type) << " [" << ShapeText(array.shape) << "]";
}

// For a rule that needs no third party, such as kExact or kWithinOne.
template <typename Golden>
precision_internal::Matcher MeetsRule(PrecisionRule rule,
                                      const Golden& golden) {
  return {rule, precision_internal::ToArray(golden)};
}

template <typename Golden, typename ThirdParty>
precision_internal::Matcher MeetsLevel(PrecisionLevel level,
                                       const Golden& golden,
                                       const ThirdParty& third_party) {
  return {PrecisionRule::kRatios, precision_internal::ToArray(golden),
          precision_internal::ToArray(third_party), level};
}

}  // namespace kiln

#endif  // KILN_VERIFY_PRECISION_MATCHERS_H_
