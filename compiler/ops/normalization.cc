#include <cmath>
#include <utility>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/ops/call.h"
#include "runtime/format/shapes.h"

namespace kiln {
namespace {

// The shape in which a number for each channel broadcasts over input 0.
absl::StatusOr<Shape> ChannelShape(const Call& call) {
  KILN_REQUIRE(call.ShapeOf(0).size() >= 2 && ElementCount(call.ShapeOf(0)) > 0,
               "its input has no channels");
  Shape channels(call.ShapeOf(0).size(), 1);
  channels[1] = call.ShapeOf(0)[1];
  return channels;
}

Builder::Result BatchNormalization(Call& call) {
  KILN_REQUIRE(call.Integer("training_mode", 0) == 0,
               "it is in training mode; export the model in evaluation mode");
  KILN_ASSIGN_OR_RETURN(const Shape channels, ChannelShape(call));
  std::vector<std::shared_ptr<const Tensor>> in(5);
  for (int i = 1; i < in.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(in[i], call.Constant(i));
    KILN_REQUIRE(in[i]->size() == channels[1], "input ", i, " does not fit ",
                 channels[1], " channels");
  }
  Tensor scale(DType::kFloat32, channels);
  Tensor offset = scale;
  for (int64_t c = 0; c < channels[1]; ++c) {
    const double factor =
        in[1]->Get(c) / std::sqrt(in[4]->Get(c) + call.Number("epsilon", 1e-5));
    scale.Set(c, factor);
    offset.Set(c, in[2]->Get(c) - in[3]->Get(c) * factor);
  }
  return (call[0] * call.Of(std::move(scale)) + call.Of(std::move(offset)))
      .value();
}

Term InverseRootMeanSquare(const Call& call, const Term& x,
                           const std::set<int>& axes) {
  return 1 / Sqrt((x * x).Reduce(format::Reduce::MEAN, axes) +
                  call.Number("epsilon", 1e-5));
}

Term Standardized(const Call& call, const Term& x, const std::set<int>& axes) {
  const Term centred = x - x.Reduce(format::Reduce::MEAN, axes);
  return centred * InverseRootMeanSquare(call, centred, axes);
}

absl::StatusOr<std::vector<ValueId>> LayerNormalization(Call& call,
                                                        bool centre) {
  const size_t rank = call.ShapeOf(0).size();
  KILN_ASSIGN_OR_RETURN(const int axis, Axis(call.Integer("axis", -1), rank));
  const std::set<int> axes = AxesFrom(axis, rank);
  const Term mean = call[0].Reduce(format::Reduce::MEAN, axes);
  const Term x = centre ? call[0] - mean : call[0];
  const Term factor = InverseRootMeanSquare(call, x, axes);
  const Term scaled = x * factor * call[1];
  std::vector<ValueId> results;
  for (const Term& result :
       {call.Has(2) ? scaled + call[2] : scaled, mean, factor}) {
    KILN_ASSIGN_OR_RETURN(results.emplace_back(), result.value());
  }
  return results;
}

Builder::Result InstanceNormalization(Call& call) {
  KILN_ASSIGN_OR_RETURN(const Shape channels, ChannelShape(call));
  const std::set<int> axes = AxesFrom(2, channels.size());
  return (Standardized(call, call[0], axes) * call[1].Reshape(channels) +
          call[2].Reshape(channels))
      .value();
}

Builder::Result GroupNormalization(Call& call) {
  KILN_ASSIGN_OR_RETURN(const Shape channels, ChannelShape(call));
  const Shape shape = call.ShapeOf(0);
  const int64_t groups = call.Integer("num_groups", 1);
  KILN_REQUIRE(groups > 0 && channels[1] % groups == 0, channels[1],
               " channels do not make ", groups, " groups");
  const Term x = call[0].Reshape({shape[0], groups, channels[1] / groups,
                                  ElementCount(std::span(shape).subspan(2))});
  // Opset 18 has a scale for each group, and opset 21 for each channel.
  const Shape each = {groups, ElementCount(call.ShapeOf(1)) / groups, 1};
  return (Standardized(call, x, {2, 3}) * call[1].Reshape(each) +
          call[2].Reshape(each))
      .Reshape(shape)
      .value();
}

Builder::Result LpNormalization(Call& call) {
  KILN_ASSIGN_OR_RETURN(const int axis,
                        Axis(call.Integer("axis", -1), call.ShapeOf(0).size()));
  const Term x = call[0];
  const Term norm = call.Integer("p", 2) == 1
                        ? Abs(x).Reduce(format::Reduce::SUM, {axis})
                        : Sqrt((x * x).Reduce(format::Reduce::SUM, {axis}));
  return Select(norm, x / norm, 0).value();
}

Builder::Result LocalResponse(Call& call) {
  KILN_RETURN_IF_ERROR(ChannelShape(call).status());
  Shape shape = call.ShapeOf(0);
  const int64_t channels = shape[1];
  const int64_t size = call.Integer("size", 0);
  KILN_REQUIRE(size >= 1 && size <= kMaxWindow, "its size must be from 1 to ",
               kMaxWindow);
  const auto zeros = [&](int64_t count) {
    shape[1] = count;
    return call.Filled(shape, 0);
  };
  const Term squares = Term::Concat(
      1, {zeros((size - 1) / 2), call[0] * call[0], zeros(size / 2)});
  Term sum = squares.Then(SliceOp(1, 0, channels));
  for (int i = 1; i < size; ++i)
    sum = sum + squares.Then(SliceOp(1, i, channels));
  const Term base =
      sum * (call.Number("alpha", 1e-4) / size) + call.Number("bias", 1);
  return (call[0] * Exp(Log(base) * -call.Number("beta", 0.75))).value();
}

}  // namespace

void AddNormalizations(OperatorTable& table) {
  table.Add("BatchNormalization", 5, BatchNormalization);
  table.Add("GroupNormalization", 3, GroupNormalization);
  table.Add("InstanceNormalization", 3, InstanceNormalization);
  table.Add("LayerNormalization",
            {2, [](Call& call) { return LayerNormalization(call, true); }});
  table.Add("LpNormalization", 1, LpNormalization);
  table.Add("LRN", 1, LocalResponse);
  table.Add("RMSNormalization",
            {2, [](Call& call) { return LayerNormalization(call, false); }});
}

}  // namespace kiln
