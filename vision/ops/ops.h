#ifndef KILN_VISION_OPS_OPS_H_
#define KILN_VISION_OPS_OPS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/tensor.h"

// torchvision's detection operators, on the runtime's kernels. Tensors are
// float32. Boxes are left, top, right and bottom; feature maps are batch x
// channels x height x width.
namespace kiln::ops {

// The rows of `boxes` that are kept, best first. Of equal scores the earlier
// wins.
absl::StatusOr<std::vector<int64_t>> Nms(const TensorView& boxes,
                                         std::span<const float> scores,
                                         double iou_threshold);

// The same, where only boxes of one class suppress each other.
absl::StatusOr<std::vector<int64_t>> BatchedNms(
    const TensorView& boxes, std::span<const float> scores,
    std::span<const int64_t> classes, double iou_threshold);

struct RoiOptions {
  // The result's height and width.
  std::array<int, 2> output_size = {};
  // From a box's units to the map's pixels.
  float spatial_scale = 1;
  // For the aligns: samples on each axis of a bin, or one for each pixel if not
  // above zero.
  int sampling_ratio = -1;
  // For RoiAlign: whether whole numbers are the corners of pixels.
  bool aligned = false;
};

// Each row of `rois` is a position in the batch, and a box.
absl::StatusOr<Tensor> RoiAlign(const TensorView& input, const TensorView& rois,
                                const RoiOptions& options);
absl::StatusOr<Tensor> RoiPool(const TensorView& input, const TensorView& rois,
                               const RoiOptions& options);
// Position-sensitive: each bin has channels of its own.
absl::StatusOr<Tensor> PsRoiAlign(const TensorView& input,
                                  const TensorView& rois,
                                  const RoiOptions& options);
absl::StatusOr<Tensor> PsRoiPool(const TensorView& input,
                                 const TensorView& rois,
                                 const RoiOptions& options);

struct DeformOptions {
  std::span<const float> bias;
  // Down, then across.
  std::array<int, 2> stride = {1, 1};
  std::array<int, 2> padding = {0, 0};
  std::array<int, 2> dilation = {1, 1};
  std::optional<TensorView> mask;
};

absl::StatusOr<Tensor> DeformConv2d(const TensorView& input,
                                    const TensorView& offset,
                                    const TensorView& weight,
                                    const DeformOptions& options = {});

}  // namespace kiln::ops

#endif  // KILN_VISION_OPS_OPS_H_
