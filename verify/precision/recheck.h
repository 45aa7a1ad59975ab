#ifndef KILN_VERIFY_PRECISION_RECHECK_H_
#define KILN_VERIFY_PRECISION_RECHECK_H_

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "verify/precision/standard.h"

namespace kiln {

inline constexpr int kFewestReruns = 200;

// The median of a ratio over reruns, and its 95% interval by bootstrap.
struct MedianRatio {
  double median = 0;
  double low = 0;
  double high = 0;
};

// Whether a failure was bad luck, or the operator is worse than the third party
// on most inputs.
struct Recheck {
  bool is_pass = false;
  std::string reason;
  int64_t runs = 0;
  // By ErrorMetric.
  std::array<MedianRatio, 3> ratios;
};

// Each comparison is one rerun on new inputs, against a third party.
absl::StatusOr<Recheck> RecheckRuns(std::span<const Comparison> runs);

// The same for arrays whose first axis counts the reruns.
absl::StatusOr<Recheck> RecheckRows(const NumberArray& actual,
                                    const NumberArray& golden,
                                    const NumberArray& third_party);

}  // namespace kiln

#endif  // KILN_VERIFY_PRECISION_RECHECK_H_
