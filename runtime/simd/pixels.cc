// Loops over the channels of single pixels.

#include <limits>

#include "runtime/simd/vector.h"

namespace kiln::simd::KILN_ISA {
namespace {

template <typename T>
HWY_FLATTEN void MaxPoolTyped(const PoolWindow& arguments, T lowest) {
  const PoolWindow window = arguments;
  const hn::Repartition<T, Floats> tag;
  const int64_t lanes = hn::Lanes(tag);
  for (int64_t c = 0; c < window.channels; c += lanes) {
    const int64_t left = window.channels - c;
    auto largest = hn::Set(tag, lowest);
    for (int r = 0; r < window.rows; ++r) {
      for (int i = 0; i < window.cols; ++i) {
        const T* pixel =
            reinterpret_cast<const T*>(window.first + r * window.row_stride +
                                       i * window.col_stride) +
            c;
        if constexpr (std::is_same_v<T, float>) {
          largest = Math::Max(
              left >= lanes ? Load(pixel) : hn::LoadN(tag, pixel, left),
              largest);
        } else {
          largest = hn::Max(hn::LoadU(tag, pixel), largest);
        }
      }
    }
    T* output = reinterpret_cast<T*>(window.output) + c;
    left >= lanes ? hn::StoreU(largest, tag, output)
                  : hn::StoreN(largest, tag, output, left);
  }
}

void MaxPool(const PoolWindow& window) {
  if (window.type == DType::kUint8)
    return MaxPoolTyped<uint8_t>(window, window.lowest);
  if (window.type == DType::kInt16)
    return MaxPoolTyped<int16_t>(window, window.lowest);
  MaxPoolTyped<float>(window, -std::numeric_limits<float>::infinity());
}

void Blend(const float* const* corners, float across, float down,
           int64_t channels, float* result) {
  for (int64_t c = 0; c < channels; c += kLanes) {
    const FloatVector top = Math::Lerp(Load(corners[0] + c),
                                       Load(corners[1] + c), Math::Set(across));
    const FloatVector bottom = Math::Lerp(
        Load(corners[2] + c), Load(corners[3] + c), Math::Set(across));
    Store(Math::Lerp(top, bottom, Math::Set(down)), result + c);
  }
}

void Shuffle(const Pick* picks, int count, const uint8_t* from,
             int64_t from_stride, int64_t pixels, uint8_t* to,
             int64_t to_stride) {
  const hn::FixedTag<uint8_t, 16> bytes;
  for (; pixels > 0; --pixels, from += from_stride, to += to_stride) {
    auto picked = hn::Zero(bytes);
    for (const Pick* pick = picks; pick < picks + count; ++pick) {
      picked = hn::Or(
          picked, hn::TableLookupBytesOr0(hn::LoadU(bytes, from + pick->from),
                                          hn::LoadU(bytes, pick->indices)));
      if (!pick->last) continue;
      hn::StoreU(picked, bytes, to + pick->to);
      picked = hn::Zero(bytes);
    }
  }
}

}  // namespace

void AddPixels(Kernels& kernels) {
  kernels.max_pool = MaxPool;
  kernels.blend = Blend;
  kernels.shuffle = Shuffle;
}

}  // namespace kiln::simd::KILN_ISA
