#include "vision/core/resize_loops.h"

#include <algorithm>
#include <array>

// clang-format off
#include "vision/core/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vision/core/resize_loops.cc"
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
constexpr hn::ScalableTag<uint32_t> kUnsigned;

Picks PlanPicks(const std::vector<int32_t>& offsets, int bytes,
                int64_t row_bytes) {
  const int lanes = hn::Lanes(kBytes);
  Picks picks = {row_bytes};
  const size_t expected = (row_bytes + offsets.size() * bytes) / lanes + 1;
  picks.shuffles.reserve(std::min(expected, offsets.size()));
  picks.lanes.reserve(picks.shuffles.capacity() * lanes);
  int filled = lanes;
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (filled + bytes > lanes ||
        std::min<int64_t>(offsets[i] + bytes, row_bytes) >
            picks.shuffles.back().from + lanes) {
      picks.shuffles.emplace_back(
          std::max<int64_t>(std::min<int64_t>(offsets[i], row_bytes - lanes),
                            0),
          i * bytes);
      picks.lanes.insert(picks.lanes.end(), lanes, 0);
      filled = 0;
    }
    uint8_t* next = &picks.lanes[picks.lanes.size() - lanes + filled];
    const int first = offsets[i] - picks.shuffles.back().from;
    for (int b = 0; b < bytes; ++b) next[b] = (first + b) & (lanes - 1);
    filled += bytes;
  }
  return picks;
}

void Pick(const uint8_t* row, const Picks& picks, uint8_t* out) {
  const int lanes = hn::Lanes(kBytes);
  std::array<uint8_t, kPadding> short_row = {};
  if (picks.row_bytes < lanes) {
    std::copy_n(row, picks.row_bytes, short_row.data());
    row = short_row.data();
  }
  const uint8_t* order = picks.lanes.data();
  for (const auto [from, to] : picks.shuffles) {
    hn::StoreU(hn::TableLookupLanes(hn::LoadU(kBytes, row + from),
                                    hn::SetTableIndices(kBytes, order)),
               kBytes, out + to);
    order += lanes;
  }
}

void BlendColumns(const uint32_t* pairs, const ColumnBlend& blend,
                  int16_t* out) {
  const int lanes = hn::Lanes(kInts);
  const int padded = blend.padded;
  const int channels = blend.channels;

  const int16_t* weights = blend.weights.data();
  for (int i = 0; i < padded; i += 2 * lanes) {
    std::array<hn::Vec<decltype(kUnsigned)>, 2> left;
    std::array<hn::Vec<decltype(kUnsigned)>, 2> right;
    HWY_UNROLL(2)
    for (int h = 0; h < 2; ++h) {
      hn::LoadInterleaved2(kUnsigned, pairs + 2 * (i + h * lanes), left[h],
                           right[h]);
      right[h] = hn::Or(hn::ShiftRightSame(left[h], 8 * channels),
                        hn::ShiftLeft<8>(right[h]));
    }
    for (int c = 0; c < channels; ++c) {
      std::array<hn::Vec<decltype(kInts)>, 2> sums;
      HWY_UNROLL(2)
      for (int h = 0; h < 2; ++h) {
        const auto pair =
            hn::OddEven(hn::BitCast(kWords, hn::ShiftLeft<16>(right[h])),
                        hn::BitCast(kWords, left[h]));
        sums[h] = hn::ShiftRight<4>(hn::WidenMulPairwiseAdd(
            kInts, hn::And(pair, hn::Set(kWords, 0xff)),
            hn::LoadU(kWords, weights + 2 * (i + h * lanes))));
        left[h] = hn::ShiftRight<8>(left[h]);
        right[h] = hn::ShiftRight<8>(right[h]);
      }
      hn::StoreU(hn::OrderedDemote2To(kWords, sums[0], sums[1]), kWords,
                 out + c * padded + i);
    }
  }
}

HWY_INLINE auto BlendWords(const int16_t* upper, const int16_t* lower,
                           int16_t upper_weight, int16_t lower_weight) {
  const auto sum = hn::Add(
      hn::MulHigh(hn::LoadU(kWords, upper), hn::Set(kWords, upper_weight)),
      hn::MulHigh(hn::LoadU(kWords, lower), hn::Set(kWords, lower_weight)));
  return hn::ShiftRight<2>(hn::Add(sum, hn::Set(kWords, 2)));
}

void BlendRows(const int16_t* upper, const int16_t* lower, int16_t upper_weight,
               int16_t lower_weight, const ColumnBlend& blend, uint8_t* out) {
  const int lanes = hn::Lanes(kBytes);
  const int padded = blend.padded;
  const bool gray = blend.channels == 1;
  const auto bytes = [&](int at) HWY_ATTR {
    return hn::OrderedDemote2To(
        kBytes, BlendWords(upper + at, lower + at, upper_weight, lower_weight),
        BlendWords(upper + at + lanes / 2, lower + at + lanes / 2, upper_weight,
                   lower_weight));
  };
  for (int i = 0; i < padded; i += lanes) {
    if (gray) {
      hn::StoreU(bytes(i), kBytes, out + i);
    } else {
      hn::StoreInterleaved3(bytes(i), bytes(padded + i), bytes(2 * padded + i),
                            kBytes, out + 3 * i);
    }
  }
}

HWY_INLINE void WeighLine(const uint8_t* in, int64_t stride, const Taps taps,
                          int64_t bytes, uint8_t* out) {
  constexpr int32_t kHalf = 1 << (kTapBits - 1);
  const hn::Rebind<uint8_t, decltype(kInts)> quarter;
  const int64_t lanes = hn::Lanes(kBytes);
  if (bytes < lanes) {
    for (int64_t i = 0; i < bytes; ++i) {
      int32_t sum = kHalf;
      for (int t = 0; t < taps.count; ++t)
        sum += in[t * stride + i] * taps.weights[t];
      out[i] = std::clamp(sum >> kTapBits, 0, 255);
    }
    return;
  }
  for (int64_t next = 0; next < bytes; next += lanes) {
    const int64_t i = std::min(next, bytes - lanes);
    std::array<hn::Vec<decltype(kInts)>, 4> sums;
    sums.fill(hn::Set(kInts, kHalf));
    const uint8_t* line = in + i;
    for (int t = 0; t < taps.count; ++t, line += stride) {
      const auto weight = hn::Set(kInts, taps.weights[t]);
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) {
        sums[k] = hn::MulAdd(
            hn::PromoteTo(kInts, hn::LoadU(quarter, line + k * lanes / 4)),
            weight, sums[k]);
      }
    }
    const auto low =
        hn::OrderedDemote2To(kWords, hn::ShiftRight<kTapBits>(sums[0]),
                             hn::ShiftRight<kTapBits>(sums[1]));
    const auto high =
        hn::OrderedDemote2To(kWords, hn::ShiftRight<kTapBits>(sums[2]),
                             hn::ShiftRight<kTapBits>(sums[3]));
    hn::StoreU(hn::OrderedDemote2To(kBytes, low, high), kBytes, out + i);
  }
}

void WeighLines(const uint8_t* in, int64_t in_stride, int first,
                const Taps* taps, int lines, int64_t bytes, uint8_t* out,
                int64_t out_stride) {
  for (int n = 0; n < lines; ++n) {
    WeighLine(in + (taps[n].first - first) * in_stride, in_stride, taps[n],
              bytes, out + n * out_stride);
  }
}

// Sixteen columns of as many rows as a vector has bytes. Four rounds of
// shuffling transpose each 16x16 block.
template <class Tag>
HWY_INLINE void TransposeBlock(Tag d, const uint8_t* in, int64_t in_stride,
                               uint8_t* out, int64_t out_stride) {
  const hn::Full128<uint8_t> block;
  std::array<hn::Vec<Tag>, 16> rows;
  HWY_UNROLL(16)
  for (int r = 0; r < 16; ++r) {
    if constexpr (hn::MaxLanes(Tag()) == 32) {
      rows[r] = hn::Combine(d, hn::LoadU(block, in + (r + 16) * in_stride),
                            hn::LoadU(block, in + r * in_stride));
    } else {
      rows[r] = hn::LoadU(d, in + r * in_stride);
    }
  }
  HWY_UNROLL(4)
  for (int round = 0; round < 4; ++round) {
    std::array<hn::Vec<Tag>, 16> next;
    HWY_UNROLL(8)
    for (int r = 0; r < 8; ++r) {
      next[2 * r] = hn::InterleaveLower(d, rows[r], rows[r + 8]);
      next[2 * r + 1] = hn::InterleaveUpper(d, rows[r], rows[r + 8]);
    }
    HWY_UNROLL(16)
    for (int r = 0; r < 16; ++r) rows[r] = next[r];
  }
  HWY_UNROLL(16)
  for (int r = 0; r < 16; ++r) hn::StoreU(rows[r], d, out + r * out_stride);
}

void Transpose(const uint8_t* in, int64_t in_stride, int64_t rows, int64_t cols,
               uint8_t* out, int64_t out_stride) {
  const hn::CappedTag<uint8_t, 32> d;
  const int64_t lanes = hn::Lanes(d);
  if (rows < lanes || cols < 16) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < cols; ++c)
        out[c * out_stride + r] = in[r * in_stride + c];
    }
    return;
  }
  // The last blocks overlap their neighbours.
  for (int64_t next_row = 0; next_row < rows; next_row += lanes) {
    const int64_t r = std::min(next_row, rows - lanes);
    for (int64_t next_col = 0; next_col < cols; next_col += 16) {
      const int64_t c = std::min(next_col, cols - 16);
      TransposeBlock(d, in + r * in_stride + c, in_stride,
                     out + c * out_stride + r, out_stride);
    }
  }
}

}  // namespace
}  // namespace kiln::loops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::loops {

HWY_EXPORT(PlanPicks);
Picks PlanPicks(const std::vector<int32_t>& offsets, int bytes,
                int64_t row_bytes) {
  return HWY_DYNAMIC_DISPATCH(PlanPicks)(offsets, bytes, row_bytes);
}

HWY_EXPORT(Pick);
void Pick(const uint8_t* row, const Picks& picks, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(Pick)(row, picks, out);
}

HWY_EXPORT(BlendColumns);
void BlendColumns(const uint32_t* pairs, const ColumnBlend& blend,
                  int16_t* out) {
  HWY_DYNAMIC_DISPATCH(BlendColumns)(pairs, blend, out);
}

HWY_EXPORT(BlendRows);
void BlendRows(const int16_t* upper, const int16_t* lower, int16_t upper_weight,
               int16_t lower_weight, const ColumnBlend& blend, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(BlendRows)(upper, lower, upper_weight, lower_weight,
                                  blend, out);
}

HWY_EXPORT(WeighLines);
void WeighLines(const uint8_t* in, int64_t in_stride, int first,
                const Taps* taps, int lines, int64_t bytes, uint8_t* out,
                int64_t out_stride) {
  HWY_DYNAMIC_DISPATCH(WeighLines)(in, in_stride, first, taps, lines, bytes,
                                   out, out_stride);
}

HWY_EXPORT(Transpose);
void Transpose(const uint8_t* in, int64_t in_stride, int64_t rows, int64_t cols,
               uint8_t* out, int64_t out_stride) {
  HWY_DYNAMIC_DISPATCH(Transpose)(in, in_stride, rows, cols, out, out_stride);
}

}  // namespace kiln::loops
#endif
