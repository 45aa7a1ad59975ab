#ifndef KILN_RUNTIME_KERNELS_PATCHES_H_
#define KILN_RUNTIME_KERNELS_PATCHES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/kernels/step.h"

namespace kiln {

// Lays out what each output pixel of a convolution reads as one row, in the
// weights' order, with padding as the zero point.
class Patches {
 public:
  explicit Patches(const Site& site);

  const Picture& input() const { return input_; }
  // Whether the input's pixels are those rows already.
  bool is_pointwise() const { return is_pointwise_; }
  int64_t group_channels() const { return input_.channels / conv_.groups(); }

  // The least distance between rows that Gather can write.
  int64_t row_bytes() const;

  void Gather(const Frame& frame, int64_t pixel, int pixels, int64_t group,
              std::byte* to, int64_t stride) const;

 private:
  void Copy(const std::byte* from, int64_t from_stride, int64_t rows,
            int64_t bytes, std::byte* to, int64_t to_stride) const;

  const simd::Kernels& kernels_;
  format::Conv conv_;
  Picture input_;
  Picture output_;
  bool is_pointwise_;
  int64_t tap_bytes_;
  // A window with no padding is these pieces, at offsets from its first pixel.
  std::vector<int64_t> pieces_;
  int64_t piece_bytes_;
  // The output columns whose windows have no padding.
  int64_t first_whole_, end_whole_;
  Tensor padding_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_KERNELS_PATCHES_H_
