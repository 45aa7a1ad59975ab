// Operators that select or rearrange elements.

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/ops/call.h"
#include "runtime/format/shapes.h"

namespace kiln {
namespace {

Builder::Result Transpose(Call& call) {
  Shape reversed(call.ShapeOf(0).size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Shape perm = call.Integers("perm", reversed);
  return call.builder.Transpose(call.inputs[0], {perm.begin(), perm.end()});
}

Builder::Result Concat(Call& call) {
  KILN_ASSIGN_OR_RETURN(const int axis,
                        Axis(call.Integer("axis", 1), call.ShapeOf(0).size()));
  std::vector<Term> parts;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.Has(i)) parts.push_back(call[i]);
  }
  return Term::Concat(axis, parts).value();
}

Builder::Result SliceAxis(Builder& builder, ValueId x, int axis, int64_t start,
                          int64_t end, int64_t step) {
  KILN_REQUIRE(step != 0, "its step is zero");
  const int64_t size = builder.shape(x)[axis];
  step = std::clamp(step, -kMaxElements, kMaxElements);
  if (start < 0) start += size;
  if (end < 0) end += size;
  if (start <= 0 && end >= size && step == 1) return x;
  if (step > 0) {
    start = std::clamp<int64_t>(start, 0, size);
    return builder.Add(
        SliceOp(axis, start,
                (std::clamp(end, start, size) - start + step - 1) / step, step),
        {x});
  }
  KILN_RETURN_IF_ERROR(builder.Afford({size}));
  std::vector<int> indices;
  for (int64_t i = std::min(std::max<int64_t>(start, 0), size - 1);
       i > std::max<int64_t>(end, -1); i += step)
    indices.push_back(i);
  return builder.Add(GatherOp(axis, indices), {x});
}

Builder::Result Slice(Call& call) {
  KILN_ASSIGN_OR_RETURN(const Shape starts, call.IntegersFrom("starts", 1));
  KILN_ASSIGN_OR_RETURN(const Shape ends, call.IntegersFrom("ends", 2));
  Shape leading(starts.size());
  std::iota(leading.begin(), leading.end(), 0);
  KILN_ASSIGN_OR_RETURN(const Shape axes,
                        call.IntegersFrom("axes", 3, leading));
  KILN_ASSIGN_OR_RETURN(const Shape steps,
                        call.IntegersFrom("steps", 4, Shape(starts.size(), 1)));
  KILN_REQUIRE(ends.size() == starts.size() && axes.size() == starts.size() &&
                   steps.size() == starts.size(),
               "its starts, ends, axes and steps differ in length");
  ValueId result = call.inputs[0];
  for (size_t i = 0; i < starts.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const int axis,
                          Axis(axes[i], call.ShapeOf(0).size()));
    KILN_ASSIGN_OR_RETURN(result, SliceAxis(call.builder, result, axis,
                                            starts[i], ends[i], steps[i]));
  }
  return result;
}

absl::StatusOr<std::vector<ValueId>> Split(Call& call) {
  KILN_ASSIGN_OR_RETURN(const int axis,
                        Axis(call.Integer("axis", 0), call.ShapeOf(0).size()));
  const int64_t total = call.ShapeOf(0)[axis];
  Shape even(call.output_count,
             (total + call.output_count - 1) / call.output_count);
  even.back() = total - even[0] * (call.output_count - 1);
  KILN_ASSIGN_OR_RETURN(const Shape sizes, call.IntegersFrom("split", 1, even));
  std::vector<ValueId> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    KILN_ASSIGN_OR_RETURN(
        parts.emplace_back(),
        call.builder.Add(SliceOp(axis, start, size), {call.inputs[0]}));
    start += size;
  }
  KILN_REQUIRE(start == total, "its parts add up to ", start, ", not ", total);
  return parts;
}

// A position on an axis, which may count from the end.
absl::StatusOr<int> Index(int64_t index, const Shape& shape, int axis) {
  KILN_REQUIRE(index >= -shape[axis] && index < shape[axis], "index ", index,
               " is outside shape ", ShapeText(shape));
  return index < 0 ? index + shape[axis] : index;
}

Builder::Result Gather(Call& call) {
  Shape shape = call.ShapeOf(0);
  KILN_ASSIGN_OR_RETURN(const int axis,
                        Axis(call.Integer("axis", 0), shape.size()));
  const Shape from = shape;
  const Shape inner = call.ShapeOf(1);
  shape.insert(shape.erase(shape.begin() + axis), inner.begin(), inner.end());
  if (!call.builder.value(call.inputs[1]).constant) {
    Shape along(from.size(), 1);
    along[axis] = ElementCount(inner);
    return call[0].Take(axis, call[1].Reshape(along)).Reshape(shape).value();
  }
  KILN_ASSIGN_OR_RETURN(const Shape given, call.ConstantIntegers(1));
  std::vector<int> indices;
  for (const int64_t index : given) {
    KILN_ASSIGN_OR_RETURN(indices.emplace_back(), Index(index, from, axis));
  }
  return call[0]
      .Then(indices.size() == 1 ? SliceOp(axis, indices[0], 1)
                                : GatherOp(axis, indices))
      .Reshape(shape)
      .value();
}

Builder::Result Expand(Call& call) {
  KILN_ASSIGN_OR_RETURN(Shape shape, call.ConstantIntegers(1));
  KILN_RETURN_IF_ERROR(CheckShape(shape));
  KILN_ASSIGN_OR_RETURN(ValueId result,
                        call.builder.ToRank(call.inputs[0], shape.size()));
  const Shape from = call.builder.shape(result);
  shape.insert(shape.begin(), from.size() - shape.size(), 1);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 || shape[axis] == from[axis]) continue;
    KILN_REQUIRE(from[axis] == 1, "cannot expand ", ShapeText(from), " to ",
                 ShapeText(shape));
    KILN_RETURN_IF_ERROR(call.builder.Afford({shape[axis]}));
    KILN_ASSIGN_OR_RETURN(
        result, call.builder.Add(GatherOp(axis, std::vector<int>(shape[axis])),
                                 {result}));
  }
  return result;
}

Builder::Result Tile(Call& call) {
  const Shape shape = call.ShapeOf(0);
  KILN_ASSIGN_OR_RETURN(const Shape repeats, call.ConstantIntegers(1));
  KILN_REQUIRE(repeats.size() == shape.size(), "its repeats do not fit ",
               ShapeText(shape));
  Term result = call[0];
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    KILN_RETURN_IF_ERROR(call.builder.Afford({repeats[axis], shape[axis]}));
    std::vector<int> indices(repeats[axis] * shape[axis]);
    for (int i = 0; i < indices.size(); ++i) indices[i] = i % shape[axis];
    result = result.Then(GatherOp(axis, indices));
  }
  return result.value();
}

// With constant indices, it gathers from the data and the updates together.
Builder::Result ScatterNd(Call& call) {
  KILN_REQUIRE(call.Text("reduction", "none") == "none",
               "a reduction is not supported");
  const Shape shape = call.ShapeOf(0);
  KILN_ASSIGN_OR_RETURN(const Shape places, call.ConstantIntegers(1));
  if (places.empty()) return call.inputs[0];
  const int64_t depth = call.ShapeOf(1).empty() ? 0 : call.ShapeOf(1).back();
  KILN_REQUIRE(depth >= 1 && depth <= shape.size(), "its indices do not fit ",
               ShapeText(shape));
  const int64_t width = ElementCount(std::span(shape).subspan(depth));
  const int64_t updates = places.size() / depth;
  KILN_RETURN_IF_ERROR(
      call.builder.Afford({shape.begin(), shape.begin() + depth}));
  std::vector<int> sources(ElementCount(std::span(shape).first(depth)));
  std::iota(sources.begin(), sources.end(), 0);
  for (int64_t update = 0; update < updates; ++update) {
    int64_t row = 0;
    for (int axis = 0; axis < depth; ++axis) {
      KILN_ASSIGN_OR_RETURN(const int index,
                            Index(places[update * depth + axis], shape, axis));
      row = row * shape[axis] + index;
    }
    sources[row] = sources.size() + update;
  }
  return Term::Concat(0, {call[0].Reshape({std::ssize(sources), width}),
                          call[2].Reshape({updates, width})})
      .Then(GatherOp(0, sources))
      .Reshape(shape)
      .value();
}

absl::StatusOr<int64_t> BlockSize(const Call& call) {
  const int64_t size = call.Integer("blocksize", 0);
  KILN_REQUIRE(call.ShapeOf(0).size() == 4 && size >= 1 && size <= kMaxWindow,
               "it needs a 4-D input, and a block size from 1 to ", kMaxWindow);
  return size;
}

Builder::Result DepthToSpace(Call& call) {
  KILN_ASSIGN_OR_RETURN(const int64_t b, BlockSize(call));
  const Shape in = call.ShapeOf(0);
  const int64_t depth = in[1] / (b * b);
  const Term spread = call.Text("mode", "DCR") == "DCR"
                          ? call[0]
                                .Reshape({in[0], b, b, depth, in[2], in[3]})
                                .Transpose({0, 3, 4, 1, 5, 2})
                          : call[0]
                                .Reshape({in[0], depth, b, b, in[2], in[3]})
                                .Transpose({0, 1, 4, 2, 5, 3});
  return spread.Reshape({in[0], depth, in[2] * b, in[3] * b}).value();
}

Builder::Result SpaceToDepth(Call& call) {
  KILN_ASSIGN_OR_RETURN(const int64_t b, BlockSize(call));
  const Shape in = call.ShapeOf(0);
  return call[0]
      .Reshape({in[0], in[1], in[2] / b, b, in[3] / b, b})
      .Transpose({0, 3, 5, 1, 2, 4})
      .Reshape({in[0], in[1] * b * b, in[2] / b, in[3] / b})
      .value();
}

}  // namespace

void AddMovement(OperatorTable& table) {
  table.Add("Concat", 1, Concat);
  table.Add("DepthToSpace", 1, DepthToSpace);
  table.Add("Expand", 2, Expand);
  table.Add("Gather", 2, Gather);
  table.Add("ScatterND", 3, ScatterNd);
  table.Add("Slice", 1, Slice);
  table.Add("SpaceToDepth", 1, SpaceToDepth);
  table.Add("Split", {1, Split});
  table.Add("Tile", 2, Tile);
  table.Add("Transpose", 1, Transpose);
}

}  // namespace kiln
