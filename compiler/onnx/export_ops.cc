// Each primitive as ONNX operators.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "absl/log/log.h"
#include "compiler/ir/resample.h"
#include "compiler/onnx/export_writer.h"

namespace kiln {
namespace {

using Names = std::vector<std::string>;

std::string WriteStep(OnnxWriter& w, const format::Formula::Step& step,
                      const Names& registers) {
  const auto at = [&](int i) {
    const format::Formula::Operand& operand = step.operands(i);
    return operand.has_reg() ? registers[operand.reg()]
                             : w.Float(operand.constant());
  };
  const auto fixed = [&](int i) -> std::optional<float> {
    if (step.operands(i).has_reg()) return std::nullopt;
    return step.operands(i).constant();
  };
  const auto hard_sigmoid = [&](float slope, float offset) {
    return w.Add("HardSigmoid", {at(0)}, {{"alpha", slope}, {"beta", offset}});
  };
  const auto as_float = [&](const std::string& truth) {
    return w.Add("Where", {truth, w.Float(1), w.Float(0)});
  };
  // clang-format off
  switch (step.function()) {
    case format::ADD: return w.Add("Add", {at(0), at(1)});
    case format::SUB: return w.Add("Sub", {at(0), at(1)});
    case format::MUL: return w.Add("Mul", {at(0), at(1)});
    case format::DIV: return w.Add("Div", {at(0), at(1)});
    case format::MIN: return w.Add("Min", {at(0), at(1)});
    case format::ABS: return w.Add("Abs", {at(0)});
    case format::SQRT: return w.Add("Sqrt", {at(0)});
    case format::EXP: return w.Add("Exp", {at(0)});
    case format::SIGMOID: return w.Add("Sigmoid", {at(0)});
    case format::TANH: return w.Add("Tanh", {at(0)});
    case format::LOG: return w.Add("Log", {at(0)});
    case format::ERF: return w.Add("Erf", {at(0)});
    case format::FLOOR: return w.Add("Floor", {at(0)});
    case format::LESS: return as_float(w.Add("Less", {at(0), at(1)}));
    case format::EQUAL: return as_float(w.Add("Equal", {at(0), at(1)}));
    case format::SELECT: return w.Add("Where", {w.Add("Equal", {at(0), w.Float(0)}), at(2), at(1)});
    // clang-format on
    case format::MAX:
      if (fixed(1) == 0) return w.Add("Relu", {at(0)});
      return w.Add("Max", {at(0), at(1)});
    case format::CLAMP:
      if (fixed(1) == 0 && fixed(2) >= std::numeric_limits<float>::max()) {
        return w.Add("Relu", {at(0)});
      }
      if (fixed(1) && fixed(2)) return w.Add("Clip", {at(0), at(1), at(2)});
      return w.Add("Min", {w.Add("Max", {at(0), at(1)}), at(2)});
    case format::LEAKY_RELU:
      if (fixed(1)) return w.Add("LeakyRelu", {at(0)}, {{"alpha", *fixed(1)}});
      return w.Add("PRelu", {at(0), at(1)});
    case format::SILU:
    case format::COARSE_SILU:
      return w.Add("Mul", {at(0), w.Add("Sigmoid", {at(0)})});
    case format::HARD_SIGMOID:
      if (fixed(1) && fixed(2)) return hard_sigmoid(*fixed(1), *fixed(2));
      return w.Add("Clip", {w.Add("Add", {w.Add("Mul", {at(0), at(1)}), at(2)}),
                            w.Float(0), w.Float(1)});
    case format::HARD_SWISH:
      return w.Add("Mul", {at(0), hard_sigmoid(1.0f / 6, 0.5f)});
    default:
      LOG(FATAL) << "no ONNX form for function " << step.function();
  }
}

std::string WriteFormula(OnnxWriter& w, const format::Formula& formula,
                         Names registers) {
  for (const format::Formula::Step& step : formula.steps()) {
    registers.push_back(WriteStep(w, step, registers));
  }
  return registers.back();
}

OnnxWriter::Attributes Windows(const format::Window& rows,
                               const format::Window& cols) {
  return {{"kernel_shape", Shape{rows.size(), cols.size()}},
          {"strides", Shape{rows.stride(), cols.stride()}},
          {"dilations", Shape{rows.dilation(), cols.dilation()}},
          {"pads", Shape{rows.pad_before(), cols.pad_before(), rows.pad_after(),
                         cols.pad_after()}}};
}

std::string WriteConv(OnnxWriter& w, const format::Conv& conv,
                      const Names& in) {
  OnnxWriter::Attributes attributes = Windows(conv.rows(), conv.cols());
  attributes["group"] = int64_t{conv.groups()};
  const std::string sum = w.Add(
      "Conv", {in[kConvData], in[kConvWeights], in[kConvBias]}, attributes);
  std::string result = WriteFormula(w, conv.activation(), {sum});
  if (in.size() <= kConvResidual) return result;
  return WriteFormula(w, conv.after_add(),
                      {w.Add("Add", {result, in[kConvResidual]})});
}

std::string WriteReduce(OnnxWriter& w, const format::Reduce& reduce,
                        const std::string& x) {
  const bool is_sum = reduce.kind() == format::Reduce::SUM;
  const char* op = is_sum                                  ? "ReduceSum"
                   : reduce.kind() == format::Reduce::MEAN ? "ReduceMean"
                                                           : "ReduceMax";
  const Shape axes = {reduce.axis()};
  if (is_sum || w.opset() >= 18) return w.Add(op, {x, w.Int64s(axes)});
  return w.Add(op, {x}, {{"axes", axes}});
}

// Any table at all, as gathers.
std::string WriteTable(OnnxWriter& w, const format::Resample::Axis& table,
                       const std::string& x, int64_t axis, int64_t size) {
  Shape index(table.index().begin(), table.index().end());
  std::string from = w.Add("Gather", {x, w.Int64s(index)}, {{"axis", axis}});
  if (table.fraction().empty()) return from;
  for (int64_t& i : index) i = std::min(i + 1, size - 1);
  const std::string to =
      w.Add("Gather", {x, w.Int64s(index)}, {{"axis", axis}});
  Shape shape(4, 1);
  shape[axis] = index.size();
  return w.Add("Add",
               {from, w.Add("Mul", {w.Add("Sub", {to, from}),
                                    w.Floats(shape, table.fraction())})});
}

std::string WriteResample(OnnxWriter& w, const format::Resample& op,
                          const std::string& x, const Shape& from,
                          const Shape& to) {
  const auto follows = [&](const char* mode) {
    return MatchesResize(op, from, mode);
  };
  if (!op.rows().fraction().empty()) {
    for (const char* mode : {"half_pixel", "asymmetric", "align_corners"}) {
      if (!follows(mode)) continue;
      return w.Add(
          "Resize", {x, "", "", w.Int64s(to)},
          {{"mode", "linear"}, {"coordinate_transformation_mode", mode}});
    }
  } else if (to[2] % from[2] == 0 && to[3] % from[3] == 0 &&
             follows("asymmetric")) {
    // At other ratios, engines round a position that falls on a border apart.
    const std::vector<float> scales = {1, 1, 1.0f * to[2] / from[2],
                                       1.0f * to[3] / from[3]};
    return w.Add("Resize", {x, "", w.Floats({4}, scales)},
                 {{"mode", "nearest"},
                  {"coordinate_transformation_mode", "asymmetric"},
                  {"nearest_mode", "floor"}});
  }
  return WriteTable(w, op.rows(), WriteTable(w, op.cols(), x, 3, from[3]), 2,
                    from[2]);
}

std::string WriteExpectation(OnnxWriter& w, format::Reduce op,
                             const std::string& x, const Shape& shape) {
  Shape along(shape.size() - op.axis(), 1);
  along[0] = shape[op.axis()];
  std::vector<float> positions(along[0]);
  std::iota(positions.begin(), positions.end(), 0);
  const std::string weighted =
      w.Add("Mul", {w.Add("Softmax", {x}, {{"axis", int64_t{op.axis()}}}),
                    w.Floats(along, positions)});
  op.set_kind(format::Reduce::SUM);
  return WriteReduce(w, op, weighted);
}

std::string WriteSlice(OnnxWriter& w, const format::Slice& slice,
                       const std::string& x) {
  const int64_t end = slice.start() + (slice.count() - 1) * slice.step() + 1;
  return w.Add("Slice", {x, w.Int64s({slice.start()}), w.Int64s({end}),
                         w.Int64s({slice.axis()}), w.Int64s({slice.step()})});
}

std::string WriteIndexed(OnnxWriter& w, const Graph& graph, const Node& node,
                         const Names& in) {
  const format::Indexed& op = node.op.indexed();
  const Shape& shape = graph.output(node).shape;
  const auto cast = [&](const std::string& x, DType type) {
    return w.Add("Cast", {x}, {{"to", int64_t{ExportedType(type)}}});
  };
  if (op.has_narrow()) return cast(in[0], graph.output(node).type);
  if (op.has_take()) {
    Shape values = shape;
    values[op.take().axis()] = 1;
    return w.Add(
        "GatherElements",
        {w.Add("Expand", {in[0], w.Int64s(values)}),
         w.Add("Expand", {cast(in[1], DType::kInt64), w.Int64s(shape)})},
        {{"axis", int64_t{op.take().axis()}}});
  }
  const format::Indexed::Rank& rank = op.rank();
  if (rank.count() == 1) {
    return cast(w.Add(rank.smallest() ? "ArgMin" : "ArgMax", in,
                      {{"axis", int64_t{rank.axis()}},
                       {"select_last_index", int64_t{rank.last_wins()}}}),
                DType::kFloat32);
  }
  w.Add(
      "TopK", {in[0], w.Int64s({rank.count()})},
      {{"axis", int64_t{rank.axis()}}, {"largest", int64_t{!rank.smallest()}}});
  return cast(w.AddOutput(), DType::kFloat32);
}

}  // namespace

onnx::TensorProto::DataType ExportedType(DType type) {
  if (type == DType::kInt64) return onnx::TensorProto::INT64;
  if (type == DType::kInt32) return onnx::TensorProto::INT32;
  return type == DType::kBool ? onnx::TensorProto::BOOL
                              : onnx::TensorProto::FLOAT;
}

bool CanWrite(const format::Op& op) {
  return !op.indexed().has_sample() && !op.indexed().has_roi_align() &&
         !op.indexed().has_suppress();
}

std::string WriteOp(OnnxWriter& writer, const Graph& graph, const Node& node,
                    const Names& inputs) {
  const format::Op& op = node.op;
  const std::string& x = inputs[0];
  const Shape& shape = graph.output(node).shape;
  const auto list = [](const auto& field) {
    return Shape(field.begin(), field.end());
  };
  const auto axis = [](const auto& message) {
    return OnnxWriter::Attributes{{"axis", int64_t{message.axis()}}};
  };
  switch (op.kind_case()) {
    case format::Op::kConv:
      return WriteConv(writer, op.conv(), inputs);
    case format::Op::kMap:
      return WriteFormula(writer, op.map().formula(), inputs);
    case format::Op::kMatMul:
      return writer.Add("MatMul", inputs);
    case format::Op::kMaxPool:
      return writer.Add("MaxPool", inputs,
                        Windows(op.max_pool().rows(), op.max_pool().cols()));
    case format::Op::kReduce:
      if (op.reduce().kind() == format::Reduce::EXPECTATION) {
        return WriteExpectation(writer, op.reduce(), x,
                                graph.input(node, 0).shape);
      }
      return WriteReduce(writer, op.reduce(), x);
    case format::Op::kSoftmax:
      return writer.Add("Softmax", inputs, axis(op.softmax()));
    case format::Op::kResample:
      return WriteResample(writer, op.resample(), x, graph.input(node, 0).shape,
                           shape);
    case format::Op::kGather:
      return writer.Add("Gather",
                        {x, writer.Int64s(list(op.gather().indices()))},
                        axis(op.gather()));
    case format::Op::kReshape:
      return writer.Add("Reshape", {x, writer.Int64s(shape)});
    case format::Op::kTranspose:
      return writer.Add("Transpose", inputs,
                        {{"perm", list(op.transpose().perm())}});
    case format::Op::kSlice:
      return WriteSlice(writer, op.slice(), x);
    case format::Op::kConcat:
      return writer.Add("Concat", inputs, axis(op.concat()));
    case format::Op::kIndexed:
      return WriteIndexed(writer, graph, node, inputs);
    case format::Op::kDelegate:
    case format::Op::KIND_NOT_SET:
      break;
  }
  LOG(FATAL) << "no ONNX form for " << OpName(op);
}

}  // namespace kiln
