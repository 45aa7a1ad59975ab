#include "verify/accuracy/limits.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "base/status.h"

namespace kiln {

absl::StatusOr<double> ParseMinScore(std::string_view text) {
  double score = 0;
  KILN_REQUIRE(absl::SimpleAtod(text, &score) && score >= 0 && score <= 1, "\"",
               absl::CHexEscape(text),
               "\" is not a fraction from 0 to 1; write a score of 35 as 0.35");
  return score;
}

absl::Status CheckObjectSizeName(std::string_view name) {
  KILN_REQUIRE(name == "small" || name == "medium" || name == "large", "\"",
               absl::CHexEscape(name),
               "\" is not an object size; use small, medium or large");
  return absl::OkStatus();
}

}  // namespace kiln
