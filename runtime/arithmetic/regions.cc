#include "runtime/arithmetic/regions.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "runtime/arithmetic/functions.h"

namespace kiln {
namespace {

// How many channels are summed at a time.
constexpr int64_t kBlock = 256;

// The two pixels around a position on one axis. One outside has no weight.
struct Neighbours {
  Neighbours(float position, int64_t size, int64_t stride) {
    const float held = Scalar::Min(Scalar::Max(position, -1), size);
    const float below = std::floor(held);
    for (const int side : {0, 1}) {
      const int64_t index = static_cast<int64_t>(below) + side;
      if (index < 0 || index >= size) continue;
      offsets[side] = index * stride;
      weights[side] = side == 0 ? 1 - (held - below) : held - below;
    }
  }

  std::array<int64_t, 2> offsets = {};
  std::array<float, 2> weights = {};
};

// Folds the four weighted pixels of a bilinear sample into each channel's
// total.
template <typename Fold>
void FoldCorners(const FeatureMap& map, const Neighbours& rows,
                 const Neighbours& cols, float* __restrict totals, Fold fold) {
  std::array<const float*, 4> pixels;
  std::array<float, 4> weights;
  for (int k = 0; k < 4; ++k) {
    pixels[k] = map.data + rows.offsets[k / 2] + cols.offsets[k % 2];
    weights[k] = rows.weights[k / 2] * cols.weights[k % 2];
  }
  const auto run = [&, channels = map.channels](auto stride) {
    for (int64_t c = 0; c < channels; ++c) {
      float total = totals[c];
      for (int k = 0; k < 4; ++k)
        total = fold(weights[k] * pixels[k][c * stride], total);
      totals[c] = total;
    }
  };
  if (map.channel_stride == 1) return run(std::integral_constant<int64_t, 1>());
  run(map.channel_stride);
}

// Lets `fold` add to totals that begin at `start`, a block of channels at a
// time, and writes them over `count`.
template <typename Fold>
void Reduce(const FeatureMap& map, float start, int64_t count, ChannelLine out,
            Fold fold) {
  std::array<float, kBlock> totals;
  for (int64_t first = 0; first < map.channels; first += kBlock) {
    FeatureMap block = map;
    block.data += first * map.channel_stride;
    block.channels = std::min(kBlock, map.channels - first);
    std::fill_n(totals.begin(), block.channels, start);
    fold(block, totals.data());
    for (int64_t c = 0; c < block.channels; ++c)
      totals[c] = Scalar::Canonical(totals[c] / count);
    for (int64_t c = 0; c < block.channels; ++c)
      out.data[(first + c) * out.stride] = totals[c];
  }
}

}  // namespace

void SampleMap(const FeatureMap& map, float row, float col, ChannelLine out) {
  const Neighbours rows(row, map.height, map.row_stride);
  const Neighbours cols(col, map.width, map.col_stride);
  Reduce(map, 0, 1, out, [&](const FeatureMap& block, float* totals) {
    FoldCorners(block, rows, cols, totals, std::plus());
  });
}

RegionBin RegionGrid::Bin(float low, float high, int64_t index,
                          int64_t bins) const {
  const auto edge = [&](float x) {
    return x * scale - (half_pixel ? 0.5f : 0);
  };
  const float extent = edge(high) - edge(low);
  const float size = (half_pixel ? extent : Scalar::Max(extent, 1)) / bins;
  return {edge(low) + index * size, size,
          static_cast<int>(Scalar::Min(
              Scalar::Max(samples > 0 ? samples : std::ceil(size), 0),
              most_samples))};
}

void AlignBin(const FeatureMap& map, const RegionBin& down,
              const RegionBin& across, bool largest, ChannelLine out) {
  // Within a pixel of the picture, a sample moves to its edge.
  const auto around = [](float position, int64_t size, int64_t stride) {
    const bool near = position >= -1 && position <= size;
    return Neighbours(near ? Scalar::Clamp(position, 0, size - 1) : -1, size,
                      stride);
  };
  const int count = down.samples * across.samples;
  Reduce(
      map, largest && count > 0 ? -std::numeric_limits<float>::infinity() : 0,
      largest ? 1 : std::max(count, 1), out,
      [&](const FeatureMap& block, float* totals) {
        for (int i = 0; i < down.samples; ++i) {
          const Neighbours rows =
              around(down.At(i), map.height, map.row_stride);
          for (int j = 0; j < across.samples; ++j) {
            const Neighbours cols =
                around(across.At(j), map.width, map.col_stride);
            if (largest) {
              FoldCorners(block, rows, cols, totals,
                          [](float x, float y) { return Scalar::Max(x, y); });
            } else {
              FoldCorners(block, rows, cols, totals, std::plus());
            }
          }
        }
      });
}

void PoolBin(const FeatureMap& map, std::array<int64_t, 2> rows,
             std::array<int64_t, 2> cols, bool largest, ChannelLine out) {
  const int64_t count = std::max<int64_t>(rows[1] - rows[0], 0) *
                        std::max<int64_t>(cols[1] - cols[0], 0);
  Reduce(map, largest && count > 0 ? std::numeric_limits<float>::lowest() : 0,
         largest ? 1 : std::max<int64_t>(count, 1), out,
         [&](const FeatureMap& block, float* __restrict totals) {
           for (int64_t y = rows[0]; y < rows[1]; ++y) {
             for (int64_t x = cols[0]; x < cols[1]; ++x) {
               const float* pixel =
                   block.data + y * block.row_stride + x * block.col_stride;
               for (int64_t c = 0; c < block.channels; ++c) {
                 const float value = pixel[c * block.channel_stride];
                 totals[c] = largest ? Scalar::Max(value, totals[c])
                                     : totals[c] + value;
               }
             }
           }
         });
}

}  // namespace kiln
