#include "runtime/kernels/patches.h"

#include <algorithm>
#include <cstring>

#include "runtime/kernels/window.h"

namespace kiln {

Patches::Patches(const Site& site)
    : kernels_(site.kernels),
      conv_(site.node.op.conv()),
      input_(site, site.node.inputs[kConvData]),
      output_(site, site.node.output),
      is_pointwise_(IsPointwise(conv_)),
      tap_bytes_(group_channels() * input_.element_bytes),
      padding_(input_.type, {input_.channels + simd::kSlack}) {
  const format::Window& cols = conv_.cols();
  const int taps_per_piece =
      cols.dilation() == 1 && input_.pixel_bytes == tap_bytes_ ? cols.size()
                                                               : 1;
  piece_bytes_ = taps_per_piece * tap_bytes_;
  for (int64_t i = 0; i < conv_.rows().size(); ++i) {
    for (int64_t j = 0; j < cols.size(); j += taps_per_piece) {
      pieces_.push_back(
          input_.Index(0, i * conv_.rows().dilation(), j * cols.dilation()) *
          input_.pixel_bytes);
    }
  }
  first_whole_ = CeilDiv(cols.pad_before(), cols.stride());
  end_whole_ = CeilDiv(input_.width + cols.pad_before() - Extent(cols) + 1,
                       cols.stride());
  const Value& value = site.input(kConvData);
  for (int64_t c = 0; c < input_.channels && value.quantized(); ++c)
    padding_.Set(c, value.quantization.ZeroAt(c));
}

int64_t Patches::row_bytes() const {
  const int64_t bytes = piece_bytes_ * pieces_.size();
  const auto excess = [](int64_t piece) {
    return RoundUp(piece, simd::CopyBlock(piece)) - piece;
  };
  return RoundUp(bytes + std::max(excess(piece_bytes_), excess(tap_bytes_)),
                 simd::CopyBlock(piece_bytes_));
}

// What a copy writes past its bytes, the next one overwrites.
void Patches::Copy(const std::byte* from, int64_t from_stride, int64_t rows,
                   int64_t bytes, std::byte* to, int64_t to_stride) const {
  if (input_.type != DType::kFloat32)
    return kernels_.copy_rows(from, from_stride, rows, bytes, to, to_stride);
  // Floats may be the caller's memory, which has no slack to read.
  for (int64_t row = 0; row < rows; ++row)
    std::memcpy(to + row * to_stride, from + row * from_stride, bytes);
}

void Patches::Gather(const Frame& frame, int64_t pixel, int pixels,
                     int64_t group, std::byte* to, int64_t stride) const {
  const format::Window& down = conv_.rows();
  const format::Window& across = conv_.cols();
  const std::byte* const data =
      input_.Address(frame, 0, group * group_channels());
  const std::byte* const padding = padding_.data() + group * tap_bytes_;
  const int64_t step = across.stride() * input_.pixel_bytes;
  int64_t x = pixel % output_.width;
  for (int64_t line = pixel / output_.width; pixels > 0; ++line, x = 0) {
    const int64_t y = line % output_.height;
    const Taps rows(down, y, input_.height);
    const int64_t origin =
        input_.Index(line / output_.height, TapPosition(down, y, 0),
                     TapPosition(across, 0, 0)) *
        input_.pixel_bytes;
    const int64_t end = std::min(output_.width, x + pixels);
    pixels -= end - x;
    for (int64_t count = 0; x < end; x += count, to += count * stride) {
      const bool whole = x >= first_whole_ && x < end_whole_;
      count = whole ? std::min(end, end_whole_) - x : 1;
      if (whole && rows.end - rows.first == down.size()) {
        for (size_t i = 0; i < pieces_.size(); ++i) {
          Copy(data + (origin + x * step + pieces_[i]), step, count,
               piece_bytes_, to + i * piece_bytes_, stride);
        }
        continue;
      }
      const Taps cols(across, x, input_.width);
      std::byte* next = to;
      for (int64_t i = 0; i < down.size(); ++i) {
        for (int64_t j = 0; j < across.size(); ++j, next += tap_bytes_) {
          const int64_t offset =
              origin + x * step +
              input_.Index(0, i * down.dilation(), j * across.dilation()) *
                  input_.pixel_bytes;
          const bool inside = rows.Contains(i) && cols.Contains(j);
          Copy(inside ? data + offset : padding, inside ? step : 0, count,
               tap_bytes_, next, stride);
        }
      }
    }
  }
}

}  // namespace kiln
