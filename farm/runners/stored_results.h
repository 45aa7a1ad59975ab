#ifndef KILN_FARM_RUNNERS_STORED_RESULTS_H_
#define KILN_FARM_RUNNERS_STORED_RESULTS_H_

#include <span>

#include "absl/status/statusor.h"
#include "farm/protocol/evaluation.pb.h"
#include "runtime/format/tensor.h"
#include "vision/core/decode.h"
#include "vision/core/results.h"

// What a model gave, in the forms of evaluation.proto.
namespace kiln::farm {

// How an evaluation decodes: for scoring, with masks and keypoints.
inline constexpr DecodeOptions kAnswerDecode = {kScoringDecode.score_threshold,
                                                kScoringDecode.several_classes};

Answer StoreAnswer(const Results& results);

// The inverse, for the image `image_index` of `key`. Fails if `answer` does not
// fit the key, since it comes from a board.
absl::StatusOr<Results> ReadAnswer(const Answer& answer, const AnswerKey& key,
                                   int image_index);

// Keeps the values of float tensors only.
Outputs StoreOutputs(std::span<const TensorView> tensors);

// The error that SoakSpec.tolerance bounds. Infinite for a tensor of another
// shape, or one that is not finite.
double OutputsError(std::span<const TensorView> actual, const Outputs& wanted);

}  // namespace kiln::farm

#endif  // KILN_FARM_RUNNERS_STORED_RESULTS_H_
