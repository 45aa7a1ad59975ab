#ifndef KILN_VISION_CORE_LOOPS_H_
#define KILN_VISION_CORE_LOOPS_H_

#include <array>
#include <cstdint>
#include <vector>

// The vectorized inner loops of vision's core. Each gives the same bytes at any
// vector width.
namespace kiln::loops {

// How a row of Y, U and V is laid out.
enum class YuvRow : uint8_t { kPairs, kPlanes, kPacked };

// In 1/2^20ths. Each output channel is luma * (Y - black) plus its weights of
// the first and second chroma, less 128.
struct YuvWeights {
  int32_t black = 0;
  int32_t luma = 0;
  std::array<std::array<int32_t, 2>, 3> chroma = {};
};

// Makes `count` pixels of three channels. Unused planes may be null.
void FromYuv(YuvRow layout, const std::array<const uint8_t*, 3>& planes,
             const YuvWeights& weights, int count, uint8_t* out);

// Sums three channels by weights in 1/65536ths. `out` may be `pixels`.
void WeighChannels(const uint8_t* pixels, const std::array<int32_t, 3>& weights,
                   int count, uint8_t* out);

// One channel of a tensor: (pixel / divisor - mean) / std.
struct Plane {
  float mean = 0;
  float std = 1;
};

struct Normalization {
  int picture_channels = 3;
  int channels = 3;
  // Whether red and blue change places.
  bool reversed = false;
  float divisor = 1;
  std::array<Plane, 3> planes;
  // Elements from one channel to the next. 1 interleaves them.
  int64_t channel_stride = 1;
};

void Normalize(const uint8_t* pixels, int count, const Normalization& how,
               float* out);

// Replaces `found` with the positions of the values over `threshold`.
void FindAbove(const float* values, int count, float threshold,
               std::vector<int>& found);

}  // namespace kiln::loops

#endif  // KILN_VISION_CORE_LOOPS_H_
