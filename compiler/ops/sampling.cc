// Operators that read pictures at positions that are computed.

#include <algorithm>
#include <array>
#include <utility>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/ops/call.h"
#include "compiler/ops/windows.h"
#include "runtime/format/shapes.h"

namespace kiln {
namespace {

Term Sample(const Term& pictures, const Term& rows, const Term& cols) {
  format::Op op;
  op.mutable_indexed()->mutable_sample();
  return pictures.Then(op, {rows, cols});
}

// Brings a position that lies outside the picture to where padding reads it.
Term Inside(const Call& call, const Term& position, double size) {
  const std::string padding = call.Text("padding_mode", "zeros");
  if (padding == "zeros") return position;
  const double low = call.Integer("align_corners", 0) != 0 ? 0 : -0.5;
  const double span = size - 1 - 2 * low;
  Term result = position;
  if (padding == "reflection" && span > 0) {
    const Term far = Abs(position - low);
    result =
        low + span - Abs(far - Floor(far / (2 * span)) * (2 * span) - span);
  }
  return Term::Apply(format::CLAMP, {result, 0, size - 1});
}

// Keys' weights for the four pixels around a position, with a = -0.75.
std::array<Term, 4> CubicWeights(const Term& position) {
  const Term t = position - Floor(position);
  const auto near = [](const Term& x) { return (x * 1.25 - 2.25) * x * x + 1; };
  const auto far = [](const Term& x) {
    return (((x - 5) * x + 8) * x - 4) * -0.75;
  };
  return {far(t + 1), near(t), near(1 - t), far(2 - t)};
}

Builder::Result GridSample(Call& call) {
  const Shape shape = call.ShapeOf(0);
  const Shape grid = call.ShapeOf(1);
  KILN_REQUIRE(shape.size() == 4 && grid.size() == 4 && grid[3] == 2,
               "only 2-D grids are supported");
  const auto position = [&](int which, double size) {
    const double half =
        call.Integer("align_corners", 0) != 0 ? (size - 1) / 2 : size / 2;
    return call[1].Then(SliceOp(3, which, 1))
                   .Reshape({grid[0], 1, grid[1], grid[2]}) *
               half +
           (size - 1) / 2;
  };
  const Term rows = position(1, shape[2]);
  const Term cols = position(0, shape[3]);
  const auto read = [&](const Term& row, const Term& col) {
    return Sample(call[0], Inside(call, row, shape[2]),
                  Inside(call, col, shape[3]));
  };
  const std::string mode = call.Text("mode", "linear");
  if (mode.ends_with("linear")) return read(rows, cols).value();
  if (mode == "nearest") {
    return Sample(call[0], Round(Inside(call, rows, shape[2])),
                  Round(Inside(call, cols, shape[3])))
        .value();
  }
  const std::array<Term, 4> down = CubicWeights(rows);
  const std::array<Term, 4> across = CubicWeights(cols);
  Term sum = 0;
  for (int tap = 0; tap < 16; ++tap) {
    const int i = tap / 4;
    const int j = tap % 4;
    sum = sum + read(Floor(rows) + (i - 1), Floor(cols) + (j - 1)) *
                    (down[i] * across[j]);
  }
  return sum.value();
}

Builder::Result RoiAlign(Call& call) {
  const auto size = [&](const char* name, int otherwise) {
    return std::clamp<int64_t>(call.Integer(name, otherwise), 0, kMaxElements);
  };
  format::Op op;
  format::Indexed::RoiAlign& align = *op.mutable_indexed()->mutable_roi_align();
  align.set_rows(size("output_height", 1));
  align.set_cols(size("output_width", 1));
  align.set_samples(size("sampling_ratio", 0));
  align.set_scale(call.Number("spatial_scale", 1));
  align.set_largest(call.Text("mode", "avg") == "max");
  align.set_half_pixel(call.Text("coordinate_transformation_mode",
                                 call.opset < 16 ? "" : "half_pixel") ==
                       "half_pixel");
  return call[0].Then(op, {call[1], call[2].AsFloats()}).value();
}

// Samples each tap into a row of its own, so that an ordinary convolution down
// the rows does the products.
Builder::Result DeformConv(Call& call) {
  const Shape shape = call.ShapeOf(0);
  const Shape kernel = call.ShapeOf(1);
  const Shape moves = call.ShapeOf(2);
  const int64_t sets = call.Integer("offset_group", 1);
  KILN_REQUIRE(
      kernel.size() == 4 && moves.size() == 4 && sets >= 1 && sets <= moves[1],
      "only 2-D convolution is supported");
  KILN_ASSIGN_OR_RETURN(const auto windows,
                        ReadWindows(call, {kernel[2], kernel[3]}));
  const int64_t taps = kernel[2] * kernel[3];
  const int64_t pixels = moves[2] * moves[3];
  const int64_t pictures = shape[0] * sets;
  const Term offsets = call[2].Reshape({pictures, taps, 2, pixels});
  KILN_RETURN_IF_ERROR(offsets.value().status());
  KILN_RETURN_IF_ERROR(call.builder.Afford({2, taps, pixels}));
  const auto positions = [&](int i) {
    Tensor plain(DType::kFloat32, {taps, pixels});
    for (int64_t n = 0; n < plain.size(); ++n) {
      const int64_t tap = n / pixels;
      const int64_t pixel = n % pixels;
      plain.Set(
          n, i == 0
                 ? TapPosition(windows[0], pixel / moves[3], tap / kernel[3])
                 : TapPosition(windows[1], pixel % moves[3], tap % kernel[3]));
    }
    return offsets.Then(SliceOp(2, i, 1)).Reshape({pictures, 1, taps, pixels}) +
           call.Of(std::move(plain));
  };
  Term sampled =
      Sample(call[0].Reshape({pictures, shape[1] / sets, shape[2], shape[3]}),
             positions(0), positions(1));
  if (call.Has(4))
    sampled = sampled * call[4].Reshape({pictures, 1, taps, pixels});

  Call product = call;
  product.inputs = {kAbsent, kAbsent, call.Has(3) ? call.inputs[3] : kAbsent};
  KILN_ASSIGN_OR_RETURN(
      product.inputs[0],
      sampled.Reshape({shape[0], shape[1], taps, pixels}).value());
  KILN_ASSIGN_OR_RETURN(
      product.inputs[1],
      call[1].Reshape({kernel[0], kernel[1], taps, 1}).value());
  product.attributes = {};
  product.attributes.Set("group", {call.Integer("group", 1)});
  return product.Lower("Conv")
      .Reshape({shape[0], kernel[0], moves[2], moves[3]})
      .value();
}

}  // namespace

void AddSampling(OperatorTable& table) {
  table.Add("DeformConv", 3, DeformConv);
  table.Add("GridSample", 2, GridSample);
  table.Add("RoiAlign", 3, RoiAlign);
}

}  // namespace kiln
