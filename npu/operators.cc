#include "npu/operators.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "compiler/fallback.h"
#include "compiler/ir/resample.h"
#include "compiler/source/geometry.h"

namespace kiln::npu {
namespace {

bool IsConstantOperand(const Graph& graph, const Node& node, int position) {
  const format::Formula::Operand& operand =
      node.op.map().formula().steps(0).operands(position);
  return !operand.has_reg() || graph.input(node, operand.reg()).constant;
}

std::string GetFunctionName(const Graph& graph, const Node& node) {
  const format::Formula::Step& step = node.op.map().formula().steps(0);
  const bool has_fixed_parameters =
      std::none_of(step.operands().begin() + 1, step.operands().end(),
                   [](const auto& operand) { return operand.has_reg(); });
  const auto is_zero = [&](int position) {
    return has_fixed_parameters && step.operands(position).constant() == 0;
  };
  switch (step.function()) {
    case format::ADD:
      return "Add";
    case format::MUL:
      return "Mul";
    case format::SUB:
      return IsConstantOperand(graph, node, 1) ? "Add" : "Sub";
    case format::DIV:
      return IsConstantOperand(graph, node, 1) ? "Mul" : "Div";
    case format::MAX:
      return is_zero(1) ? "Relu" : "Max";
    case format::CLAMP:
      if (!has_fixed_parameters) return "Min";
      return is_zero(1) && step.operands(2).constant() >=
                               std::numeric_limits<float>::max()
                 ? "Relu"
                 : "Clip";
    case format::LEAKY_RELU:
      return has_fixed_parameters ? "LeakyRelu" : "PRelu";
    case format::SILU:
    case format::COARSE_SILU:
      return "SiLU";
    case format::HARD_SIGMOID:
      return has_fixed_parameters ? "HardSigmoid" : "Min";
    case format::HARD_SWISH:
      return "HardSwish";
    case format::SELECT:
      return "Where";
    default:
      std::string name =
          absl::AsciiStrToLower(format::Function_Name(step.function()));
      name[0] = absl::ascii_toupper(name[0]);
      return name;
  }
}

bool IsMeanOver(const Node* node, int axis) {
  return node != nullptr && node->op.has_reduce() &&
         node->op.reduce().kind() == format::Reduce::MEAN &&
         node->op.reduce().axis() == axis;
}

// Whether the shape is 1 x (1 or C) x 1 x 1.
bool IsPerChannel(const Shape& shape) {
  return ElementCount(shape) == shape[1];
}

bool IsStandardResize(const format::Resample& op, const Shape& from,
                      const Shape& to) {
  if (!op.rows().fraction().empty())
    return MatchesResize(op, from, "half_pixel");
  return to[2] % from[2] == 0 && to[3] % from[3] == 0 &&
         MatchesResize(op, from, "asymmetric");
}

}  // namespace

bool IsConstantArithmetic(const Graph& graph, const Node& node) {
  const format::Formula& formula = node.op.map().formula();
  if (formula.steps_size() != 1) return false;
  const std::string name = GetFunctionName(graph, node);
  return (name == "Add" || name == "Mul") &&
         (IsConstantOperand(graph, node, 0) ||
          IsConstantOperand(graph, node, 1));
}

OperatorIndex::OperatorIndex(const Graph& graph)
    : graph_(graph),
      producers_(Producers(graph)),
      consumers_(Consumers(graph)) {}

const Node* OperatorIndex::FindProducer(ValueId id) const {
  return producers_[id] < 0 ? nullptr : &graph_.nodes[producers_[id]];
}

const Node* OperatorIndex::FindSoleConsumer(ValueId id) const {
  if (consumers_[id].size() != 1 || std::ranges::contains(graph_.outputs, id))
    return nullptr;
  return &graph_.nodes[consumers_[id][0]];
}

bool OperatorIndex::StartsGlobalAverage(const Node* node) const {
  return IsMeanOver(node, 2) && IsMeanOver(FindSoleConsumer(node->output), 3);
}

std::string OperatorIndex::GetName(const Node& node) const {
  switch (node.op.kind_case()) {
    case format::Op::kMap:
      if (node.op.map().formula().steps_size() == 1)
        return GetFunctionName(graph_, node);
      return node.op.map().formula().steps().empty() ? "Identity" : "Formula";
    case format::Op::kReduce:
      if (StartsGlobalAverage(&node) ||
          StartsGlobalAverage(FindProducer(node.inputs[0])))
        return "GlobalAveragePool";
      return "Reduce";
    case format::Op::kResample:
      return "Resize";
    case format::Op::kIndexed:
      return OpName(node.op);
    default:
      return std::string(format::Op::descriptor()
                             ->FindFieldByNumber(node.op.kind_case())
                             ->message_type()
                             ->name());
  }
}

std::string OperatorIndex::FindOperandProblem(const Node& node) const {
  const Shape& result = graph_.output(node).shape;
  for (const ValueId id : node.inputs) {
    const Value& input = graph_.values[id];
    if (node.op.has_conv() && input.constant && id != node.inputs[kConvData])
      continue;
    if (input.shape.size() != 4 || result.size() != 4)
      return "only tensors of rank 4 are delegated";
    if (input.constant &&
        !(IsConstantArithmetic(graph_, node) && IsPerChannel(input.shape)))
      return "it reads a constant tensor";
    if (node.op.has_map() && input.shape != result &&
        !(IsPerChannel(input.shape) &&
          (input.constant || input.shape[1] == result[1])))
      return "it broadcasts along axes other than the rows and columns";
  }
  const Shape& data = graph_.input(node, 0).shape;
  if (node.op.has_gather() && node.op.gather().axis() != 1)
    return "it gathers along an axis other than the channels";
  if (node.op.has_softmax() && node.op.softmax().axis() != 3)
    return "its softmax is not over the last axis";
  if (node.op.has_resample() &&
      !IsStandardResize(node.op.resample(), data, result))
    return "it is neither half-pixel bilinear nor nearest by whole factors";
  return "";
}

std::string OperatorIndex::FindCpuReason(const Node& node,
                                         const Target& target) const {
  SourceNode record = {.onnx_type = GetName(node)};
  if (!std::ranges::contains(target.toolchain().operators(),
                             record.onnx_type)) {
    return absl::StrCat(target.name(), " has no int8 ", record.onnx_type,
                        " that takes Kiln's scales");
  }
  if (std::string problem = FindOperandProblem(node); !problem.empty())
    return problem;
  RecordWindows(graph_, node, record);
  if (node.op.has_resample()) {
    record.mode =
        node.op.resample().rows().fraction().empty() ? "nearest" : "linear";
    RecordResizedAxes(graph_.input(node, 0).shape, graph_.output(node).shape,
                      record);
  }
  return FindExceededLimit(record, target);
}

bool OperatorIndex::IsFusedWithConsumer(const Node& node,
                                        const Target& target) const {
  if (StartsGlobalAverage(&node)) return true;
  const Node* consumer = FindSoleConsumer(node.output);
  if (consumer == nullptr || IsConstantArithmetic(graph_, *consumer) ||
      graph_.input(*consumer, 0).shape !=
          graph_.values[consumer->inputs.back()].shape)
    return false;
  // Only the operand that is computed last can stay in the accumulator.
  return std::ranges::max(consumer->inputs, {},
                          [&](ValueId id) { return producers_[id]; }) ==
             node.output &&
         std::ranges::contains(
             target.toolchain().fused_pairs(),
             absl::StrCat(GetName(node), " ", GetName(*consumer)));
}

}  // namespace kiln::npu
