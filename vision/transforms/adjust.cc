#include "vision/transforms/adjust.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "opencv2/imgproc.hpp"
#include "vision/core/color.h"
#include "vision/io/mat.h"
#include "vision/transforms/geometry.h"
#include "vision/transforms/loops.h"

namespace kiln::transforms {
namespace {

constexpr double kMaxFactor = 1e6;
constexpr int kMaxKernelSize = 1023;

using Table = std::array<uint8_t, 256>;

absl::StatusOr<Image> MapRows(
    const ImageView& picture,
    absl::FunctionRef<void(int y, int64_t bytes, uint8_t* out)> map) {
  KILN_ASSIGN_OR_RETURN(Image image,
                        NewLike(picture, picture.width, picture.height));
  for (int y = 0; y < picture.height; ++y)
    map(y, RowBytes(picture.format, picture.width), image.row(y));
  return image;
}

absl::StatusOr<Image> MaskAndInvert(const ImageView& picture, uint8_t mask,
                                    int threshold) {
  return MapRows(picture, [&](int y, int64_t bytes, uint8_t* out) {
    loops::MaskAndInvert(picture.row(y), mask, threshold, bytes, out);
  });
}

absl::Status CheckFactor(const ImageView& picture, double factor) {
  KILN_REQUIRE(factor >= 0 && factor <= kMaxFactor,
               "the factor must be from 0 to ", kMaxFactor, ", not ", factor);
  return CheckPicture(picture);
}

absl::StatusOr<Image> BlendWithLevel(const ImageView& picture, int level,
                                     double factor) {
  return MapRows(picture, [&](int y, int64_t bytes, uint8_t* out) {
    loops::BlendWithLevel(picture.row(y), level, factor, bytes, out);
  });
}

// Pillow's grey, whose weights differ from OpenCV's in the last place. It may
// lie in `out`.
const uint8_t* GrayRow(const ImageView& picture, int y, uint8_t* out) {
  if (picture.format == PixelFormat::kGray) return picture.row(y);
  std::array<int32_t, 3> weights = {19595, 38470, 7471};
  if (picture.format == PixelFormat::kBgr) std::ranges::reverse(weights);
  kiln::loops::WeighChannels(picture.row(y), weights, picture.width, out);
  return out;
}

absl::StatusOr<Image> LookUp(const ImageView& picture,
                             const std::array<Table, 3>& tables) {
  return MapRows(picture, [&](int y, int64_t, uint8_t* out) {
    loops::LookUp(picture.row(y), ChannelCount(picture.format), tables.data(),
                  picture.width, out);
  });
}

Table Equalizing(std::span<const int64_t, 256> counts) {
  int highest = 255;
  while (highest > 0 && counts[highest] == 0) --highest;
  const int64_t step =
      std::reduce(counts.begin(), counts.begin() + highest) / 255;
  Table table;
  int64_t below = step / 2;
  for (int level = 0; level < 256; below += counts[level++])
    table[level] = step == 0 ? level : std::min<int64_t>(below / step, 255);
  return table;
}

}  // namespace

absl::StatusOr<Image> Invert(const ImageView& picture) {
  return MaskAndInvert(picture, 255, 0);
}

absl::StatusOr<Image> Posterize(const ImageView& picture, int bits) {
  KILN_REQUIRE(bits >= 0 && bits <= 8, "bits must be 0 to 8, not ", bits);
  return MaskAndInvert(picture, 0xff00 >> bits, 256);
}

absl::StatusOr<Image> Solarize(const ImageView& picture, double threshold) {
  KILN_REQUIRE(!std::isnan(threshold), "the threshold must be a number");
  return MaskAndInvert(picture, 255,
                       std::ceil(std::clamp(threshold, 0.0, 256.0)));
}

absl::StatusOr<Image> AdjustBrightness(const ImageView& picture,
                                       double factor) {
  KILN_RETURN_IF_ERROR(CheckFactor(picture, factor));
  return BlendWithLevel(picture, 0, factor);
}

absl::StatusOr<Image> AdjustContrast(const ImageView& picture, double factor) {
  KILN_RETURN_IF_ERROR(CheckFactor(picture, factor));
  Pixels gray(picture.width);
  int64_t sum = 0;
  for (int y = 0; y < picture.height; ++y)
    sum += loops::Sum(GrayRow(picture, y, gray.data()), picture.width);
  const int64_t pixels = int64_t{picture.width} * picture.height;
  return BlendWithLevel(picture, (2 * sum + pixels) / (2 * pixels), factor);
}

absl::StatusOr<Image> AdjustSaturation(const ImageView& picture,
                                       double factor) {
  KILN_RETURN_IF_ERROR(CheckFactor(picture, factor));
  if (picture.format == PixelFormat::kGray) return CopyImage(picture);
  Pixels gray(picture.width);
  return MapRows(picture, [&](int y, int64_t, uint8_t* out) {
    loops::BlendWithGray(picture.row(y), GrayRow(picture, y, gray.data()),
                         factor, picture.width, out);
  });
}

absl::StatusOr<Image> AdjustSharpness(const ImageView& picture, double factor) {
  KILN_RETURN_IF_ERROR(CheckFactor(picture, factor));
  const int64_t step = ChannelCount(picture.format);
  // The outermost pixels stay as they are.
  return MapRows(picture, [&](int y, int64_t bytes, uint8_t* out) {
    std::copy_n(picture.row(y), bytes, out);
    if (y == 0 || y == picture.height - 1) return;
    loops::BlendWithSmooth(picture.row(y) + step, step, picture.stride, factor,
                           bytes - 2 * step, out + step);
  });
}

absl::StatusOr<Image> AdjustHue(const ImageView& picture, double factor) {
  KILN_REQUIRE(std::abs(factor) <= 0.5,
               "hue_factor must be from -0.5 to 0.5, not ", factor);
  KILN_RETURN_IF_ERROR(CheckPicture(picture));
  if (picture.format == PixelFormat::kGray) return CopyImage(picture);
  return MapRows(picture, [&](int y, int64_t, uint8_t* out) {
    loops::ShiftHue(picture.row(y), picture.format == PixelFormat::kBgr,
                    static_cast<int>(factor * 255), picture.width, out);
  });
}

absl::StatusOr<Image> Autocontrast(const ImageView& picture) {
  KILN_RETURN_IF_ERROR(CheckPicture(picture));
  const int64_t bytes = RowBytes(picture.format, picture.width);
  Pixels lows(bytes, 255);
  Pixels highs(bytes, 0);
  for (int y = 0; y < picture.height; ++y)
    loops::Bound(picture.row(y), bytes, lows.data(), highs.data());
  const int channels = ChannelCount(picture.format);
  std::array<Table, 3> tables;
  for (int c = 0; c < channels; ++c) {
    uint8_t low = 255;
    uint8_t high = 0;
    for (int64_t i = c; i < bytes; i += channels) {
      low = std::min(low, lows[i]);
      high = std::max(high, highs[i]);
    }
    for (int level = 0; level < 256; ++level) {
      tables[c][level] =
          high > low ? std::clamp((level - low) * 255 / (high - low), 0, 255)
                     : level;
    }
  }
  return LookUp(picture, tables);
}

absl::StatusOr<Image> Equalize(const ImageView& picture) {
  KILN_RETURN_IF_ERROR(CheckPicture(picture));
  const int64_t bytes = RowBytes(picture.format, picture.width);
  // Neighbours are often alike, and counting them apart keeps one count from
  // waiting for the last.
  constexpr int kLanes = 12;
  std::array<std::array<int32_t, 256 + 16>, kLanes> lanes = {};
  for (int y = 0; y < picture.height; ++y) {
    const uint8_t* in = picture.row(y);
    int64_t i = 0;
    for (; i + kLanes <= bytes; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) ++lanes[lane][in[i + lane]];
    }
    for (; i < bytes; ++i) ++lanes[i % kLanes][in[i]];
  }
  const int channels = ChannelCount(picture.format);
  std::array<Table, 3> tables;
  for (int c = 0; c < channels; ++c) {
    std::array<int64_t, 256> counts = {};
    for (int lane = c; lane < kLanes; lane += channels) {
      for (int level = 0; level < 256; ++level)
        counts[level] += lanes[lane][level];
    }
    tables[c] = Equalizing(counts);
  }
  return LookUp(picture, tables);
}

absl::StatusOr<Image> RgbToGrayscale(const ImageView& picture, int channels) {
  KILN_REQUIRE(channels == 1 || channels == 3,
               "num_output_channels must be 1 or 3, not ", channels);
  KILN_RETURN_IF_ERROR(CheckPicture(picture));
  const bool gray = picture.format == PixelFormat::kGray;
  if (gray && channels == 1) return CopyImage(picture);
  Image image = NewImage(picture.width, picture.height,
                         channels == 1 ? PixelFormat::kGray
                         : gray        ? PixelFormat::kRgb
                                       : picture.format);
  Pixels spare(picture.width);
  for (int y = 0; y < picture.height; ++y) {
    const uint8_t* row =
        GrayRow(picture, y, channels == 1 ? image.row(y) : spare.data());
    if (channels == 3)
      loops::MergeChannels(row, picture.width, 0, image.row(y));
  }
  return image;
}

absl::StatusOr<Image> GaussianBlur(const ImageView& picture,
                                   std::array<int, 2> kernel_size,
                                   std::array<double, 2> sigma) {
  for (const int axis : {0, 1}) {
    KILN_REQUIRE(
        kernel_size[axis] % 2 == 1 && kernel_size[axis] <= kMaxKernelSize,
        "kernel_size must be odd, and 1 to ", kMaxKernelSize, ", not ",
        kernel_size[axis]);
    KILN_REQUIRE(sigma[axis] >= 0 && std::isfinite(sigma[axis]),
                 "sigma must be above zero");
    if (sigma[axis] == 0) sigma[axis] = kernel_size[axis] * 0.15 + 0.35;
  }
  KILN_ASSIGN_OR_RETURN(Image image,
                        NewLike(picture, picture.width, picture.height));
  cv::GaussianBlur(MatOf(picture), MatOf(image.view()),
                   {kernel_size[0], kernel_size[1]}, sigma[0], sigma[1]);
  return image;
}

}  // namespace kiln::transforms
