#include <algorithm>
#include <numeric>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/ops/call.h"
#include "compiler/ops/windows.h"
#include "runtime/format/shapes.h"

namespace kiln {
namespace {

// The element that stands at `position`, which may lie outside the axis.
int Source(const std::string& mode, int64_t position, int64_t size) {
  if (mode == "edge" || size == 1)
    return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * size - 2;
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

// `pads` has every axis's start, and then every axis's end.
absl::StatusOr<Shape> ReadPads(const Call& call) {
  const size_t rank = call.ShapeOf(0).size();
  Shape every(rank);
  std::iota(every.begin(), every.end(), 0);
  KILN_ASSIGN_OR_RETURN(const Shape given, call.IntegersFrom("pads", 1));
  KILN_ASSIGN_OR_RETURN(const Shape axes, call.IntegersFrom("axes", 3, every));
  KILN_REQUIRE(given.size() == 2 * axes.size(), "its pads do not fit its axes");
  Shape pads(2 * rank);
  for (size_t i = 0; i < given.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const int axis, Axis(axes[i % axes.size()], rank));
    KILN_REQUIRE(given[i] >= -kMaxElements && given[i] <= kMaxWindow,
                 "a pad of ", given[i], " is over the limit of ", kMaxWindow);
    pads[i / axes.size() * rank + axis] = given[i];
  }
  return pads;
}

Builder::Result Pad(Call& call) {
  KILN_ASSIGN_OR_RETURN(const Shape pads, ReadPads(call));
  const std::string mode = call.Text("mode", "constant");
  KILN_REQUIRE(mode == "constant" || mode == "edge" || mode == "reflect" ||
                   mode == "wrap",
               "mode '", mode, "' is not supported");
  KILN_ASSIGN_OR_RETURN(const double fill,
                        call.ConstantNumber(2, call.Number("value", 0)));
  if (std::ranges::count(pads, 0) == pads.size()) return call.inputs[0];
  Shape shape = call.ShapeOf(0);
  // Zeros around a picture are a convolution, which stays on integers or joins
  // the next one.
  if (mode == "constant" && fill == 0 && shape.size() == 4 &&
      !call.IsWhole(0) && !call.builder.value(call.inputs[0]).quantized() &&
      std::ranges::min(pads) == 0) {
    const auto window = [&](int axis) {
      return MakeWindow(1, 1, 1, pads[axis], pads[4 + axis]);
    };
    const auto grows = [&](int axis) {
      return pads[axis] + pads[4 + axis] > 0;
    };
    if (!grows(0) && !grows(1)) return SumWindows(call, {window(2), window(3)});
    if (!grows(0) && grows(2) && !grows(3)) {
      KILN_ASSIGN_OR_RETURN(call.inputs[0],
                            call[0].Transpose({0, 3, 1, 2}).value());
      return Term(call.builder, SumWindows(call, {window(1), window(2)}))
          .Transpose({0, 2, 3, 1})
          .value();
    }
  }
  Term result = call[0];
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int64_t start = pads[axis];
    const int64_t end = pads[shape.size() + axis];
    if (start == 0 && end == 0) continue;
    const int64_t before = std::max<int64_t>(start, 0);
    const int64_t after = std::max<int64_t>(end, 0);
    const int64_t kept = shape[axis] + start - before + end - after;
    KILN_REQUIRE(kept > 0, "its pads leave nothing of axis ", axis);
    result = result.Then(SliceOp(axis, before - start, kept));
    if (mode == "constant") {
      const auto border = [&](int64_t count) {
        shape[axis] = count;
        return call.Filled(shape, fill);
      };
      result = Term::Concat(axis, {border(before), result, border(after)});
    } else {
      KILN_RETURN_IF_ERROR(call.builder.Afford({before + kept + after}));
      std::vector<int> indices;
      for (int64_t i = -before; i < kept + after; ++i)
        indices.push_back(Source(mode, i, kept));
      result = result.Then(GatherOp(axis, indices));
    }
    shape[axis] = before + kept + after;
  }
  return result.value();
}

}  // namespace

void AddPadding(OperatorTable& table) { table.Add("Pad", 1, Pad); }

}  // namespace kiln
