#ifndef KILN_VERIFY_EVALUATION_PREPROCESSING_SEARCH_H_
#define KILN_VERIFY_EVALUATION_PREPROCESSING_SEARCH_H_

#include "absl/status/status.h"
#include "verify/evaluation/comparison.h"

namespace kiln {

// Tries the customary color orders, means, divisors and resize modes on the
// reference of `comparison`, which must be labelled. One that scores clearly
// better becomes its reference, so that the drop includes the difference.
//
// Each round runs the surviving trials on more images, so a model whose
// preprocessing is right costs little, however large the set is.
absl::Status SearchReferencePreprocessing(const Dataset& dataset,
                                          EvaluatorOptions options,
                                          CandidateComparison& comparison);

}  // namespace kiln

#endif  // KILN_VERIFY_EVALUATION_PREPROCESSING_SEARCH_H_
