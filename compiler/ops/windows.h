#ifndef KILN_COMPILER_OPS_WINDOWS_H_
#define KILN_COMPILER_OPS_WINDOWS_H_

#include <array>

#include "absl/status/statusor.h"
#include "compiler/ops/call.h"

namespace kiln {

// The rows' and columns' windows of a convolution or pooling over input 0, from
// its strides, dilations, pads and auto_pad.
absl::StatusOr<std::array<format::Window, 2>> ReadWindows(const Call& call,
                                                          const Shape& kernel);

// The sum of each window of each channel of input 0, as a depthwise
// convolution.
Builder::Result SumWindows(const Call& call,
                           const std::array<format::Window, 2>& windows);

// Extends a 2-D operator to 1-D inputs, as pictures of one row.
Lowering AlsoOnLines(Lowering lower);

}  // namespace kiln

#endif  // KILN_COMPILER_OPS_WINDOWS_H_
