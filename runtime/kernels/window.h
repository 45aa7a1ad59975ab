#ifndef KILN_RUNTIME_KERNELS_WINDOW_H_
#define KILN_RUNTIME_KERNELS_WINDOW_H_

#include <algorithm>
#include <cstdint>

#include "runtime/format/shapes.h"
#include "runtime/kernels/step.h"

namespace kiln {

// The taps [first, end) of a window that fall inside an axis of `size`.
struct Taps {
  Taps(const format::Window& window, int64_t output, int64_t size)
      : first(0), end(window.size()) {
    const int64_t start = TapPosition(window, output, 0);
    if (start < 0) first = std::min(end, CeilDiv(-start, window.dilation()));
    if (start + Extent(window) > size)
      end = std::max(first, CeilDiv(size - start, window.dilation()));
  }

  bool Contains(int64_t tap) const { return tap >= first && tap < end; }

  int64_t first, end;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_KERNELS_WINDOW_H_
