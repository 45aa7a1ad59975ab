#include "vision/core/color.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/status.h"

namespace kiln {
namespace {

// The standards' definition of a space.
struct Space {
  explicit Space(YuvSpace space) {
    if (space == YuvSpace::kBt709Limited || space == YuvSpace::kBt709Full) {
      red = 0.2126;
      blue = 0.0722;
    }
    if (space == YuvSpace::kBt601Limited || space == YuvSpace::kBt709Limited) {
      black = 16;
      luma_span = 219 / 255.0;
      chroma_span = 224 / 255.0;
    }
  }
  double green() const { return 1 - red - blue; }

  double red = 0.299;
  double blue = 0.114;
  int black = 0;
  double luma_span = 1;
  double chroma_span = 1;
};

int32_t Fixed(double weight) {
  return static_cast<int32_t>(std::nearbyint(weight * (1 << 20)));
}

loops::YuvWeights ToRgbWeights(YuvSpace name) {
  // OpenCV starts from weights of three decimals.
  if (name == YuvSpace::kBt601Limited)
    return {16, 1220542, {{{0, 1673527}, {-409993, -852492}, {2116026, 0}}}};
  const Space space(name);
  const double v = 2 * (1 - space.red) / space.chroma_span;
  const double u = 2 * (1 - space.blue) / space.chroma_span;
  return {space.black,
          Fixed(1 / space.luma_span),
          {{{0, Fixed(v)},
            {Fixed(-u * space.blue / space.green()),
             Fixed(-v * space.red / space.green())},
            {Fixed(u), 0}}}};
}

Image ToYuv(const ImageView& rgb, PixelFormat format, YuvSpace name) {
  const Space space(name);
  using Weights = std::array<int32_t, 3>;
  const auto scaled = [](double scale, double red, double green, double blue) {
    return Weights{Fixed(scale * red), Fixed(scale * green),
                   Fixed(scale * blue)};
  };
  const Weights luma =
      scaled(space.luma_span, space.red, space.green(), space.blue);
  std::array<Weights, 2> chroma = {
      scaled(space.chroma_span / (2 - 2 * space.blue), -space.red,
             -space.green(), 1 - space.blue),
      scaled(space.chroma_span / (2 - 2 * space.red), 1 - space.red,
             -space.green(), -space.blue)};
  if (format == PixelFormat::kNv21) std::swap(chroma[0], chroma[1]);
  const auto weigh = [](const auto& pixel, const Weights& weights, int offset,
                        int bits) {
    const int32_t sum =
        pixel[0] * weights[0] + pixel[1] * weights[1] + pixel[2] * weights[2];
    return std::clamp(((sum + (1 << (bits - 1))) >> bits) + offset, 0, 255);
  };

  Image image = NewImage(rgb.width, rgb.height, format);
  image.space = name;
  const ImageView out = WithPlanes(image.view());
  const bool packed = format == PixelFormat::kYuyv;
  const auto pixel = [&](int x, int y) {
    return rgb.row(std::min(y, rgb.height - 1)) +
           3 * std::min(x, rgb.width - 1);
  };
  for (int y = 0; y < rgb.height; ++y) {
    uint8_t* row = image.row(y);
    const int step = packed ? 2 : 1;
    for (int x = 0; x < out.stride / step; ++x)
      row[x * step] = weigh(pixel(x, y), luma, space.black, 20);
    if (!packed && y % 2 == 1) continue;
    const auto plane = [&](int p) {
      return const_cast<uint8_t*>(out.chroma[p]) + y / 2 * out.chroma_stride;
    };
    const bool planar = format == PixelFormat::kI420;
    uint8_t* first = packed ? row + 1 : plane(0);
    uint8_t* second = planar ? plane(1) : first + step;
    const int below = packed ? y : y + 1;
    for (int x = 0; x < rgb.width; x += 2) {
      Weights sum;
      for (int c = 0; c < 3; ++c) {
        sum[c] = pixel(x, y)[c] + pixel(x + 1, y)[c] + pixel(x, below)[c] +
                 pixel(x + 1, below)[c];
      }
      const int at = planar ? x / 2 : x * step;
      first[at] = weigh(sum, chroma[0], 128, 22);
      second[at] = weigh(sum, chroma[1], 128, 22);
    }
  }
  return image;
}

// From grey, or the other order of channels.
Image Reorder(const ImageView& picture, PixelFormat format) {
  Image image = NewImage(picture.width, picture.height, format);
  const int step = ChannelCount(picture.format);
  for (int y = 0; y < picture.height; ++y) {
    const uint8_t* in = picture.row(y);
    uint8_t* out = image.row(y);
    for (int x = 0; x < picture.width; ++x, in += step, out += 3) {
      out[0] = in[step - 1];
      out[1] = in[step / 2];
      out[2] = in[0];
    }
  }
  return image;
}

}  // namespace

RowReader::RowReader(const ImageView& frame, PixelFormat color)
    : frame_(WithPlanes(frame)),
      format_(IsYuv(frame.format) || color == PixelFormat::kGray
                  ? color
                  : frame.format) {
  if (!IsYuv(frame.format)) return;
  weights_ = ToRgbWeights(frame.space);
  if (color == PixelFormat::kBgr)
    std::swap(weights_.chroma[0], weights_.chroma[2]);
  if (frame.format != PixelFormat::kNv21) return;
  for (auto& [u, v] : weights_.chroma) std::swap(u, v);
}

ImageView RowReader::Rows(int first, int end, Pixels& spare) const {
  const int width = frame_.width;
  if (format_ == frame_.format)
    return {width, end - first, format_, frame_.row(first), frame_.stride};
  const int64_t stride = RowBytes(format_, width);
  // A grey row is first in colour, over the rows after it.
  spare.resize(stride * (end - first + 2));
  for (int y = first; y < end; ++y) {
    const uint8_t* in = frame_.row(y);
    uint8_t* out = spare.data() + (y - first) * stride;
    if (IsYuv(frame_.format)) {
      const auto chroma = [&](int p) {
        return frame_.chroma[p] == nullptr
                   ? nullptr
                   : frame_.chroma[p] + y / 2 * frame_.chroma_stride;
      };
      loops::FromYuv(
          frame_.format == PixelFormat::kYuyv   ? loops::YuvRow::kPacked
          : frame_.format == PixelFormat::kI420 ? loops::YuvRow::kPlanes
                                                : loops::YuvRow::kPairs,
          {in, chroma(0), chroma(1)}, weights_, width, out);
      in = out;
    }
    if (format_ != PixelFormat::kGray) continue;
    std::array<int32_t, 3> weights = {19596, 38470, 7470};
    if (frame_.format == PixelFormat::kBgr) std::ranges::reverse(weights);
    loops::WeighChannels(in, weights, width, out);
  }
  return {width, end - first, format_, spare.data(), stride};
}

absl::Status CheckSpace(const ImageView& frame) {
  KILN_REQUIRE(!IsYuv(frame.format) || frame.space != YuvSpace::kUnknown,
               "a YUV frame needs its matrix and range; set its `space`, or "
               "compile the model with --camera");
  return absl::OkStatus();
}

absl::StatusOr<Image> Convert(const ImageView& picture, PixelFormat format,
                              YuvSpace space) {
  KILN_RETURN_IF_ERROR(CheckImage(picture));
  KILN_RETURN_IF_ERROR(CheckSpace(picture));
  if (format == picture.format && (!IsYuv(format) || space == picture.space))
    return CopyImage(picture);
  if (IsYuv(format)) {
    KILN_RETURN_IF_ERROR(CheckSpace({.format = format, .space = space}));
    KILN_ASSIGN_OR_RETURN(const Image rgb, Convert(picture, PixelFormat::kRgb));
    return ToYuv(rgb.view(), format, space);
  }
  const RowReader reader(picture, format);
  if (reader.format() != format) return Reorder(picture, format);
  Image image = {picture.width, picture.height, format};
  reader.Rows(0, picture.height, image.pixels);
  image.pixels.resize(ImageBytes(format, picture.width, picture.height));
  return image;
}

PixelFormat FormatOf(const format::Preprocess::Camera& camera) {
  // Both are stored, in the same order.
  return static_cast<PixelFormat>(static_cast<int>(PixelFormat::kNv12) +
                                  camera.format());
}

YuvSpace SpaceOf(const format::Preprocess::Camera& camera) {
  if (camera.matrix() == format::Preprocess::Camera::BT709)
    return camera.full_range() ? YuvSpace::kBt709Full : YuvSpace::kBt709Limited;
  return camera.full_range() ? YuvSpace::kBt601Full : YuvSpace::kBt601Limited;
}

}  // namespace kiln
