#ifndef KILN_RUNTIME_BACKENDS_DELEGATE_IMAGE_ENCODER_H_
#define KILN_RUNTIME_BACKENDS_DELEGATE_IMAGE_ENCODER_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/op.pb.h"
#include "runtime/format/tensor.h"

namespace kiln {

// Converts an image to the bytes that a vendor's model takes. They are the same
// on every machine, so a simulator and a chip receive the same input.
class ImageEncoder {
 public:
  // `shape` is the float tensor's, and must pass CheckImageInput.
  ImageEncoder(format::ImageInput image, Shape shape);

  // `input` is the float tensor, or satisfies IsRawImage. Floats are rounded to
  // the nearest pixel value. The result may be `input` itself, and is valid
  // until the next call.
  absl::StatusOr<TensorView> Encode(const TensorView& input);

  const format::ImageInput& image() const { return image_; }

 private:
  void RestorePixels(const float* values);
  void ReverseChannels(const uint8_t* pixels);
  void ConvertToNv12(const uint8_t* pixels);

  format::ImageInput image_;
  Shape shape_;
  std::array<int64_t, 4> pixel_shape_;
  std::array<int64_t, 3> nv12_shape_;
  std::vector<uint8_t> pixels_;
  std::vector<uint8_t> encoded_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_BACKENDS_DELEGATE_IMAGE_ENCODER_H_
