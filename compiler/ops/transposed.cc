// ConvTranspose. Each phase of the stride is an ordinary convolution of the
// input, so one convolution computes them all and a transpose interleaves them.

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/ops/call.h"
#include "compiler/ops/windows.h"
#include "runtime/format/shapes.h"

namespace kiln {
namespace {

struct Spread {
  format::Window source;
  // The ordinary convolution's window, and the size of its result.
  format::Window window;
  int64_t positions;
  // The part of the interleaved phases that is the result.
  int64_t start, size;
};

absl::StatusOr<Spread> ReadSpread(const Call& call, int i,
                                  const format::Window& source) {
  const Shape extra = call.Integers("output_padding", {0, 0});
  const Shape wanted = call.Integers("output_shape");
  KILN_REQUIRE(extra.size() == 2 && extra[i] >= 0 && extra[i] <= kMaxWindow &&
                   wanted.size() != 1,
               "its output_padding or output_shape is not 2-D");
  const int64_t input = call.ShapeOf(0)[2 + i];
  const int stride = source.stride();
  const int64_t full = (input - 1) * stride + Extent(source) + extra[i];
  int64_t skipped = source.pad_before();
  int64_t size = full - source.pad_before() - source.pad_after();
  const std::string padding = call.Text("auto_pad", "NOTSET");
  if (!wanted.empty() || padding.starts_with("SAME")) {
    size = wanted.empty() ? input * stride : wanted[wanted.size() - 2 + i];
    const int64_t total = full - std::clamp<int64_t>(size, 0, full);
    skipped = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
  }
  KILN_REQUIRE(
      size >= 1 && size <= full + kMaxWindow && Extent(source) <= kMaxWindow,
      "it cannot give a size of ", size);
  const int64_t taps = (Extent(source) - 1) / stride + 1;
  const int64_t first = std::min(skipped / stride, taps - 1);
  const int64_t last = std::max((skipped + size - 1) / stride, input - 1);
  return Spread{source,
                MakeWindow(taps, 1, 1, taps - 1 - first, last - (input - 1)),
                last - first + 1, skipped - first * stride, size};
}

Builder::Result ConvTranspose(Call& call) {
  KILN_ASSIGN_OR_RETURN(const auto weights, call.Constant(1));
  if (call.Has(2)) KILN_RETURN_IF_ERROR(call.Constant(2).status());
  // Inputs, outputs in a group, rows and columns.
  const Shape& shape = weights->shape();
  const int64_t groups = call.Integer("group", 1);
  KILN_REQUIRE(shape.size() == 4,
               "only 1-D and 2-D convolutions are supported");
  KILN_REQUIRE(weights->size() > 0 && groups > 0 && shape[0] % groups == 0,
               "its weights, ", ShapeText(shape),
               ", are not those of a 2-D convolution in ", groups, " groups");
  KILN_ASSIGN_OR_RETURN(const auto windows,
                        ReadWindows(call, {shape[2], shape[3]}));
  KILN_ASSIGN_OR_RETURN(const Spread rows, ReadSpread(call, 0, windows[0]));
  KILN_ASSIGN_OR_RETURN(const Spread cols, ReadSpread(call, 1, windows[1]));
  const int64_t down = rows.source.stride();
  const int64_t across = cols.source.stride();
  const int64_t depth = shape[0] / groups;

  const Shape phased = {
      groups, down, across, shape[1], rows.window.size(), cols.window.size(),
      depth};
  KILN_RETURN_IF_ERROR(call.builder.Afford(phased));
  Tensor filters(DType::kFloat32, phased);
  const Shape strides = DenseStrides(phased);
  Shape at(4);
  for (int64_t i = 0; i < weights->size(); ++i, NextIndex(shape, at)) {
    const int64_t row = at[2] * rows.source.dilation();
    const int64_t col = at[3] * cols.source.dilation();
    const Shape to = {at[0] / depth,
                      row % down,
                      col % across,
                      at[1],
                      phased[4] - 1 - row / down,
                      phased[5] - 1 - col / across,
                      at[0] % depth};
    filters.Set(
        std::inner_product(to.begin(), to.end(), strides.begin(), int64_t{0}),
        weights->Get(i));
  }
  const int64_t count = groups * down * across * shape[1];
  Term bias = call.Filled({groups, down * across, shape[1]}, 0);
  if (call.Has(2)) bias = bias + call[2].Reshape({groups, 1, shape[1]});

  format::Op op;
  *op.mutable_conv()->mutable_rows() = rows.window;
  *op.mutable_conv()->mutable_cols() = cols.window;
  op.mutable_conv()->set_groups(groups);
  const int64_t batch = call.ShapeOf(0)[0];
  return call[0]
      .Then(op, {call.Of(std::move(filters))
                     .Reshape({count, phased[4], phased[5], depth}),
                 bias.Reshape({count})})
      .Reshape({batch, groups, down, across, shape[1], rows.positions,
                cols.positions})
      .Transpose({0, 1, 4, 5, 2, 6, 3})
      .Reshape({batch, groups * shape[1], rows.positions * down,
                cols.positions * across})
      .Then(SliceOp(2, rows.start, rows.size))
      .Then(SliceOp(3, cols.start, cols.size))
      .value();
}

}  // namespace

void AddTransposed(OperatorTable& table) {
  table.Add("ConvTranspose", 2, AlsoOnLines(ConvTranspose));
}

}  // namespace kiln
