#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "vision/ops/maps.h"
#include "vision/ops/ops.h"

namespace kiln::ops {
namespace {

// On each axis of a bin.
constexpr int kMostSamples = 4096;
// In the map's pixels, where floats still count by ones.
constexpr float kFarthest = 1 << 24;

// Fills bin `row`, `col` of the region whose box is given.
using BinFunction =
    absl::FunctionRef<absl::Status(const FeatureMap& map, const float* box,
                                   int row, int col, ChannelLine out)>;

absl::StatusOr<Tensor> ForEachBin(const TensorView& input,
                                  const TensorView& rois,
                                  const RoiOptions& options, bool sensitive,
                                  BinFunction fill) {
  KILN_RETURN_IF_ERROR(CheckFloats("input", input, {-1, -1, -1, -1}));
  const int64_t regions = rois.shape.empty() ? 0 : rois.shape[0];
  KILN_RETURN_IF_ERROR(CheckFloats("boxes", rois, {regions, 5}));
  const auto [rows, cols] = options.output_size;
  KILN_REQUIRE(rows > 0 && cols > 0, "output_size must be above zero");
  const int64_t bins = int64_t{rows} * cols;
  KILN_REQUIRE(!sensitive || input.shape[1] % bins == 0, "the input's ",
               input.shape[1], " channels must be a multiple of the ", bins,
               " bins");
  const int64_t channels = input.shape[1] / (sensitive ? bins : 1);
  const Shape shape = {regions, channels, rows, cols};
  KILN_RETURN_IF_ERROR(About("the result", CheckShape(shape)));
  const auto roi = [&](int64_t r) {
    return static_cast<const float*>(rois.data) + 5 * r;
  };
  for (int64_t r = 0; r < regions; ++r) {
    KILN_REQUIRE(roi(r)[0] >= 0 && roi(r)[0] < input.shape[0], "box ", r,
                 " is for picture ", roi(r)[0], " of a batch of ",
                 input.shape[0]);
    KILN_REQUIRE(std::all_of(roi(r) + 1, roi(r) + 5,
                             [&](float x) {
                               return std::abs(x * options.spatial_scale) <=
                                      kFarthest;
                             }),
                 "box ", r, " is not finite, or far outside the map");
  }

  std::vector<int64_t> order(regions);
  std::iota(order.begin(), order.end(), 0);
  const auto image_of = [&](int64_t r) {
    return static_cast<int64_t>(roi(r)[0]);
  };
  std::ranges::stable_sort(order, {}, image_of);
  Tensor result(DType::kFloat32, shape);
  Floats turned;
  Floats lines(regions > 0 ? bins * channels : 0);
  for (auto next = order.begin(); next != order.end();) {
    const auto end = std::ranges::upper_bound(next, order.end(),
                                              image_of(*next), {}, image_of);
    FeatureMap map = MapOf(input, image_of(*next));
    // Turning the map pays unless the regions read little of it.
    if (!sensitive && 32 * (end - next) * bins > map.height * map.width)
      map = ChannelsLast(map, turned);
    for (; next != end; ++next) {
      for (int64_t bin = 0; bin < bins; ++bin) {
        FeatureMap own = map;
        if (sensitive) {
          own.data += bin * map.channel_stride;
          own.channel_stride *= bins;
          own.channels = channels;
        }
        KILN_RETURN_IF_ERROR(fill(own, roi(*next) + 1, bin / cols, bin % cols,
                                  {&lines[bin * channels]}));
      }
      Transpose(lines.data(), channels, bins, channels,
                &result.values<float>()[*next * channels * bins], bins);
    }
  }
  return result;
}

absl::StatusOr<Tensor> Align(const TensorView& input, const TensorView& rois,
                             const RoiOptions& options, bool sensitive) {
  const RegionGrid grid = {options.spatial_scale, options.aligned || sensitive,
                           options.sampling_ratio, kMostSamples + 1};
  return ForEachBin(
      input, rois, options, sensitive,
      [&](const FeatureMap& map, const float* box, int row, int col,
          ChannelLine out) -> absl::Status {
        const RegionBin down =
            grid.Bin(box[1], box[3], row, options.output_size[0]);
        const RegionBin across =
            grid.Bin(box[0], box[2], col, options.output_size[1]);
        KILN_REQUIRE(std::max(down.samples, across.samples) <= kMostSamples,
                     "a bin needs over ", kMostSamples,
                     " samples a side; check spatial_scale and sampling_ratio");
        AlignBin(map, down, across, /*largest=*/false, out);
        return absl::OkStatus();
      });
}

// The position-sensitive pool leaves out a box's last pixel, and the map's.
absl::StatusOr<Tensor> Pool(const TensorView& input, const TensorView& rois,
                            const RoiOptions& options, bool sensitive) {
  const int64_t last = sensitive ? 0 : 1;
  const auto span = [&](float low, float high, int index, int bins,
                        int64_t size) {
    const int64_t start = std::lround(low * options.spatial_scale);
    const float step =
        static_cast<float>(std::max<int64_t>(
            std::lround(high * options.spatial_scale) - start + last, 1)) /
        bins;
    const auto held = [&](float at) {
      return std::clamp<int64_t>(start + static_cast<int64_t>(at), 0,
                                 size - 1 + last);
    };
    return std::array{held(std::floor(index * step)),
                      held(std::ceil((index + 1) * step))};
  };
  return ForEachBin(
      input, rois, options, sensitive,
      [&](const FeatureMap& map, const float* box, int row, int col,
          ChannelLine out) {
        PoolBin(map,
                span(box[1], box[3], row, options.output_size[0], map.height),
                span(box[0], box[2], col, options.output_size[1], map.width),
                /*largest=*/!sensitive, out);
        return absl::OkStatus();
      });
}

}  // namespace

absl::StatusOr<Tensor> RoiAlign(const TensorView& input, const TensorView& rois,
                                const RoiOptions& options) {
  return Align(input, rois, options, /*sensitive=*/false);
}

absl::StatusOr<Tensor> RoiPool(const TensorView& input, const TensorView& rois,
                               const RoiOptions& options) {
  return Pool(input, rois, options, /*sensitive=*/false);
}

absl::StatusOr<Tensor> PsRoiAlign(const TensorView& input,
                                  const TensorView& rois,
                                  const RoiOptions& options) {
  return Align(input, rois, options, /*sensitive=*/true);
}

absl::StatusOr<Tensor> PsRoiPool(const TensorView& input,
                                 const TensorView& rois,
                                 const RoiOptions& options) {
  return Pool(input, rois, options, /*sensitive=*/true);
}

}  // namespace kiln::ops
