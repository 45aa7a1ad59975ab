#ifndef KILN_VISION_TRANSFORMS_GEOMETRY_H_
#define KILN_VISION_TRANSFORMS_GEOMETRY_H_

#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "vision/core/image.h"
#include "vision/core/resize.h"

// Transforms have the meaning that torchvision gives them on Pillow's pictures.
// They take RGB, BGR or grey, and give a new picture of the same format. Those
// in this file equal Pillow's bit for bit.
namespace kiln::transforms {

struct Size {
  int height = 0;
  int width = 0;
};

// In the order of the picture's channels. Grey takes the first.
using Fill = std::array<uint8_t, 3>;

// Refuses what CheckImage does, and YUV frames.
absl::Status CheckPicture(const ImageView& picture);

// An unwritten picture of the same format, if both that picture and the size
// are sound.
absl::StatusOr<Image> NewLike(const ImageView& picture, int64_t width,
                              int64_t height);

absl::StatusOr<Image> Hflip(const ImageView& picture);
absl::StatusOr<Image> Vflip(const ImageView& picture);

// What lies outside the picture is `fill`.
absl::StatusOr<Image> Crop(const ImageView& picture, int top, int left,
                           Size size, Fill fill = {});
absl::StatusOr<Image> CenterCrop(const ImageView& picture, Size size);

absl::StatusOr<Image> Resize(
    const ImageView& picture, Size size,
    Filter filter = format::Preprocess::PILLOW_BILINEAR);

// The size with that short side, and the picture's proportions, unless the long
// side would pass `max_size`.
Size WithShortSide(const ImageView& picture, int side,
                   std::optional<int> max_size = {});

absl::StatusOr<Image> ResizedCrop(
    const ImageView& picture, int top, int left, Size crop, Size size,
    Filter filter = format::Preprocess::PILLOW_BILINEAR);

enum class PaddingMode : uint8_t { kConstant, kEdge, kReflect, kSymmetric };

// Left, top, right and bottom. A negative one crops.
absl::StatusOr<Image> Pad(const ImageView& picture, std::array<int, 4> padding,
                          Fill fill = {},
                          PaddingMode mode = PaddingMode::kConstant);

// As in Ultralytics, and in a contract with --resize letterbox.
absl::StatusOr<Image> Letterbox(
    const ImageView& picture, Size size, Fill fill = {114, 114, 114},
    Filter filter = format::Preprocess::OPENCV_BILINEAR);

}  // namespace kiln::transforms

#endif  // KILN_VISION_TRANSFORMS_GEOMETRY_H_
