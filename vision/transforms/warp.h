#ifndef KILN_VISION_TRANSFORMS_WARP_H_
#define KILN_VISION_TRANSFORMS_WARP_H_

#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "vision/transforms/geometry.h"

// Transforms that read between pixels. Angles are in degrees; positions are x
// and y from the top left corner.
namespace kiln::transforms {

using Point = std::array<double, 2>;

enum class Interpolation : uint8_t { kNearest, kBilinear, kBicubic };

struct WarpOptions {
  Interpolation interpolation = Interpolation::kNearest;
  // For what comes from outside the picture.
  Fill fill = {};
};

// Counterclockwise. With `expand`, the result grows to hold the whole picture.
absl::StatusOr<Image> Rotate(const ImageView& picture, double angle,
                             const WarpOptions& options = {},
                             bool expand = false,
                             std::optional<Point> center = {});

struct AffineMotion {
  // Clockwise.
  double angle = 0;
  Point translate = {};
  double scale = 1;
  Point shear = {};
  // By default the picture's.
  std::optional<Point> center;
};

absl::StatusOr<Image> Affine(const ImageView& picture,
                             const AffineMotion& motion,
                             const WarpOptions& options = {});

// Takes each of four points to its end.
absl::StatusOr<Image> Perspective(const ImageView& picture,
                                  const std::array<Point, 4>& starts,
                                  const std::array<Point, 4>& ends,
                                  const WarpOptions& options = {
                                      Interpolation::kBilinear});

}  // namespace kiln::transforms

#endif  // KILN_VISION_TRANSFORMS_WARP_H_
