#include "vision/transforms/warp_loops.h"

#include <algorithm>
#include <cmath>

// clang-format off
#include "vision/core/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vision/transforms/warp_loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace kiln::transforms::loops::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kBlock = 256;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::ScalableTag<float> kFloats;
using Ints = hn::Vec<decltype(kInts)>;
using Floats = hn::Vec<decltype(kFloats)>;

// On one axis, for a block of pixels: the source's pixel under each one's
// centre, and how far into it that lies.
struct Positions {
  std::array<int32_t, kBlock> pixels;
  std::array<float, kBlock> fractions;
};

HWY_INLINE uint32_t Fix(double value) {
  return static_cast<int64_t>(std::floor(value * 65536 + 0.5));
}

void Locate(const Warp& warp, int axis, int first, int y, int count,
            Positions& out) {
  const double across = warp.m[3 * axis];
  const double down = warp.m[3 * axis + 1];
  const double offset = warp.m[3 * axis + 2];
  if (warp.fixed) {
    const uint32_t step = Fix(across);
    const uint32_t start =
        Fix(offset + across * 0.5 + down * 0.5) + y * Fix(down) + first * step;
    for (int i = 0; i < count; ++i)
      out.pixels[i] = static_cast<int32_t>(start + i * step) >> 16;
    return;
  }
  const double lean = warp.m[6];
  const double tilt = warp.m[7];
  const bool flat = lean == 0 && tilt == 0;
  for (int i = 0; i < count; ++i) {
    const double x = first + i + 0.5;
    double at = across * x + down * (y + 0.5) + offset;
    if (!flat) at /= lean * x + tilt * (y + 0.5) + 1;
    at = std::min(at >= 0 ? at : -1, 1e9);
    out.pixels[i] = static_cast<int32_t>(at);
    out.fractions[i] = static_cast<float>(at - out.pixels[i]);
  }
}

// Four bytes at each offset. The last pixel has no fourth, so that is read from
// before it.
HWY_INLINE Ints Fetch(const Warp& warp, Ints offsets) {
  const int bytes =
      (warp.height - 1) * warp.stride + warp.width * warp.channels;
  const Ints safe = hn::Min(offsets, hn::Set(kInts, std::max(bytes - 4, 0)));
  return hn::Shr(hn::GatherOffset(
                     kInts, reinterpret_cast<const int32_t*>(warp.data), safe),
                 hn::ShiftLeft<3>(hn::Sub(offsets, safe)));
}

// The offsets of the pixels around positions on one axis, held inside the
// picture, and their weights.
template <int kTaps>
struct Taps {
  HWY_INLINE Taps(const Positions& positions, int i, int size, int stride) {
    Ints first = hn::LoadU(kInts, &positions.pixels[i]);
    inside = hn::And(hn::Ge(first, hn::Zero(kInts)),
                     hn::Lt(first, hn::Set(kInts, size)));
    if constexpr (kTaps > 1) {
      const Floats half = hn::Set(kFloats, 0.5f);
      const Floats fraction = hn::LoadU(kFloats, &positions.fractions[i]);
      const auto early = hn::Lt(fraction, half);
      first = hn::Add(hn::Sub(first, hn::Set(kInts, kTaps / 2 - 1)),
                      hn::VecFromMask(kInts, hn::RebindMask(kInts, early)));
      const Floats t = hn::IfThenElse(early, hn::Add(fraction, half),
                                      hn::Sub(fraction, half));
      const Floats u = hn::Sub(hn::Set(kFloats, 1), t);
      if constexpr (kTaps == 2) weights = {u, t};
      // Pillow's cubic is the one whose slope is -1 at a distance of one pixel.
      const Floats near = hn::Mul(hn::Mul(t, u), u);
      const Floats far = hn::Mul(hn::Mul(t, u), t);
      if constexpr (kTaps == 4) {
        weights = {hn::Neg(near), hn::Add(u, near), hn::Add(t, far),
                   hn::Neg(far)};
      }
    }
    for (int k = 0; k < kTaps; ++k) {
      offsets[k] = hn::Mul(hn::Clamp(hn::Add(first, hn::Set(kInts, k)),
                                     hn::Zero(kInts), hn::Set(kInts, size - 1)),
                           hn::Set(kInts, stride));
    }
  }

  hn::Mask<decltype(kInts)> inside;
  std::array<Ints, kTaps> offsets;
  std::array<Floats, kTaps> weights;
};

template <int kTaps>
HWY_INLINE Ints Mix(const Warp& warp, const Taps<kTaps>& cols,
                    const Taps<kTaps>& rows) {
  if constexpr (kTaps == 1)
    return Fetch(warp, hn::Add(rows.offsets[0], cols.offsets[0]));
  std::array<Floats, 3> sums;
  sums.fill(hn::Zero(kFloats));
  for (int r = 0; r < kTaps; ++r) {
    for (int k = 0; k < kTaps; ++k) {
      const Ints pixels =
          Fetch(warp, hn::Add(rows.offsets[r], cols.offsets[k]));
      const Floats weight = hn::Mul(rows.weights[r], cols.weights[k]);
      for (int c = 0; c < 3; ++c) {
        const Ints levels =
            hn::And(hn::ShiftRightSame(pixels, 8 * c), hn::Set(kInts, 255));
        sums[c] =
            hn::Add(sums[c], hn::Mul(hn::ConvertTo(kFloats, levels), weight));
      }
    }
  }
  Ints mixed = hn::Zero(kInts);
  for (int c = 0; c < 3; ++c) {
    mixed = hn::Or(mixed, hn::ShiftLeftSame(
                              hn::Clamp(hn::NearestInt(sums[c]),
                                        hn::Zero(kInts), hn::Set(kInts, 255)),
                              8 * c));
  }
  return mixed;
}

template <int kTaps>
void WarpRowWith(const Warp warp, int y, int count, uint8_t* out) {
  const hn::ScalableTag<uint8_t> bytes;
  const int lanes = hn::Lanes(kInts);
  Positions across;
  Positions down;
  std::array<int32_t, kBlock> words;
  std::array<uint8_t, 3 * kBlock> pixels;
  for (int first = 0; first < count; first += kBlock) {
    const int size = std::min(kBlock, count - first);
    const int padded = hwy::RoundUpTo(size, 4 * lanes);
    Locate(warp, 0, first, y, padded, across);
    Locate(warp, 1, first, y, padded, down);
    for (int i = 0; i < padded; i += lanes) {
      const Taps<kTaps> cols(across, i, warp.width, warp.channels);
      const Taps<kTaps> rows(down, i, warp.height, warp.stride);
      const auto inside = hn::And(cols.inside, rows.inside);
      const Ints fill = hn::Set(kInts, warp.fill);
      const bool needless = i >= size || hn::AllFalse(kInts, inside);
      hn::StoreU(
          needless ? fill : hn::IfThenElse(inside, Mix(warp, cols, rows), fill),
          kInts, &words[i]);
    }
    for (int i = 0; i < padded; i += 4 * lanes) {
      std::array<hn::Vec<decltype(bytes)>, 4> planes;
      hn::LoadInterleaved4(bytes, reinterpret_cast<const uint8_t*>(&words[i]),
                           planes[0], planes[1], planes[2], planes[3]);
      if (warp.channels == 1) {
        hn::StoreU(planes[0], bytes, &pixels[i]);
      } else {
        hn::StoreInterleaved3(planes[0], planes[1], planes[2], bytes,
                              &pixels[3 * i]);
      }
    }
    std::copy_n(pixels.data(), size * warp.channels,
                out + first * warp.channels);
  }
}

void WarpRow(const Warp& warp, int y, int count, uint8_t* out) {
  (warp.taps == 1   ? WarpRowWith<1>
   : warp.taps == 2 ? WarpRowWith<2>
                    : WarpRowWith<4>)(warp, y, count, out);
}

}  // namespace
}  // namespace kiln::transforms::loops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::transforms::loops {

HWY_EXPORT(WarpRow);
void WarpRow(const Warp& warp, int y, int count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(WarpRow)(warp, y, count, out);
}

}  // namespace kiln::transforms::loops
#endif
