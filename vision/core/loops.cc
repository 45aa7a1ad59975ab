#include "vision/core/loops.h"

#include <algorithm>
#include <cstddef>

// clang-format off
#include "vision/core/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vision/core/loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace kiln::loops::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<uint8_t> kBytes;
constexpr hn::ScalableTag<int16_t> kWords;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::ScalableTag<float> kFloats;
constexpr int kMostBytes = hn::MaxLanes(kBytes);
using Words = hn::Vec<decltype(kWords)>;
using Colors = std::array<Words, 3>;

// Half a vector of pixels from `x` on. Each two share the two chroma that lie
// in the same 32 bits.
template <YuvRow kLayout>
HWY_INLINE Colors ConvertYuv(const std::array<const uint8_t*, 3>& planes, int x,
                             const YuvWeights& weights) {
  const hn::Rebind<uint8_t, decltype(kWords)> half;
  Words luma;
  Words chroma;
  if constexpr (kLayout == YuvRow::kPacked) {
    const auto both = hn::BitCast(kWords, hn::LoadU(kBytes, planes[0] + 2 * x));
    luma = hn::And(both, hn::Set(kWords, 0xff));
    chroma = hn::And(hn::ShiftRight<8>(both), hn::Set(kWords, 0xff));
  } else {
    luma = hn::PromoteTo(kWords, hn::LoadU(half, planes[0] + x));
  }
  if constexpr (kLayout == YuvRow::kPairs)
    chroma = hn::PromoteTo(kWords, hn::LoadU(half, planes[1] + x));
  if constexpr (kLayout == YuvRow::kPlanes) {
    const hn::Rebind<uint8_t, decltype(kInts)> quarter;
    chroma = hn::BitCast(
        kWords,
        hn::Or(hn::PromoteTo(kInts, hn::LoadU(quarter, planes[1] + x / 2)),
               hn::ShiftLeft<16>(hn::PromoteTo(
                   kInts, hn::LoadU(quarter, planes[2] + x / 2)))));
  }
  luma =
      hn::Max(hn::Sub(luma, hn::Set(kWords, weights.black)), hn::Zero(kWords));
  chroma = hn::Sub(chroma, hn::Set(kWords, 128));
  const auto scale = hn::Set(kInts, weights.luma);
  const auto half_level = hn::Set(kInts, 1 << 19);
  const auto even =
      hn::MulAdd(hn::PromoteEvenTo(kInts, luma), scale, half_level);
  const auto odd = hn::MulAdd(hn::PromoteOddTo(kInts, luma), scale, half_level);
  const auto first = hn::PromoteEvenTo(kInts, chroma);
  const auto second = hn::PromoteOddTo(kInts, chroma);
  Colors colors;
  HWY_UNROLL(3)
  for (int c = 0; c < 3; ++c) {
    const auto tint =
        hn::MulAdd(first, hn::Set(kInts, weights.chroma[c][0]),
                   hn::Mul(second, hn::Set(kInts, weights.chroma[c][1])));
    colors[c] = hn::OddEven(
        hn::BitCast(kWords, hn::ShiftRight<4>(hn::Add(odd, tint))),
        hn::BitCast(kWords, hn::ShiftRight<20>(hn::Add(even, tint))));
  }
  return colors;
}

template <YuvRow kLayout>
void FromYuvAs(const std::array<const uint8_t*, 3> planes,
               const YuvWeights weights, int count, uint8_t* out) {
  const int lanes = hn::Lanes(kBytes);
  int x = 0;
  for (; x + lanes <= count; x += lanes) {
    const Colors low = ConvertYuv<kLayout>(planes, x, weights);
    const Colors high = ConvertYuv<kLayout>(planes, x + lanes / 2, weights);
    hn::StoreInterleaved3(hn::OrderedDemote2To(kBytes, low[0], high[0]),
                          hn::OrderedDemote2To(kBytes, low[1], high[1]),
                          hn::OrderedDemote2To(kBytes, low[2], high[2]), kBytes,
                          out + 3 * x);
  }
  if (x == count) return;
  // The rest goes through whole vectors of spare memory.
  const int rest = count - x;
  const int pairs = (rest + 1) / 2;
  std::array<std::array<uint8_t, 3 * kMostBytes>, 4> spare = {};
  if (kLayout == YuvRow::kPacked) {
    std::copy_n(planes[0] + 2 * x, 4 * pairs, spare[0].data());
  } else {
    std::copy_n(planes[0] + x, rest, spare[0].data());
  }
  if (kLayout == YuvRow::kPairs)
    std::copy_n(planes[1] + x, 2 * pairs, spare[1].data());
  if (kLayout == YuvRow::kPlanes) {
    for (const int p : {1, 2})
      std::copy_n(planes[p] + x / 2, pairs, spare[p].data());
  }
  FromYuvAs<kLayout>({spare[0].data(), spare[1].data(), spare[2].data()},
                     weights, lanes, spare[3].data());
  std::copy_n(spare[3].data(), 3 * rest, out + 3 * x);
}

void FromYuv(YuvRow layout, const std::array<const uint8_t*, 3>& planes,
             const YuvWeights& weights, int count, uint8_t* out) {
  (layout == YuvRow::kPairs ? FromYuvAs<YuvRow::kPairs>
   : layout == YuvRow::kPlanes
       ? FromYuvAs<YuvRow::kPlanes>
       : FromYuvAs<YuvRow::kPacked>)(planes, weights, count, out);
}

void WeighChannels(const uint8_t* pixels, const std::array<int32_t, 3>& weights,
                   int count, uint8_t* out) {
  const auto [first, second, third] = weights;
  const int lanes = hn::Lanes(kBytes);
  int i = 0;
  for (; i + lanes <= count; i += lanes) {
    std::array<hn::Vec<decltype(kBytes)>, 3> in;
    hn::LoadInterleaved3(kBytes, pixels + 3 * i, in[0], in[1], in[2]);
    auto gray = hn::Zero(kInts);
    HWY_UNROLL(4)
    for (int shift = 0; shift < 32; shift += 8) {
      auto sum = hn::Set(kInts, 1 << 15);
      HWY_UNROLL(3)
      for (int c = 0; c < 3; ++c) {
        sum = hn::MulAdd(
            hn::And(hn::ShiftRightSame(hn::BitCast(kInts, in[c]), shift),
                    hn::Set(kInts, 0xff)),
            hn::Set(kInts, c == 0   ? first
                           : c == 1 ? second
                                    : third),
            sum);
      }
      gray = hn::Or(gray, hn::ShiftLeftSame(hn::ShiftRight<16>(sum), shift));
    }
    hn::StoreU(hn::BitCast(kBytes, gray), kBytes, out + i);
  }
  for (; i < count; ++i) {
    const uint8_t* in = pixels + 3 * i;
    out[i] = (in[0] * first + in[1] * second + in[2] * third + (1 << 15)) >> 16;
  }
}

// With one channel in the picture, or three.
template <int kChannels, class Tag>
HWY_INLINE int NormalizeVectors(Tag d, const uint8_t* pixels, int first,
                                int count, const Normalization how,
                                float* out) {
  const hn::Rebind<uint8_t, Tag> bytes;
  const int lanes = hn::Lanes(d);
  int64_t i = first;
  for (; i + lanes <= count; i += lanes) {
    std::array<hn::Vec<decltype(bytes)>, 3> in;
    if constexpr (kChannels == 3) {
      hn::LoadInterleaved3(bytes, pixels + 3 * i, in[0], in[1], in[2]);
      if (how.reversed) std::swap(in[0], in[2]);
    } else {
      in.fill(hn::LoadU(bytes, pixels + i));
    }
    std::array<hn::Vec<Tag>, 3> values;
    HWY_UNROLL(3)
    for (int c = 0; c < 3; ++c) {
      auto value =
          hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<Tag>(), in[c]));
      if (how.divisor != 1) value = hn::Div(value, hn::Set(d, how.divisor));
      values[c] = hn::Div(hn::Sub(value, hn::Set(d, how.planes[c].mean)),
                          hn::Set(d, how.planes[c].std));
    }
    if (kChannels == 1 && how.channels == 1) {
      hn::StoreU(values[0], d, out + i);
    } else if (how.channel_stride == 1) {
      hn::StoreInterleaved3(values[0], values[1], values[2], d, out + 3 * i);
    } else {
      HWY_UNROLL(3)
      for (int c = 0; c < 3; ++c)
        hn::StoreU(values[c], d, out + c * how.channel_stride + i);
    }
  }
  return i;
}

void Normalize(const uint8_t* pixels, int count, const Normalization& how,
               float* out) {
  const hn::CappedTag<float, 1> single;
  if (how.picture_channels == 3) {
    NormalizeVectors<3>(
        single, pixels,
        NormalizeVectors<3>(kFloats, pixels, 0, count, how, out), count, how,
        out);
  } else {
    NormalizeVectors<1>(
        single, pixels,
        NormalizeVectors<1>(kFloats, pixels, 0, count, how, out), count, how,
        out);
  }
}

void FindAbove(const float* values, int count, float threshold,
               std::vector<int>& found) {
  const hn::ScalableTag<float> d;
  const int lanes = hn::Lanes(d);
  found.clear();
  for (int i = 0; i < count; i += lanes) {
    if (i + lanes <= count && hn::AllFalse(d, hn::Gt(hn::LoadU(d, values + i),
                                                     hn::Set(d, threshold)))) {
      continue;
    }
    for (int k = i; k < std::min(count, i + lanes); ++k) {
      if (values[k] > threshold) found.push_back(k);
    }
  }
}

}  // namespace
}  // namespace kiln::loops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::loops {

HWY_EXPORT(FromYuv);
void FromYuv(YuvRow layout, const std::array<const uint8_t*, 3>& planes,
             const YuvWeights& weights, int count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(FromYuv)(layout, planes, weights, count, out);
}

HWY_EXPORT(WeighChannels);
void WeighChannels(const uint8_t* pixels, const std::array<int32_t, 3>& weights,
                   int count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(WeighChannels)(pixels, weights, count, out);
}

HWY_EXPORT(Normalize);
void Normalize(const uint8_t* pixels, int count, const Normalization& how,
               float* out) {
  HWY_DYNAMIC_DISPATCH(Normalize)(pixels, count, how, out);
}

HWY_EXPORT(FindAbove);
void FindAbove(const float* values, int count, float threshold,
               std::vector<int>& found) {
  HWY_DYNAMIC_DISPATCH(FindAbove)(values, count, threshold, found);
}

}  // namespace kiln::loops
#endif
