#include "vision/ops/maps.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "hwy/highway.h"

namespace kiln::ops {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void TransposeFour(const float* in, int64_t in_stride, float* out,
                   int64_t out_stride) {
  const hn::Full128<float> d;
  const auto row = [&](int r) { return hn::LoadU(d, in + r * in_stride); };
  const std::array even = {hn::InterleaveLower(d, row(0), row(2)),
                           hn::InterleaveUpper(d, row(0), row(2))};
  const std::array odd = {hn::InterleaveLower(d, row(1), row(3)),
                          hn::InterleaveUpper(d, row(1), row(3))};
  for (const int half : {0, 1}) {
    hn::StoreU(hn::InterleaveLower(d, even[half], odd[half]), d,
               out + 2 * half * out_stride);
    hn::StoreU(hn::InterleaveUpper(d, even[half], odd[half]), d,
               out + (2 * half + 1) * out_stride);
  }
}

}  // namespace

absl::Status CheckFloats(std::string_view name, const TensorView& tensor,
                         const Shape& shape) {
  KILN_REQUIRE(tensor.type == DType::kFloat32 &&
                   std::ranges::equal(tensor.shape, shape,
                                      [](int64_t size, int64_t wanted) {
                                        return wanted < 0 ? size > 0
                                                          : size == wanted;
                                      }),
               name, " must be float32 of ",
               absl::StrReplaceAll(ShapeText(shape), {{"-1", "N"}}), ", not ",
               TypeName(tensor.type), " of ", ShapeText(tensor.shape));
  return About(name, CheckShape(tensor.shape));
}

FeatureMap MapOf(const TensorView& input, int64_t image) {
  const std::span<const int64_t> shape = input.shape;
  const int64_t area = shape[2] * shape[3];
  return {static_cast<const float*>(input.data) + image * shape[1] * area,
          shape[1],
          shape[2],
          shape[3],
          area,
          shape[3],
          1};
}

FeatureMap ChannelsLast(const FeatureMap& map, Floats& memory) {
  const int64_t area = map.height * map.width;
  memory.resize(map.channels * area);
  Transpose(map.data, map.channel_stride, map.channels, area, memory.data(),
            map.channels);
  return {memory.data(),
          map.channels,
          map.height,
          map.width,
          1,
          map.width * map.channels,
          map.channels};
}

void Transpose(const float* in, int64_t in_stride, int64_t rows, int64_t cols,
               float* out, int64_t out_stride) {
  // Each block's lines stay in the cache while they are used.
  constexpr int64_t kRows = 16;
  constexpr int64_t kCols = 256;
  for (int64_t col = 0; col < cols; col += kCols) {
    const int64_t end = std::min(cols, col + kCols);
    for (int64_t row = 0; row < rows; row += kRows) {
      const int64_t count = std::min(kRows, rows - row);
      int64_t c = col;
      for (; count == kRows && c + 4 <= end; c += 4) {
        for (int64_t r = row; r < row + kRows; r += 4) {
          TransposeFour(in + r * in_stride + c, in_stride,
                        out + c * out_stride + r, out_stride);
        }
      }
      for (; c < end; ++c) {
        for (int64_t r = row; r < row + count; ++r)
          out[c * out_stride + r] = in[r * in_stride + c];
      }
    }
  }
}

}  // namespace kiln::ops
