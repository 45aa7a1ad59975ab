#include "vision/transforms/loops.h"

#include <algorithm>
#include <cmath>

// clang-format off
#include "vision/core/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vision/transforms/loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace kiln::transforms::loops::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE int Clamp(int value) { return std::min(std::max(value, 0), 255); }

HWY_INLINE uint8_t Blend(int base, int level, float factor) {
  const float raised = base + factor * (level - base) + 0.5f;
  return Clamp(static_cast<int>(raised));
}

void BlendWithLevel(const uint8_t* in, int base, float factor, int64_t bytes,
                    uint8_t* HWY_RESTRICT out) {
  for (int64_t i = 0; i < bytes; ++i) out[i] = Blend(base, in[i], factor);
}

void BlendWithGray(const uint8_t* pixels, const uint8_t* gray, float factor,
                   int64_t count, uint8_t* HWY_RESTRICT out) {
  for (int64_t i = 0; i < count; ++i)
    out[3 * i] = out[3 * i + 1] = out[3 * i + 2] = gray[i];
  for (int64_t i = 0; i < 3 * count; ++i)
    out[i] = Blend(out[i], pixels[i], factor);
}

void BlendWithSmooth(const uint8_t* in, int64_t step, int64_t stride,
                     float factor, int64_t bytes, uint8_t* HWY_RESTRICT out) {
  for (int64_t i = 0; i < bytes; ++i) {
    uint16_t sum = 4 * in[i] + 6;
    for (int row = -1; row <= 1; ++row) {
      for (int col = -1; col <= 1; ++col)
        sum += in[i + row * stride + col * step];
    }
    out[i] = Blend(sum / 13, in[i], factor);
  }
}

void MaskAndInvert(const uint8_t* in, uint8_t mask, int threshold,
                   int64_t bytes, uint8_t* HWY_RESTRICT out) {
  const uint8_t from = Clamp(threshold);
  const uint8_t flip = threshold > 255 ? 0 : 255;
  for (int64_t i = 0; i < bytes; ++i)
    out[i] = (in[i] & mask) ^ (in[i] >= from ? flip : 0);
}

void SplitChannels(const uint8_t* pixels, int64_t count, int64_t plane_stride,
                   uint8_t* HWY_RESTRICT planes) {
  for (int64_t i = 0; i < count; ++i) {
    for (int c = 0; c < 3; ++c)
      planes[c * plane_stride + i] = pixels[3 * i + c];
  }
}

void MergeChannels(const uint8_t* planes, int64_t count, int64_t plane_stride,
                   uint8_t* HWY_RESTRICT pixels) {
  for (int64_t i = 0; i < count; ++i) {
    for (int c = 0; c < 3; ++c)
      pixels[3 * i + c] = planes[c * plane_stride + i];
  }
}

// Gives red, green and blue in its low three bytes.
HWY_INLINE int ShiftPixelHue(int shift, int red, int green, int blue) {
  const int value = std::max(red, std::max(green, blue));
  const int span = value - std::min(red, std::min(green, blue));
  // Counted from the largest channel, the next two round the colour circle.
  const int first = red == value ? 1 : 0;
  const int second = (green == value ? 1 : 0) & ~first;
  const int third = 1 - first - second;
  const int sector = 2 * second + 4 * third;
  const int next = first * green + second * blue + third * red;
  const int last = red + green + blue - value - next;
  const auto range = static_cast<float>(std::max(span, 1));
  const auto sixths =
      static_cast<float>(static_cast<double>(sector) + (value - last) / range -
                         (value - next) / range);
  const double turns = sixths / 6.0 + 1;
  const auto turn = static_cast<float>(turns - static_cast<int>(turns));
  const int hue = (static_cast<int>(turn * 255.0) + shift) & 255;
  const int saturation =
      static_cast<int>(span / static_cast<float>(std::max(value, 1)) * 255.0);

  // No product below falls on a half, so whole numbers give Pillow's rounding.
  const auto channel = [&](int sixth) HWY_ATTR {
    const int from = 6 * hue + 255 * sixth;
    const int round = from >= 1530 ? from - 1530 : from;
    const unsigned faded = Clamp(std::min(round, 1020 - round));
    return static_cast<int>((value * (65025 - saturation * faded) + 32512) /
                            65025);
  };
  return channel(5) | channel(3) << 8 | channel(1) << 16;
}

void ShiftHue(const uint8_t* pixels, bool bgr, int shift, int64_t count,
              uint8_t* out) {
  constexpr int kBlock = 256;
  std::array<uint8_t, 3 * kBlock> planes = {};
  for (int64_t first = 0; first < count; first += kBlock) {
    const int64_t size = std::min<int64_t>(kBlock, count - first);
    SplitChannels(pixels + 3 * first, size, kBlock, planes.data());
    const uint8_t* red = &planes[bgr ? 2 * kBlock : 0];
    const uint8_t* green = &planes[kBlock];
    const uint8_t* blue = &planes[bgr ? 0 : 2 * kBlock];
    std::array<int, kBlock> shifted;
    for (int i = 0; i < kBlock; ++i)
      shifted[i] = ShiftPixelHue(shift, red[i], green[i], blue[i]);
    for (int c = 0; c < 3; ++c) {
      for (int i = 0; i < kBlock; ++i)
        planes[c * kBlock + i] = shifted[i] >> 8 * (bgr ? 2 - c : c);
    }
    MergeChannels(planes.data(), size, kBlock, out + 3 * first);
  }
}

int64_t Sum(const uint8_t* in, int64_t bytes) {
  int64_t sum = 0;
  for (int64_t i = 0; i < bytes; ++i) sum += in[i];
  return sum;
}

void Bound(const uint8_t* in, int64_t bytes, uint8_t* HWY_RESTRICT lows,
           uint8_t* HWY_RESTRICT highs) {
  for (int64_t i = 0; i < bytes; ++i) {
    lows[i] = std::min(lows[i], in[i]);
    highs[i] = std::max(highs[i], in[i]);
  }
}

template <class Tag>
HWY_INLINE auto LookUpVector(Tag d, hn::Vec<Tag> levels,
                             const std::array<uint8_t, 256>& table) {
  const int lanes = hn::Lanes(d);
  const auto within =
      hn::IndicesFromVec(d, hn::And(levels, hn::Set(d, 2 * lanes - 1)));
  auto found = hn::Zero(d);
  for (int first = 0; first < 256; first += 2 * lanes) {
    found = hn::IfThenElse(
        hn::Ge(levels, hn::Set(d, first)),
        hn::TwoTablesLookupLanes(d, hn::LoadU(d, &table[first]),
                                 hn::LoadU(d, &table[first + lanes]), within),
        found);
  }
  return found;
}

void LookUp(const uint8_t* pixels, int channels,
            const std::array<uint8_t, 256>* tables, int64_t count,
            uint8_t* out) {
  const hn::ScalableTag<uint8_t> d;
  const int lanes = hn::Lanes(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    if (channels == 1) {
      hn::StoreU(LookUpVector(d, hn::LoadU(d, pixels + i), tables[0]), d,
                 out + i);
      continue;
    }
    std::array<hn::Vec<decltype(d)>, 3> in;
    hn::LoadInterleaved3(d, pixels + 3 * i, in[0], in[1], in[2]);
    hn::StoreInterleaved3(LookUpVector(d, in[0], tables[0]),
                          LookUpVector(d, in[1], tables[1]),
                          LookUpVector(d, in[2], tables[2]), d, out + 3 * i);
  }
  for (; i < count; ++i) {
    for (int c = 0; c < channels; ++c)
      out[i * channels + c] = tables[c][pixels[i * channels + c]];
  }
}

void ToBytes(const float* in, int64_t count, uint8_t* HWY_RESTRICT out) {
  for (int64_t i = 0; i < count; ++i)
    out[i] = static_cast<int>(std::min(std::max(0.0f, in[i] * 255), 255.0f));
}

void Standardize(const float* in, float mean, float std, int64_t count,
                 float* HWY_RESTRICT out) {
  for (int64_t i = 0; i < count; ++i) out[i] = (in[i] - mean) / std;
}

}  // namespace
}  // namespace kiln::transforms::loops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::transforms::loops {

HWY_EXPORT(BlendWithLevel);
void BlendWithLevel(const uint8_t* in, int base, float factor, int64_t bytes,
                    uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(BlendWithLevel)(in, base, factor, bytes, out);
}

HWY_EXPORT(BlendWithGray);
void BlendWithGray(const uint8_t* pixels, const uint8_t* gray, float factor,
                   int64_t count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(BlendWithGray)(pixels, gray, factor, count, out);
}

HWY_EXPORT(BlendWithSmooth);
void BlendWithSmooth(const uint8_t* in, int64_t step, int64_t stride,
                     float factor, int64_t bytes, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(BlendWithSmooth)(in, step, stride, factor, bytes, out);
}

HWY_EXPORT(MaskAndInvert);
void MaskAndInvert(const uint8_t* in, uint8_t mask, int threshold,
                   int64_t bytes, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(MaskAndInvert)(in, mask, threshold, bytes, out);
}

HWY_EXPORT(ShiftHue);
void ShiftHue(const uint8_t* pixels, bool bgr, int shift, int64_t count,
              uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(ShiftHue)(pixels, bgr, shift, count, out);
}

HWY_EXPORT(Sum);
int64_t Sum(const uint8_t* in, int64_t bytes) {
  return HWY_DYNAMIC_DISPATCH(Sum)(in, bytes);
}

HWY_EXPORT(Bound);
void Bound(const uint8_t* in, int64_t bytes, uint8_t* lows, uint8_t* highs) {
  HWY_DYNAMIC_DISPATCH(Bound)(in, bytes, lows, highs);
}

HWY_EXPORT(LookUp);
void LookUp(const uint8_t* pixels, int channels,
            const std::array<uint8_t, 256>* tables, int64_t count,
            uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(LookUp)(pixels, channels, tables, count, out);
}

HWY_EXPORT(SplitChannels);
void SplitChannels(const uint8_t* pixels, int64_t count, int64_t plane_stride,
                   uint8_t* planes) {
  HWY_DYNAMIC_DISPATCH(SplitChannels)(pixels, count, plane_stride, planes);
}

HWY_EXPORT(MergeChannels);
void MergeChannels(const uint8_t* planes, int64_t count, int64_t plane_stride,
                   uint8_t* pixels) {
  HWY_DYNAMIC_DISPATCH(MergeChannels)(planes, count, plane_stride, pixels);
}

HWY_EXPORT(ToBytes);
void ToBytes(const float* in, int64_t count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(ToBytes)(in, count, out);
}

HWY_EXPORT(Standardize);
void Standardize(const float* in, float mean, float std, int64_t count,
                 float* out) {
  HWY_DYNAMIC_DISPATCH(Standardize)(in, mean, std, count, out);
}

}  // namespace kiln::transforms::loops
#endif
