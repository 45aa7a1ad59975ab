#ifndef KILN_FARM_RUNNERS_RESULT_COMPARISON_H_
#define KILN_FARM_RUNNERS_RESULT_COMPARISON_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/protocol/evaluation.pb.h"
#include "runtime/format/metadata.pb.h"
#include "runtime/format/tensor.h"
#include "vision/core/results.h"

// Comparison of decoded results, for runners that are not bit-exact. Each
// result is judged on its own scale, so pixel coordinates cannot hide scores.
namespace kiln::farm {

// One frame's outputs, decoded in the pixels of the model's input.
struct DecodedFrame {
  // At the deployed score threshold, clamped to 0.1 to 0.25.
  Results results;
  // The boxes before suppression, for every class, that score over
  // `candidate_threshold`. A detection is matched against these, so noise that
  // tips the threshold, the suppression or the best class is a small change.
  std::vector<Detection> candidates;
  float candidate_threshold = 0;
  bool has_nan = false;
};

// `outputs` must have passed CheckDecoder.
DecodedFrame DecodeFrame(const format::Metadata& contract,
                         std::span<const TensorView> outputs);
absl::StatusOr<DecodedFrame> DecodeStoredFrame(const format::Metadata& contract,
                                               const Outputs& outputs);

struct ResultDeviation {
  // From 0, for equal results, to about 1.
  double error = 0;
  // Names the result that changed most. Empty if `error` is 0.
  std::string description;
};

// The largest change of any result, in either direction:
// - a detection's score, or 1 - IoU of its box;
// - a mask's changed pixels, over its box's area;
// - a keypoint's score, or its distance over its box's size;
// - a class's score, over the top score.
ResultDeviation MeasureDeviation(const format::Metadata& contract,
                                 const DecodedFrame& expected,
                                 const DecodedFrame& actual);

// Fails if a runner disagrees with the float source on most of the confident
// results of the same frames. Quantization moves single results far, so the
// evaluations judge anything finer.
absl::Status CheckAgreementWithSource(const format::Metadata& contract,
                                      std::span<const DecodedFrame> source,
                                      std::span<const DecodedFrame> runner);

}  // namespace kiln::farm

#endif  // KILN_FARM_RUNNERS_RESULT_COMPARISON_H_
