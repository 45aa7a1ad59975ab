// Resize and Upsample. The modes become tables here, so the runtime has none.

#include <algorithm>
#include <cmath>
#include <string>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/ops/call.h"

namespace kiln {
namespace {

// The most input positions that a filter reads on each side.
constexpr int kLongestReach = 64;

struct Stretch {
  int64_t from, to;
  float scale;
};

// In float, as the runtimes that exporters test against compute it.
absl::StatusOr<float> SourcePosition(const std::string& mode,
                                     const Stretch& axis, float x) {
  const float centred = (x + 0.5f) / axis.scale - 0.5f;
  if (mode == "half_pixel") return centred;
  if (mode == "pytorch_half_pixel") return axis.to > 1 ? centred : 0;
  if (mode == "asymmetric") return x / axis.scale;
  if (mode == "align_corners")
    return axis.to > 1 ? x * (axis.from - 1) / (axis.to - 1) : 0;
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5f) / axis.scale;
  if (mode == "half_pixel_symmetric") {
    return centred +
           0.5f * axis.from * (1 - axis.to / (axis.scale * axis.from));
  }
  return Invalid("coordinate mode '", mode, "' is not supported");
}

absl::StatusOr<float> Nearest(const std::string& mode, float position) {
  if (mode == "floor") return std::floor(position);
  if (mode == "ceil") return std::ceil(position);
  if (mode == "round_prefer_floor") return std::ceil(position - 0.5f);
  if (mode == "round_prefer_ceil") return std::floor(position + 0.5f);
  return Invalid("nearest mode '", mode, "' is not supported");
}

std::string Coordinates(const Call& call) {
  return call.Text("coordinate_transformation_mode",
                   call.opset < 11 ? "asymmetric" : "half_pixel");
}

absl::StatusOr<format::Resample::Axis> Table(const Call& call,
                                             const Stretch& axis, bool linear) {
  const bool old = call.opset < 11;
  const std::string coordinates = Coordinates(call);
  const std::string rounding =
      call.Text("nearest_mode", !old             ? "round_prefer_floor"
                                : axis.scale < 1 ? "ceil"
                                                 : "floor");
  format::Resample::Axis table;
  for (int64_t x = 0; x < axis.to; ++x) {
    KILN_ASSIGN_OR_RETURN(float position, SourcePosition(coordinates, axis, x));
    if (!linear) {
      KILN_ASSIGN_OR_RETURN(position, Nearest(rounding, position));
    }
    position = std::clamp<float>(position, 0, axis.from - 1);
    table.add_index(static_cast<int>(position));
    if (linear) table.add_fraction(position - std::floor(position));
  }
  return table;
}

// The triangle, or Keys' cubic with the coefficient `a`.
double Filter(double distance, bool cubic, double a) {
  const double x = std::abs(distance);
  if (!cubic) return std::max(1 - x, 0.0);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

// Any mode along any one axis, as a weighted sum of gathers.
Builder::Result ResizeAxis(const Call& call, const Term& x, int axis,
                           const Stretch& stretch, const std::string& mode) {
  if (mode == "nearest") {
    KILN_ASSIGN_OR_RETURN(const auto table, Table(call, stretch, false));
    return x.Then(GatherOp(axis, {table.index().begin(), table.index().end()}))
        .value();
  }
  const bool cubic = mode == "cubic";
  const double squeeze =
      call.Integer("antialias", 0) != 0 ? std::min(stretch.scale, 1.0f) : 1;
  const double reach = std::ceil((cubic ? 2 : 1) / squeeze);
  KILN_REQUIRE(reach <= kLongestReach, "it shrinks too far to antialias");
  Shape along(call.ShapeOf(0).size() - axis, 1);
  along[0] = stretch.to;
  const int taps = 2 * reach;
  KILN_RETURN_IF_ERROR(call.builder.Afford({taps, stretch.to}));
  std::vector indices(taps, std::vector<int>(stretch.to));
  std::vector weights(taps, std::vector<float>(stretch.to));
  const double a = call.Number("cubic_coeff_a", -0.75);
  const bool only_inside = call.Integer("exclude_outside", 0) != 0;
  for (int64_t i = 0; i < stretch.to; ++i) {
    KILN_ASSIGN_OR_RETURN(const float position,
                          SourcePosition(Coordinates(call), stretch, i));
    double total = 0;
    for (int tap = 0; tap < taps; ++tap) {
      const double at = std::floor(position) + 1 - reach + tap;
      indices[tap][i] = std::clamp<double>(at, 0, stretch.from - 1);
      if (only_inside && indices[tap][i] != at) continue;
      total += weights[tap][i] = Filter((at - position) * squeeze, cubic, a);
    }
    for (std::vector<float>& tap : weights) tap[i] /= total;
  }
  Term sum = 0;
  for (int tap = 0; tap < taps; ++tap) {
    const Term part = x.Then(GatherOp(axis, indices[tap])) *
                      call.Of(Tensor::Floats(along, weights[tap]));
    sum = tap == 0 ? part : sum + part;
  }
  return sum.value();
}

absl::StatusOr<std::vector<Stretch>> Stretches(const Call& call) {
  std::vector<Stretch> stretches;
  Shape every;
  for (const int64_t size : call.ShapeOf(0)) {
    every.push_back(stretches.size());
    stretches.push_back({size, size, 1});
  }
  KILN_REQUIRE(ElementCount(call.ShapeOf(0)) > 0, "its input is empty");
  const bool by_size = call.Has(3) && ElementCount(call.ShapeOf(3)) > 0;
  KILN_ASSIGN_OR_RETURN(const auto given, call.Constant(by_size           ? 3
                                                        : call.opset < 11 ? 1
                                                                          : 2));
  const Shape axes = call.Integers("axes", every);
  KILN_REQUIRE(given->size() == axes.size(),
               "its scales or sizes do not fit its axes");
  std::vector<Stretch*> chosen;
  std::vector<float> scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const int axis, Axis(axes[i], stretches.size()));
    chosen.push_back(&stretches[axis]);
    scales.push_back(given->Get(i) / (by_size ? stretches[axis].from : 1));
  }
  const std::string policy = call.Text("keep_aspect_ratio_policy", "stretch");
  for (size_t i = 0; i < axes.size(); ++i) {
    Stretch& stretch = *chosen[i];
    stretch.scale = scales[i];
    float size = by_size ? given->Get(i) : stretch.scale * stretch.from;
    if (by_size && policy != "stretch") {
      stretch.scale = policy == "not_larger" ? std::ranges::min(scales)
                                             : std::ranges::max(scales);
      size = std::round(stretch.scale * stretch.from);
    }
    KILN_REQUIRE(size >= 1 && size <= 1 << 20, "it cannot resize ",
                 stretch.from, " to ", size);
    stretch.to = static_cast<int64_t>(size);
    // ONNX's cases measure to the unrounded size, and engines to the rounded.
    KILN_REQUIRE(stretch.to == size || Coordinates(call) != "align_corners",
                 "engines disagree on align_corners with a size of ", size,
                 "; export it with sizes, not scales");
  }
  return stretches;
}

Builder::Result Resize(Call& call) {
  const std::string mode = call.Text("mode", "nearest");
  KILN_REQUIRE(mode == "nearest" || mode == "linear" || mode == "cubic",
               "mode '", mode, "' is not supported");
  KILN_REQUIRE(Coordinates(call) != "tf_crop_and_resize",
               "cropping is not supported");
  KILN_ASSIGN_OR_RETURN(const std::vector<Stretch> stretches, Stretches(call));
  if (mode == "cubic" || call.Integer("antialias", 0) != 0 ||
      stretches.size() != 4 || stretches[0].scale != 1 ||
      stretches[1].scale != 1) {
    KILN_REQUIRE(!call.builder.value(call.inputs[0]).quantized(),
                 "this way of resizing integers is not supported");
    Term result = call[0];
    for (int axis = 0; axis < stretches.size(); ++axis) {
      if (stretches[axis].scale != 1) {
        result = {call.builder,
                  ResizeAxis(call, result, axis, stretches[axis], mode)};
      }
    }
    return result.value();
  }
  format::Op op;
  KILN_ASSIGN_OR_RETURN(*op.mutable_resample()->mutable_rows(),
                        Table(call, stretches[2], mode == "linear"));
  KILN_ASSIGN_OR_RETURN(*op.mutable_resample()->mutable_cols(),
                        Table(call, stretches[3], mode == "linear"));
  KILN_ASSIGN_OR_RETURN(const ValueId result,
                        call.builder.Add(op, {call.inputs[0]}));
  // Integers stay integers, in the same scale.
  const Value& input = call.builder.value(call.inputs[0]);
  if (input.quantized()) {
    call.builder.graph().values[result].type = input.type;
    call.builder.graph().values[result].quantization = input.quantization;
  }
  return result;
}

}  // namespace

void AddResize(OperatorTable& table) {
  table.Add("Resize", 1, Resize);
  table.Add("Upsample", 2, Resize);
}

}  // namespace kiln
