#ifndef KILN_VISION_TRANSFORMS_TENSORS_H_
#define KILN_VISION_TRANSFORMS_TENSORS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/tensor.h"
#include "vision/core/image.h"

// Between pictures and tensors of channels x height x width, which keep the
// picture's order of channels.
namespace kiln::transforms {

// A tensor that, unlike a Tensor, is not cleared before it is written.
template <typename T>
struct Planes {
  explicit Planes(const Shape& shape)
      : shape(shape), values(ElementCount(shape)) {}

  TensorView view() const {
    return {sizeof(T) == 1 ? DType::kUint8 : DType::kFloat32, shape,
            values.data()};
  }

  Shape shape;
  std::vector<T, UnfilledAllocator<T>> values;
};

// In 0..1 units. Each has one number, or one for each channel.
struct Moments {
  std::vector<float> mean = {0};
  std::vector<float> std = {1};
};

// torchvision's to_tensor and then its normalize, bit for bit, in one pass.
absl::StatusOr<Planes<float>> ToTensor(const ImageView& picture,
                                       const Moments& moments = {});

// Of floats whose channels are the third axis from the end.
absl::StatusOr<Planes<float>> Normalize(const TensorView& tensor,
                                        const Moments& moments);

// torchvision's pil_to_tensor.
absl::StatusOr<Planes<uint8_t>> ToByteTensor(const ImageView& picture);

// torchvision's to_pil_image: RGB or grey, from bytes or from floats in 0..1.
// Floats beyond that are clamped.
absl::StatusOr<Image> ToImage(const TensorView& tensor);

}  // namespace kiln::transforms

#endif  // KILN_VISION_TRANSFORMS_TENSORS_H_
