#ifndef KILN_VISION_CORE_DECODE_H_
#define KILN_VISION_CORE_DECODE_H_

#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/format/metadata.pb.h"
#include "runtime/format/tensor.h"
#include "runtime/model.h"
#include "vision/core/placement.h"
#include "vision/core/results.h"

namespace kiln {

struct DecodeOptions {
  // Replaces the model's own.
  std::optional<float> score_threshold;
  // Whether a box may be reported for each class over the threshold, not only
  // for its best.
  bool several_classes = false;
  // Whether to leave out masks and keypoints.
  bool only_boxes = false;
};

// The settings under which mAP is measured.
inline constexpr DecodeOptions kScoringDecode = {0.001f, true, true};

// The cells of one stride, in row-major order.
struct Grid {
  Grid(const format::Preprocess& input, int stride)
      : columns((input.width() - 1) / stride + 1),
        cells(columns * ((input.height() - 1) / stride + 1)) {}

  int64_t columns;
  int64_t cells;
};

// How many numbers each box has for its mask or keypoints.
inline int64_t ExtraNumbers(const format::Decoder& decoder) {
  return decoder.mask_prototypes() +
         int64_t{decoder.keypoints()} * decoder.keypoint_size();
}

// Refuses outputs that the metadata's decoder cannot read.
absl::Status CheckDecoder(const format::Metadata& metadata,
                          std::span<const TensorInfo> outputs);

// Turns outputs that passed CheckDecoder into results in the picture's pixels,
// with the same bytes on every machine. A box or score that is not finite is
// never reported.
Results Decode(const format::Metadata& metadata,
               std::span<const TensorView> outputs, const Placement& placement,
               const DecodeOptions& options = {});

// The class's name, or its number if the model has no names.
std::string ClassName(const format::Metadata& metadata, int label);

}  // namespace kiln

#endif  // KILN_VISION_CORE_DECODE_H_
