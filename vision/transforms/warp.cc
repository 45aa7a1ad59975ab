#include "vision/transforms/warp.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "base/status.h"
#include "opencv2/imgproc.hpp"
#include "vision/transforms/warp_loops.h"

namespace kiln::transforms {
namespace {

// From the result's positions to the picture's. See loops::Warp.
using Matrix = std::array<double, 8>;

double Radians(double degrees) { return degrees * (std::numbers::pi / 180); }

Point Apply(const Matrix& m, double x, double y) {
  return {m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5]};
}

// Makes the matrix, which so far keeps the origin, take `from` to `to`.
void Pin(Matrix& m, Point from, Point to) {
  const Point moved = Apply(m, -from[0], -from[1]);
  m[2] = moved[0] + to[0];
  m[5] = moved[1] + to[1];
}

std::array<Point, 4> Corners(const Matrix& m, int width, int height) {
  return {Apply(m, 0, 0), Apply(m, width, 0), Apply(m, width, height),
          Apply(m, 0, height)};
}

absl::StatusOr<Image> Warp(ImageView picture, const Matrix& m, double width,
                           double height, const WarpOptions& options) {
  KILN_REQUIRE(
      std::ranges::all_of(m, [](double x) { return std::abs(x) < 1e12; }),
      "the motion must be finite");
  KILN_ASSIGN_OR_RETURN(Image image, NewLike(picture, width, height));
  // The loops read four bytes at a time, at offsets that fit an int.
  Image copy;
  if (ImageBytes(picture.format, picture.width, picture.height) < 4 ||
      picture.stride > std::numeric_limits<int32_t>::max() / picture.height) {
    copy = CopyImage(picture);
    copy.pixels.insert(copy.pixels.end(), 3, 0);
    picture = copy.view();
  }
  const bool fixed =
      options.interpolation == Interpolation::kNearest && m[6] == 0 &&
      m[7] == 0 && (m[1] != 0 || m[3] != 0) &&
      std::ranges::all_of(Corners(m, width, height), [](const Point& at) {
        return std::abs(at[0]) < 32768 && std::abs(at[1]) < 32768;
      });
  loops::Warp warp = {m,
                      1 << static_cast<int>(options.interpolation),
                      fixed,
                      picture.data,
                      picture.width,
                      picture.height,
                      ChannelCount(picture.format),
                      static_cast<int>(picture.stride)};
  std::memcpy(&warp.fill, options.fill.data(), options.fill.size());
  for (int y = 0; y < image.height; ++y)
    loops::WarpRow(warp, y, image.width, image.row(y));
  return image;
}

Point Middle(const ImageView& picture) {
  return {picture.width / 2.0, picture.height / 2.0};
}

}  // namespace

absl::StatusOr<Image> Rotate(const ImageView& picture, double angle,
                             const WarpOptions& options, bool expand,
                             std::optional<Point> center) {
  const double turn = -Radians(angle - 360 * std::floor(angle / 360));
  // Rounded, so that quarter turns are exact.
  const double cosine = std::nearbyint(std::cos(turn) * 1e15) / 1e15;
  const double sine = std::nearbyint(std::sin(turn) * 1e15) / 1e15;
  Matrix m = {cosine, sine, 0, -sine, cosine, 0};
  Pin(m, center.value_or(Middle(picture)), center.value_or(Middle(picture)));
  if (!expand) return Warp(picture, m, picture.width, picture.height, options);
  const std::array<Point, 4> corners =
      Corners(m, picture.width, picture.height);
  Point size;
  for (const int axis : {0, 1}) {
    const auto [low, high] = std::ranges::minmax(
        corners, {}, [&](const Point& at) { return at[axis]; });
    size[axis] = std::ceil(high[axis]) - std::floor(low[axis]);
  }
  if (!center && cosine == 0)
    size = {1.0 * picture.height, 1.0 * picture.width};
  Pin(m, {(size[0] - picture.width) / 2, (size[1] - picture.height) / 2}, {});
  return Warp(picture, m, size[0], size[1], options);
}

absl::StatusOr<Image> Affine(const ImageView& picture,
                             const AffineMotion& motion,
                             const WarpOptions& options) {
  KILN_REQUIRE(motion.scale > 0, "scale must be above zero");
  const double turn = Radians(motion.angle);
  const double slant = std::tan(Radians(motion.shear[0]));
  const double tilt = Radians(motion.shear[1]);
  // The forward matrix has a determinant of 1, so its adjugate inverts it.
  const double cosine = std::cos(turn - tilt);
  const double sine = std::sin(turn - tilt);
  Matrix m = {std::cos(turn) - sine * slant / std::cos(tilt),
              std::sin(turn) + cosine * slant / std::cos(tilt),
              0,
              -sine / std::cos(tilt),
              cosine / std::cos(tilt),
              0};
  for (double& entry : m) entry /= motion.scale;
  const Point center = motion.center.value_or(Middle(picture));
  Pin(m, {center[0] + motion.translate[0], center[1] + motion.translate[1]},
      center);
  return Warp(picture, m, picture.width, picture.height, options);
}

absl::StatusOr<Image> Perspective(const ImageView& picture,
                                  const std::array<Point, 4>& starts,
                                  const std::array<Point, 4>& ends,
                                  const WarpOptions& options) {
  std::array<cv::Point2f, 4> from;
  std::array<cv::Point2f, 4> to;
  for (int i = 0; i < 4; ++i) {
    from[i] = cv::Point2d(ends[i][0], ends[i][1]);
    to[i] = cv::Point2d(starts[i][0], starts[i][1]);
  }
  for (const auto& points : {from, to}) {
    for (int i = 0; i < 4; ++i) {
      KILN_REQUIRE(std::isnormal((points[(i + 1) % 4] - points[i])
                                     .cross(points[(i + 2) % 4] - points[i])),
                   "no three of the points may lie on a line");
    }
  }
  const cv::Matx33d solved =
      cv::getPerspectiveTransform(from.data(), to.data());
  Matrix m;
  // torchvision keeps them as floats.
  for (int i = 0; i < 8; ++i)
    m[i] = static_cast<float>(solved.val[i] / solved.val[8]);
  return Warp(picture, m, picture.width, picture.height, options);
}

}  // namespace kiln::transforms
