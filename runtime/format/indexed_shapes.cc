#include "runtime/format/indexed_shapes.h"

#include <algorithm>

#include "base/status.h"

namespace kiln {
namespace {

using Shapes = std::vector<Shape>;

absl::StatusOr<Shape> TakeShape(int axis, const Shapes& in) {
  KILN_REQUIRE(in.size() == 2 && in[0].size() == in[1].size() && axis >= 0 &&
                   axis < in[0].size(),
               "needs values and indices of one rank, with axis ", axis);
  Shape shape = in[1];
  for (int i = 0; i < shape.size(); ++i) {
    if (i == axis || in[0][i] == 1) continue;
    KILN_REQUIRE(shape[i] == 1 || shape[i] == in[0][i], "indices ",
                 ShapeText(in[1]), " do not fit ", ShapeText(in[0]));
    shape[i] = in[0][i];
  }
  return shape;
}

absl::StatusOr<Shape> RankShape(const format::Indexed::Rank& op,
                                const Shapes& in) {
  Shape shape = in[0];
  KILN_REQUIRE(in.size() == 1 && op.axis() >= 0 && op.axis() < shape.size() &&
                   op.count() >= 1 && op.count() <= shape[op.axis()],
               "cannot rank ", op.count(), " along axis ", op.axis(), " of ",
               ShapeText(shape));
  shape[op.axis()] = op.count();
  return shape;
}

absl::StatusOr<Shape> SampleShape(const Shapes& in) {
  KILN_REQUIRE(in.size() == 3 && in[0].size() == 4 && in[1].size() == 4 &&
                   in[1] == in[2] && in[1][0] == in[0][0] && in[1][1] == 1,
               "needs 4-D pictures, and positions for each");
  return Shape{in[0][0], in[0][1], in[1][2], in[1][3]};
}

absl::StatusOr<Shape> RoiAlignShape(const format::Indexed::RoiAlign& op,
                                    const Shapes& in) {
  KILN_REQUIRE(in.size() == 3 && in[0].size() == 4 && in[2].size() == 1 &&
                   in[1] == Shape({in[2][0], 4}),
               "needs 4-D pictures, regions of 4 numbers, and a picture's "
               "index for each");
  return Shape{in[2][0], in[0][1], op.rows(), op.cols()};
}

absl::StatusOr<Shape> SuppressShape(const format::Indexed::Suppress& op,
                                    const Shapes& in) {
  KILN_REQUIRE(in.size() == 2 && in[1].size() == 3 &&
                   in[0] == Shape({in[1][0], in[1][2], 4}),
               "needs boxes of batch x count x 4, and scores of batch x "
               "classes x count");
  KILN_REQUIRE(op.per_class() >= 1 && op.per_class() <= in[1][2],
               "it must keep at least one box of each class");
  return Shape{in[1][0] * in[1][1] * op.per_class(), 3};
}

}  // namespace

absl::StatusOr<Shape> IndexedShape(const format::Indexed& op,
                                   const Shapes& inputs) {
  for (const Shape& shape : inputs) {
    KILN_REQUIRE(
        std::ranges::all_of(shape,
                            [&](int64_t size) {
                              return size >= 1 &&
                                     (size <= kMaxIndex || op.has_narrow());
                            }),
        "each axis of ", ShapeText(shape), " must be from 1 to ", kMaxIndex);
  }
  if (op.has_take()) return TakeShape(op.take().axis(), inputs);
  if (op.has_rank()) return RankShape(op.rank(), inputs);
  if (op.has_sample()) return SampleShape(inputs);
  if (op.has_roi_align()) return RoiAlignShape(op.roi_align(), inputs);
  if (op.has_suppress()) return SuppressShape(op.suppress(), inputs);
  KILN_REQUIRE(op.has_narrow() && inputs.size() == 1, "unknown primitive");
  return inputs[0];
}

}  // namespace kiln
