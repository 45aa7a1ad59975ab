#ifndef KILN_RUNTIME_ARITHMETIC_REGIONS_H_
#define KILN_RUNTIME_ARITHMETIC_REGIONS_H_

#include <array>
#include <cstdint>

// Reading feature maps between pixels and over regions, for every channel at
// once. Channels that lie side by side are fastest, and give the same bits.
namespace kiln {

struct FeatureMap {
  const float* data = nullptr;
  int64_t channels = 0, height = 0, width = 0;
  // In elements.
  int64_t channel_stride = 0, row_stride = 0, col_stride = 0;
};

// One number for each channel.
struct ChannelLine {
  float* data = nullptr;
  int64_t stride = 1;
};

// Bilinear, with zero all around the map.
void SampleMap(const FeatureMap& map, float row, float col, ChannelLine out);

// One bin of a region, on one axis.
struct RegionBin {
  float At(int i) const { return start + (i + 0.5f) * size / samples; }

  float start = 0, size = 0;
  int samples = 0;
};

struct RegionGrid {
  float scale = 1;
  bool half_pixel = false;
  // On each axis of a bin. Zero means one for each pixel.
  int samples = 0;
  int most_samples = 0;

  // Number `index` of `bins` between a region's two edges.
  RegionBin Bin(float low, float high, int64_t index, int64_t bins) const;
};

// RoiAlign: the mean of a bin's samples, or their largest weighted pixel.
void AlignBin(const FeatureMap& map, const RegionBin& down,
              const RegionBin& across, bool largest, ChannelLine out);

// The mean or the largest of the pixels in rows and columns [first, end). Zero
// if there are none.
void PoolBin(const FeatureMap& map, std::array<int64_t, 2> rows,
             std::array<int64_t, 2> cols, bool largest, ChannelLine out);

}  // namespace kiln

#endif  // KILN_RUNTIME_ARITHMETIC_REGIONS_H_
