#ifndef KILN_VERIFY_DIAGNOSE_PREPROCESSING_MISMATCH_H_
#define KILN_VERIFY_DIAGNOSE_PREPROCESSING_MISMATCH_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "verify/diagnose/verification.h"
#include "verify/evaluation/evaluator.h"

// Recognizes swapped channels and a wrong mean or std, by trying the others.
namespace kiln {

// One cause for each difference: "`location`, the difference`suffix`".
std::vector<Cause> DescribeMismatches(std::string_view location,
                                      const format::Preprocess& actual,
                                      const format::Preprocess& expected,
                                      std::string_view suffix);

// Whether `actual` gives the outputs that `expected` would with other
// preprocessing.
absl::StatusOr<std::vector<Cause>> ExplainOutputs(
    const EvaluationCandidate& actual, const EvaluationCandidate& expected,
    const Dataset& dataset, EvaluatorOptions options);

}  // namespace kiln

#endif  // KILN_VERIFY_DIAGNOSE_PREPROCESSING_MISMATCH_H_
