#ifndef KILN_VISION_CORE_PREPROCESS_H_
#define KILN_VISION_CORE_PREPROCESS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "runtime/format/metadata.pb.h"
#include "runtime/format/tensor.h"
#include "vision/core/image.h"
#include "vision/core/placement.h"
#include "vision/core/resize.h"

namespace kiln {
namespace format {
class ImageInput;
}  // namespace format

// Refuses a contract that is incomplete, or that a later release wrote.
absl::Status CheckContract(const format::Preprocess& contract);

// Turns pictures into a model's float input, with the same bytes on every
// machine. Calibration, evaluation and boards all come through here. Frames of
// one size allocate nothing after the first. One caller at a time.
class Preprocessor {
 public:
  // `image_input` is Backend::GetImageInput. If it undoes this contract's
  // normalization, none is done: tensor() is the uint8 pixels, or a frame's own
  // NV12 planes if they need no conversion or resizing.
  static absl::StatusOr<Preprocessor> Create(
      const format::Preprocess& contract,
      const format::ImageInput* image_input = nullptr);

  // Fills tensor(). With a pool, its threads share the rows.
  absl::StatusOr<Placement> Run(const ImageView& picture,
                                ThreadPool* pool = nullptr);

  const Tensor& tensor() const { return holds_nv12_ ? nv12_ : tensor_; }

 private:
  Preprocessor(const format::Preprocess& contract, bool keeps_pixels);

  // Writes `count` pixels of input row `y`, starting at column `x`.
  void WriteRow(const uint8_t* pixels, int x, int y, int count);
  void WriteBorder(const Placement& place);
  void CopyNv12(const ImageView& frame);

  format::Preprocess contract_;
  Tensor tensor_;
  loops::Normalization normalization_;
  // The space of the NV12 frames that the backend takes as they are, if any.
  YuvSpace nv12_space_ = YuvSpace::kUnknown;
  Tensor nv12_;
  bool holds_nv12_ = false;
  // Of the last frame.
  Placement placement_;
  ResizeShape shape_;
  // For each thread.
  std::vector<std::unique_ptr<Resizer>> resizers_;
};

}  // namespace kiln

#endif  // KILN_VISION_CORE_PREPROCESS_H_
