#ifndef KILN_VISION_CORE_RESIZE_LOOPS_H_
#define KILN_VISION_CORE_RESIZE_LOOPS_H_

#include <cstdint>
#include <vector>

// The vectorized inner loops of resizing. Each gives the same bytes at any
// vector width.
namespace kiln::loops {

// Arrays that these loops write are padded by this, or to a multiple of it.
inline constexpr int kPadding = 64;

// Bytes to pick out of rows, as shuffles of one vector each.
struct Picks {
  struct Shuffle {
    int32_t from = 0;
    int32_t to = 0;
  };

  int64_t row_bytes = 0;
  std::vector<Shuffle> shuffles;
  // A vector for each shuffle.
  std::vector<uint8_t> lanes;
};

// Plans to pick `bytes` in a row at each of `offsets`, which do not fall. Those
// past the row's end are arbitrary.
Picks PlanPicks(const std::vector<int32_t>& offsets, int bytes,
                int64_t row_bytes);
void Pick(const uint8_t* row, const Picks& picks, uint8_t* out);

// Mixes two pixels, which start each eight bytes of `pairs`, by weights[2i] and
// weights[2i + 1], in 1/2048ths. It gives a plane of `padded` values in
// 1/128ths of a level for each channel.
struct ColumnBlend {
  int channels = 0;
  int padded = 0;
  std::vector<int16_t> weights;
};
void BlendColumns(const uint32_t* pairs, const ColumnBlend& blend,
                  int16_t* out);

// Mixes two results of BlendColumns into pixels.
void BlendRows(const int16_t* upper, const int16_t* lower, int16_t upper_weight,
               int16_t lower_weight, const ColumnBlend& blend, uint8_t* out);

inline constexpr int kTapBits = 22;

// The inputs of one output, on one axis.
struct Taps {
  int first = 0;
  int count = 0;
  // In 1/2^kTapBits.
  const int32_t* weights = nullptr;
};

// Makes a line of `bytes` for each of `taps`, from lines of which `in` is
// number `first`.
void WeighLines(const uint8_t* in, int64_t in_stride, int first,
                const Taps* taps, int lines, int64_t bytes, uint8_t* out,
                int64_t out_stride);

void Transpose(const uint8_t* in, int64_t in_stride, int64_t rows, int64_t cols,
               uint8_t* out, int64_t out_stride);

}  // namespace kiln::loops

#endif  // KILN_VISION_CORE_RESIZE_LOOPS_H_
