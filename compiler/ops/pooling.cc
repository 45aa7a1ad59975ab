// Pooling over windows.

#include <algorithm>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/ops/call.h"
#include "compiler/ops/windows.h"
#include "runtime/format/shapes.h"

namespace kiln {
namespace {

// ceil_mode adds a last, partial window, unless that would start in the
// padding.
format::Window WithCeilMode(const Call& call, format::Window window,
                            int64_t size) {
  const int64_t room =
      size + window.pad_before() + window.pad_after() - Extent(window);
  if (call.Integer("ceil_mode", 0) == 0 || room % window.stride() == 0)
    return window;
  const int64_t last_start =
      (room + window.stride() - 1) / window.stride() * window.stride();
  if (last_start < size + window.pad_before())
    window.set_pad_after(window.pad_after() + last_start - room);
  return window;
}

Builder::Result MaxPool(Call& call) {
  KILN_ASSIGN_OR_RETURN(const auto windows,
                        ReadWindows(call, call.Integers("kernel_shape")));
  format::Op op;
  *op.mutable_max_pool()->mutable_rows() =
      WithCeilMode(call, windows[0], call.ShapeOf(0)[2]);
  *op.mutable_max_pool()->mutable_cols() =
      WithCeilMode(call, windows[1], call.ShapeOf(0)[3]);
  return call.builder.Add(op, {call.inputs[0]});
}

// A depthwise convolution that sums each window, over the number of taps that
// count.
Builder::Result AveragePool(Call& call) {
  Builder& builder = call.builder;
  const Shape kernel = call.Integers("kernel_shape");
  KILN_ASSIGN_OR_RETURN(const auto windows, ReadWindows(call, kernel));
  const Shape from = call.ShapeOf(0);
  const auto is_whole = [&](int i) {
    return kernel[i] == from[2 + i] &&
           windows[i].pad_before() + windows[i].pad_after() == 0;
  };
  if (is_whole(0) && is_whole(1))
    return call[0].Reduce(format::Reduce::MEAN, {2, 3}).value();

  KILN_ASSIGN_OR_RETURN(
      const ValueId sums,
      SumWindows(call, {WithCeilMode(call, windows[0], from[2]),
                        WithCeilMode(call, windows[1], from[3])}));
  const bool count_pads = call.Integer("count_include_pad", 0) != 0;
  const auto taps = [&](int i, int64_t output) {
    const int64_t low = count_pads ? -windows[i].pad_before() : 0;
    const int64_t high =
        from[2 + i] + (count_pads ? windows[i].pad_after() : 0);
    int count = 0;
    for (int tap = 0; tap < kernel[i]; ++tap) {
      count += TapPosition(windows[i], output, tap) >= low &&
               TapPosition(windows[i], output, tap) < high;
    }
    return count;
  };
  const Shape to = builder.shape(sums);
  KILN_RETURN_IF_ERROR(
      builder.Afford({to[2], to[3], (kernel[0] + kernel[1]) / 16}));
  Tensor shares(DType::kFloat32, {to[2], to[3]});
  for (int64_t i = 0; i < shares.size(); ++i)
    shares.Set(i, 1.0 / (taps(0, i / to[3]) * taps(1, i % to[3])));
  const bool uniform =
      std::ranges::count(shares.values<float>(), shares.values<float>()[0]) ==
      shares.size();
  return builder.Apply(format::MUL, {sums, uniform ? call.Scalar(shares.Get(0))
                                                   : builder.Constant(shares)});
}

}  // namespace

void AddPooling(OperatorTable& table) {
  table.Add("AveragePool", 1, AlsoOnLines(AveragePool));
  table.Add("MaxPool", 1, AlsoOnLines(MaxPool));
}

}  // namespace kiln
