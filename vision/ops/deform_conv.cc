#include <algorithm>

#include "base/status.h"
#include "runtime/executor/matrix_product.h"
#include "vision/ops/maps.h"
#include "vision/ops/ops.h"

namespace kiln::ops {
namespace {

// How many output pixels' samples are multiplied at a time.
constexpr int64_t kPixelsAtOnce = 384;

struct Geometry {
  int64_t taps() const { return kernel[0] * kernel[1]; }
  int64_t area() const { return size[0] * size[1]; }

  std::array<int64_t, 2> kernel, size;
  // The input channels that share weights, and those that share offsets.
  int64_t group_channels, offset_channels;
  int64_t offset_groups;
};

absl::StatusOr<Geometry> Measure(const TensorView& input,
                                 const TensorView& offset,
                                 const TensorView& weight,
                                 const DeformOptions& options) {
  KILN_RETURN_IF_ERROR(CheckFloats("input", input, {-1, -1, -1, -1}));
  KILN_RETURN_IF_ERROR(CheckFloats("weight", weight, {-1, -1, -1, -1}));
  Geometry g = {.kernel = {weight.shape[2], weight.shape[3]},
                .group_channels = weight.shape[1]};
  for (const int axis : {0, 1}) {
    KILN_REQUIRE(
        options.stride[axis] > 0 && options.dilation[axis] > 0 &&
            options.padding[axis] >= 0,
        "stride and dilation must be above zero, and padding not below");
    const int64_t spare = input.shape[2 + axis] +
                          int64_t{2} * options.padding[axis] -
                          (g.kernel[axis] - 1) * options.dilation[axis] - 1;
    KILN_REQUIRE(spare >= 0, "the kernel is larger than the padded input");
    g.size[axis] = spare / options.stride[axis] + 1;
  }
  const int64_t channels = input.shape[1];
  KILN_REQUIRE(channels % g.group_channels == 0 &&
                   weight.shape[0] % (channels / g.group_channels) == 0,
               "a weight of ", ShapeText(weight.shape), " does not divide ",
               channels, " channels into groups");
  KILN_REQUIRE(options.bias.empty() || options.bias.size() == weight.shape[0],
               "bias must have ", weight.shape[0], " numbers");
  KILN_RETURN_IF_ERROR(CheckFloats("offset", offset,
                                   {input.shape[0], -1, g.size[0], g.size[1]}));
  g.offset_groups = offset.shape[1] / (2 * g.taps());
  KILN_REQUIRE(
      offset.shape[1] % (2 * g.taps()) == 0 && channels % g.offset_groups == 0,
      "offset must have ", 2 * g.taps(),
      " channels for each of a number of groups that divides ", channels);
  g.offset_channels = channels / g.offset_groups;
  if (options.mask) {
    KILN_RETURN_IF_ERROR(CheckFloats(
        "mask", *options.mask,
        {input.shape[0], offset.shape[1] / 2, g.size[0], g.size[1]}));
  }
  return g;
}

// What the kernel sees of one group's channels at one output pixel, tap by tap.
// The offsets and mask are the picture's.
void SamplePatch(const FeatureMap& map, const float* offsets, const float* mask,
                 const Geometry& g, const DeformOptions& options, int64_t group,
                 int64_t pixel, float* out) {
  const int64_t end = (group + 1) * g.group_channels;
  const std::array at = {pixel / g.size[1], pixel % g.size[1]};
  for (int64_t tap = 0; tap < g.taps(); ++tap) {
    const std::array within = {tap / g.kernel[1], tap % g.kernel[1]};
    for (int64_t channel = group * g.group_channels; channel < end;) {
      const int64_t plane = channel / g.offset_channels * g.taps() + tap;
      const auto position = [&](int axis) {
        return (at[axis] * options.stride[axis] - options.padding[axis] +
                within[axis] * options.dilation[axis]) +
               offsets[(2 * plane + axis) * g.area() + pixel];
      };
      FeatureMap part = map;
      part.data += channel;
      part.channels = std::min(end - channel,
                               g.offset_channels - channel % g.offset_channels);
      SampleMap(part, position(0), position(1), {out});
      const float share = mask == nullptr ? 1 : mask[plane * g.area() + pixel];
      for (int64_t c = 0; c < part.channels; ++c) *out++ *= share;
      channel += part.channels;
    }
  }
}

}  // namespace

absl::StatusOr<Tensor> DeformConv2d(const TensorView& input,
                                    const TensorView& offset,
                                    const TensorView& weight,
                                    const DeformOptions& options) {
  KILN_ASSIGN_OR_RETURN(const Geometry g,
                        Measure(input, offset, weight, options));
  const Shape shape = {input.shape[0], weight.shape[0], g.size[0], g.size[1]};
  KILN_RETURN_IF_ERROR(About("the result", CheckShape(shape)));
  const int64_t groups = input.shape[1] / g.group_channels;
  const int64_t filters = weight.shape[0] / groups;
  const int64_t depth = g.taps() * g.group_channels;
  const int64_t pixels = std::min(kPixelsAtOnce, g.area());
  KILN_ASSIGN_OR_RETURN(MatrixProduct product,
                        MatrixProduct::Create(pixels, depth, filters));

  // For each group: tap, channel, filter.
  Floats weights(weight.shape[0] * depth);
  for (int64_t n = 0; n < groups * g.group_channels; ++n) {
    const int64_t start = n / g.group_channels * filters * depth;
    const int64_t c = n % g.group_channels;
    Transpose(&weight.values<float>()[start + c * g.taps()], depth, filters,
              g.taps(), &weights[start + c * filters],
              g.group_channels * filters);
  }
  Tensor result(DType::kFloat32, shape);
  Floats turned;
  Floats patches(pixels * depth);
  for (int64_t image = 0; image < shape[0]; ++image) {
    const FeatureMap map = ChannelsLast(MapOf(input, image), turned);
    const float* mask =
        options.mask ? MapOf(*options.mask, image).data : nullptr;
    float* out = &result.values<float>()[image * shape[1] * g.area()];
    for (int64_t first = 0; first < g.area(); first += pixels) {
      const int64_t count = std::min(pixels, g.area() - first);
      for (int64_t group = 0; group < groups; ++group) {
        for (int64_t p = 0; p < count; ++p) {
          SamplePatch(map, MapOf(offset, image).data, mask, g, options, group,
                      first + p, &patches[p * depth]);
        }
        Transpose(
            product.Run(patches.data(), &weights[group * filters * depth]),
            filters, count, filters, out + group * filters * g.area() + first,
            g.area());
      }
    }
    for (const float bias : options.bias) {
      for (int64_t p = 0; p < g.area(); ++p) *out++ += bias;
    }
  }
  return result;
}

}  // namespace kiln::ops
