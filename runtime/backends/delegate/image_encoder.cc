#include "runtime/backends/delegate/image_encoder.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "runtime/format/image_input.h"

namespace kiln {
namespace {

constexpr int kFractionBits = 16;

// One row of the RGB to YUV matrix, in fixed point.
struct YuvRow {
  constexpr YuvRow(double r, double g, double b, double scale, int offset)
      : red(ToFixed(r * scale)),
        green(ToFixed(g * scale)),
        blue(ToFixed(b * scale)),
        bias(ToFixed(offset + 0.5)) {}

  static constexpr int ToFixed(double x) {
    return static_cast<int>(x * (1 << kFractionBits) + (x < 0 ? -0.5 : 0.5));
  }

  // Each of r, g and b is the sum over 2^log2_count pixels.
  uint8_t Apply(int r, int g, int b, int log2_count) const {
    const int sum = red * r + green * g + blue * b + (bias << log2_count);
    return static_cast<uint8_t>(
        std::min(sum >> (kFractionBits + log2_count), 255));
  }

  int red, green, blue, bias;
};

constexpr std::array<YuvRow, 3> MakeBt601Matrix(bool full_range) {
  const double luma_scale = full_range ? 1 : 219.0 / 255;
  const double chroma_scale = full_range ? 1 : 224.0 / 255;
  return {YuvRow(0.299, 0.587, 0.114, luma_scale, full_range ? 0 : 16),
          YuvRow(-0.299 / 1.772, -0.587 / 1.772, 0.5, chroma_scale, 128),
          YuvRow(0.5, -0.587 / 1.402, -0.114 / 1.402, chroma_scale, 128)};
}

}  // namespace

ImageEncoder::ImageEncoder(format::ImageInput image, Shape shape)
    : image_(std::move(image)),
      shape_(std::move(shape)),
      pixel_shape_(GetPixelShape(image_, shape_)),
      nv12_shape_(GetNv12Shape(image_, shape_)),
      pixels_(ElementCount(shape_)) {
  if (image_.encoding() != format::ImageInput::PIXELS)
    encoded_.resize(pixels_.size());
}

absl::StatusOr<TensorView> ImageEncoder::Encode(const TensorView& input) {
  const auto* pixels = static_cast<const uint8_t*>(input.data);
  if (!IsRawImage(input, image_, shape_)) {
    KILN_REQUIRE(input.type == DType::kFloat32 &&
                     std::ranges::equal(input.shape, shape_),
                 "the image must be float32 ", ShapeText(shape_), ", not ",
                 TypeName(input.type), " ", ShapeText(input.shape));
    RestorePixels(static_cast<const float*>(input.data));
    pixels = pixels_.data();
  } else if (input.shape.size() == nv12_shape_.size()) {
    return input;
  }
  if (image_.encoding() == format::ImageInput::PIXELS)
    return TensorView{DType::kUint8, pixel_shape_, pixels};
  if (IsNv12(image_)) {
    ConvertToNv12(pixels);
    return TensorView{DType::kUint8, nv12_shape_, encoded_.data()};
  }
  ReverseChannels(pixels);
  return TensorView{DType::kUint8, pixel_shape_, encoded_.data()};
}

void ImageEncoder::RestorePixels(const float* values) {
  const auto [batch_size, height, width, channel_count] = pixel_shape_;
  const int64_t pixel_count = height * width;
  const int64_t pixel_stride = image_.channels_last() ? channel_count : 1;
  const int64_t channel_stride = image_.channels_last() ? 1 : pixel_count;
  for (int64_t n = 0; n < batch_size; ++n) {
    const int64_t offset = n * pixel_count * channel_count;
    for (int c = 0; c < channel_count; ++c) {
      const float* source = values + offset + c * channel_stride;
      uint8_t* destination = pixels_.data() + offset + c;
      const float scale = image_.std(c);
      const float bias = image_.mean(c) + 0.5f;
      for (int64_t i = 0; i < pixel_count; ++i) {
        // The argument order makes a NaN 0.
        const float pixel =
            std::max(0.0f, source[i * pixel_stride] * scale + bias);
        destination[i * channel_count] =
            static_cast<uint8_t>(std::min(pixel, 255.0f));
      }
    }
  }
}

void ImageEncoder::ReverseChannels(const uint8_t* pixels) {
  const int64_t channel_count = pixel_shape_[3];
  for (size_t i = 0; i < encoded_.size(); i += channel_count)
    std::reverse_copy(pixels + i, pixels + i + channel_count, &encoded_[i]);
}

void ImageEncoder::ConvertToNv12(const uint8_t* pixels) {
  const auto [y_row, u_row, v_row] =
      MakeBt601Matrix(image_.encoding() == format::ImageInput::NV12_FULL_RANGE);
  const auto [batch_size, height, width, channel_count] = pixel_shape_;
  const int red = image_.bgr() ? 2 : 0;
  const int blue = 2 - red;
  uint8_t* output = encoded_.data();
  for (int64_t n = 0; n < batch_size; ++n, pixels += height * width * 3) {
    for (int64_t i = 0; i < height * width * 3; i += 3) {
      *output++ =
          y_row.Apply(pixels[i + red], pixels[i + 1], pixels[i + blue], 0);
    }
    for (int64_t y = 0; y < height; y += 2) {
      for (int64_t x = 0; x < width; x += 2) {
        const uint8_t* top = pixels + (y * width + x) * 3;
        const uint8_t* bottom = top + width * 3;
        const auto sum_block = [&](int c) {
          return top[c] + top[c + 3] + bottom[c] + bottom[c + 3];
        };
        const int r = sum_block(red);
        const int g = sum_block(1);
        const int b = sum_block(blue);
        *output++ = u_row.Apply(r, g, b, 2);
        *output++ = v_row.Apply(r, g, b, 2);
      }
    }
  }
}

}  // namespace kiln
