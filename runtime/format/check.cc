#include "runtime/format/check.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "runtime/format/image_input.h"
#include "runtime/format/shapes.h"
#include "runtime/format/sum_bound.h"

namespace kiln {
namespace {

absl::Status CheckQuantization(const Value& value) {
  const Quantization& q = value.quantization;
  const size_t axis = value.constant ? 0 : 1;
  const int64_t channels = axis < value.shape.size() ? value.shape[axis] : 1;
  for (const size_t count : {q.scale.size(), q.zero_point.size()}) {
    KILN_REQUIRE(count == 1 || count == channels,
                 "its scales do not fit its channels");
  }
  const int32_t levels = 1 << (8 * ElementBytes(value.type));
  const int32_t lowest = value.type == DType::kUint8 ? 0 : -levels / 2;
  KILN_REQUIRE(lowest <= q.min && q.min < q.max && q.max < lowest + levels,
               "its range does not fit its type");
  for (const float scale : q.scale) {
    KILN_REQUIRE(std::isnormal(scale) && scale > 0, "it has a scale of ",
                 scale);
  }
  for (const int32_t zero : q.zero_point) {
    KILN_REQUIRE(value.constant ? zero == 0 : zero >= q.min && zero <= q.max,
                 "it has a zero point of ", zero);
  }
  return absl::OkStatus();
}

absl::Status CheckValue(const Value& value) {
  KILN_RETURN_IF_ERROR(CheckShape(value.shape));
  KILN_REQUIRE(ElementCount(value.shape) > 0, "it is empty (",
               ShapeText(value.shape), ")");
  if (value.constant) {
    KILN_REQUIRE(value.constant->type() == value.type &&
                     value.constant->shape() == value.shape,
                 "its data does not fit it");
  }
  KILN_REQUIRE(value.constant
                   ? !IsExact(value.type) && value.type != DType::kUint8
                   : value.type != DType::kInt8,
               "the runtime does not compute with ", TypeName(value.type));
  KILN_REQUIRE(value.quantized() ==
                   (value.type != DType::kFloat32 && !IsExact(value.type)),
               "integers, and only they, need scales");
  return value.quantized() ? CheckQuantization(value) : absl::OkStatus();
}

absl::Status CheckConv(const Graph& graph, const Node& node) {
  const Value& weights = graph.input(node, kConvWeights);
  const Value& bias = graph.input(node, kConvBias);
  KILN_REQUIRE(weights.constant && bias.constant,
               "its weights and bias must be constants");
  KILN_REQUIRE(weights.quantized() == graph.input(node, kConvData).quantized(),
               "its input and weights must both be float or both integer");
  KILN_REQUIRE(!weights.quantized() || SumBound(graph, node) < kSumLimit,
               "its sums could overflow 32 bits");
  return absl::OkStatus();
}

bool IsPlainFileName(std::string_view name) {
  return !name.empty() && name.size() <= 64 && name[0] != '.' &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
         });
}

absl::Status CheckDelegate(const Graph& graph, const Node& node) {
  const format::Delegate& op = node.op.delegate();
  KILN_REQUIRE(IsPlainFileName(op.runner()),
               "its runner must be a name of 1 to 64 letters, digits, dots, "
               "dashes and underscores, not a path");
  std::set<std::string_view> file_names;
  for (const format::Delegate::File& file : op.files()) {
    KILN_REQUIRE(
        IsPlainFileName(file.name()) && file_names.insert(file.name()).second,
        "each of its files needs a distinct name of 1 to 64 letters, digits, "
        "dots, dashes and underscores, not a path");
  }
  // The bound keeps a sum over all nodes within 64 bits.
  KILN_REQUIRE(op.mac_count() >= 0 && op.mac_count() < int64_t{1} << 42,
               "its mac_count is ", op.mac_count());
  KILN_REQUIRE(std::isfinite(op.estimate().seconds()) &&
                   op.estimate().seconds() >= 0 && op.estimate().cycles() >= 0,
               "its estimate must be finite and not negative");
  KILN_REQUIRE(op.inputs().empty() || op.inputs_size() == node.inputs.size(),
               "it declares ", op.inputs_size(), " inputs but has ",
               node.inputs.size());
  for (int i = 0; i < op.inputs_size(); ++i) {
    if (!op.inputs(i).has_image()) continue;
    KILN_RETURN_IF_ERROR(About(
        absl::StrCat("input ", i),
        CheckImageInput(op.inputs(i).image(), graph.input(node, i).shape)));
  }
  for (const std::vector<ValueId>& ids : {node.inputs, GetOutputs(node)}) {
    for (const ValueId id : ids) {
      const Value& value = graph.values[id];
      KILN_REQUIRE(value.type == DType::kFloat32, "tensor '", value.name,
                   "' is ", TypeName(value.type),
                   ", but a runner takes and returns float32");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNode(const Graph& graph, const Node& node) {
  KILN_ASSIGN_OR_RETURN(const std::vector<Shape> shapes,
                        InferShapes(graph, node));
  const std::vector<ValueId> outputs = GetOutputs(node);
  KILN_REQUIRE(shapes.size() == outputs.size(), "it gives ", shapes.size(),
               " outputs, not ", outputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Shape& stored = graph.values[outputs[i]].shape;
    KILN_REQUIRE(shapes[i] == stored, "it gives ", ShapeText(shapes[i]),
                 ", not ", ShapeText(stored));
  }
  if (node.op.has_delegate()) return CheckDelegate(graph, node);
  const Value& output = graph.output(node);
  KILN_REQUIRE(IsExact(output.type) == node.op.indexed().has_narrow() &&
                   !(node.op.has_indexed() && output.quantized()),
               "it cannot give ", TypeName(output.type));
  for (int i = 0; i < node.inputs.size(); ++i) {
    const Value& input = graph.input(node, i);
    KILN_REQUIRE(
        !IsExact(input.type) && !(node.op.has_indexed() && input.quantized()),
        "it cannot take ", TypeName(input.type));
    KILN_REQUIRE(!input.constant || !input.quantized() ||
                     (node.op.has_conv() && i == kConvWeights),
                 "only weights can be integer constants");
    KILN_REQUIRE(!KeepsScale(node.op) ||
                     (input.type == output.type &&
                      input.quantization.min >= output.quantization.min &&
                      input.quantization.max <= output.quantization.max),
                 "it cannot change its input's type or range");
  }
  return node.op.has_conv() ? CheckConv(graph, node) : absl::OkStatus();
}

}  // namespace

absl::Status CheckGraph(const Graph& graph) {
  KILN_REQUIRE(graph.nodes.size() <= kMaxNodes, graph.nodes.size(),
               " nodes is over the limit of ", kMaxNodes);
  KILN_REQUIRE(!graph.inputs.empty() && !graph.outputs.empty(),
               "the model needs inputs and outputs");
  std::vector<bool> ready;
  for (const Value& value : graph.values) {
    KILN_RETURN_IF_ERROR(
        About(absl::StrCat("tensor '", value.name, "'"), CheckValue(value)));
    ready.push_back(value.constant != nullptr);
  }
  const auto is_ready = [&](ValueId id) {
    return id >= 0 && id < ready.size() && ready[id];
  };
  const auto define = [&](ValueId id) {
    if (id < 0 || id >= ready.size() || ready[id]) return false;
    ready[id] = true;
    return true;
  };
  for (const ValueId id : graph.inputs) {
    KILN_REQUIRE(define(id) && graph.values[id].type == DType::kFloat32,
                 "each input must be a float tensor of its own");
  }
  for (const Node& node : graph.nodes) {
    KILN_REQUIRE(std::ranges::all_of(node.inputs, is_ready), "node '",
                 node.name, "' reads a tensor before it is made");
    KILN_REQUIRE(std::ranges::all_of(GetOutputs(node), define), "node '",
                 node.name, "' has no output of its own");
    KILN_RETURN_IF_ERROR(
        About(absl::StrCat("node '", node.name, "'"), CheckNode(graph, node)));
  }
  KILN_REQUIRE(!std::ranges::contains(ready, false), "a tensor is never made");
  KILN_REQUIRE(std::set(graph.outputs.begin(), graph.outputs.end()).size() ==
                   graph.outputs.size(),
               "each output must be a tensor of its own");
  for (const ValueId id : graph.outputs) {
    KILN_REQUIRE(is_ready(id) &&
                     graph.values[id].quantization.scale.size() <= 1 &&
                     graph.values[id].quantization.zero_point.size() <= 1,
                 "each output must be floats, or integers with one scale");
  }
  for (const auto& [output, axis, count] : graph.counts) {
    KILN_REQUIRE(output >= 0 && output < count &&
                     count < graph.outputs.size() &&
                     graph.values[graph.outputs[count]].type == DType::kInt64,
                 "an output's count is not an int64 output");
    const Value& value = graph.values[graph.outputs[output]];
    KILN_REQUIRE(
        axis >= 0 && axis < value.shape.size() &&
            ElementCount(std::span(value.shape).first(axis)) == 1,
        "output '", value.name,
        "': only its outermost axis can have a size that depends on the data");
  }
  return absl::OkStatus();
}

}  // namespace kiln
