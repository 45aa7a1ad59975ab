#ifndef KILN_VISION_TRANSFORMS_ADJUST_H_
#define KILN_VISION_TRANSFORMS_ADJUST_H_

#include <array>

#include "absl/status/statusor.h"
#include "vision/core/image.h"

// Transforms of colour and sharpness. All but the blur equal Pillow's bit for
// bit.
namespace kiln::transforms {

absl::StatusOr<Image> Invert(const ImageView& picture);
// Keeps the top `bits` of each byte.
absl::StatusOr<Image> Posterize(const ImageView& picture, int bits);
// Inverts the levels from `threshold` up.
absl::StatusOr<Image> Solarize(const ImageView& picture, double threshold);

// A factor of 1 changes nothing; 0 gives black, the mean grey, the grey picture
// and the smoothed one.
absl::StatusOr<Image> AdjustBrightness(const ImageView& picture, double factor);
absl::StatusOr<Image> AdjustContrast(const ImageView& picture, double factor);
absl::StatusOr<Image> AdjustSaturation(const ImageView& picture, double factor);
absl::StatusOr<Image> AdjustSharpness(const ImageView& picture, double factor);
// In turns, from -0.5 to 0.5.
absl::StatusOr<Image> AdjustHue(const ImageView& picture, double factor);

// Each channel by itself.
absl::StatusOr<Image> Autocontrast(const ImageView& picture);
absl::StatusOr<Image> Equalize(const ImageView& picture);

// One channel, or three alike.
absl::StatusOr<Image> RgbToGrayscale(const ImageView& picture,
                                     int channels = 1);

// Across, then down. A sigma of zero is 0.15 times the size, plus 0.35. The
// picture is reflected at its edges.
absl::StatusOr<Image> GaussianBlur(const ImageView& picture,
                                   std::array<int, 2> kernel_size,
                                   std::array<double, 2> sigma = {});

}  // namespace kiln::transforms

#endif  // KILN_VISION_TRANSFORMS_ADJUST_H_
