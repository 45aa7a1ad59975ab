#include "compiler/onnx/export.h"

#include <algorithm>
#include <exception>
#include <functional>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "compiler/onnx/export_writer.h"
#include "onnx/checker.h"

namespace kiln {
namespace {

using OnnxType = onnx::TensorProto::DataType;

OnnxType IntegerType(const Value& value) {
  if (value.type == DType::kUint8) return onnx::TensorProto::UINT8;
  if (value.type == DType::kInt16) return onnx::TensorProto::INT16;
  return value.quantization.min >= -8 && value.quantization.max <= 7
             ? onnx::TensorProto::INT4
             : onnx::TensorProto::INT8;
}

bool NeedsOpset21(const Value& value) {
  return value.quantized() && (IntegerType(value) == onnx::TensorProto::INT16 ||
                               IntegerType(value) == onnx::TensorProto::INT4);
}

template <typename T>
bool AllEqual(const std::vector<T>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) ==
         values.end();
}

// How many scales ONNX needs, where there are as many zero points as scales.
int64_t ScaleCount(const Quantization& q) {
  if (AllEqual(q.scale) && AllEqual(q.zero_point)) return 1;
  return std::max(q.scale.size(), q.zero_point.size());
}

// Kiln's filters are (O, H, W, I), and ONNX's (O, I, H, W).
template <typename T>
std::vector<T> ChannelsFirst(const Tensor& weights) {
  const int64_t taps = weights.shape()[1] * weights.shape()[2];
  const int64_t inputs = weights.shape()[3];
  std::vector<T> values(weights.size());
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t filter = i - i % (taps * inputs);
    values[filter + i % inputs * taps + i / inputs % taps] = weights.Get(i);
  }
  return values;
}

void Describe(const Value& value, const std::string& name,
              onnx::ValueInfoProto& info) {
  info.set_name(name);
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(ExportedType(value.type));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const int64_t size : value.shape) shape.add_dim()->set_dim_value(size);
}

class Exporter {
 public:
  Exporter(const Graph& graph, onnx::GraphProto& proto, int opset)
      : graph_(graph),
        proto_(proto),
        writer_(proto, opset),
        stored_(graph.values.size()) {}

  void Write() {
    for (const ValueId id : graph_.inputs) {
      stored_[id] = writer_.Claim(graph_.values[id].name);
      Describe(graph_.values[id], stored_[id], *proto_.add_input());
    }
    for (const ValueId id : graph_.outputs) {
      Describe(graph_.values[id], writer_.Claim(graph_.values[id].name),
               *proto_.add_output());
    }
    for (const Node& node : graph_.nodes) WriteNode(node);
    for (int i = 0; i < graph_.outputs.size(); ++i) {
      writer_.SetScope(proto_.output(i).name());
      writer_.Add("Identity", {Real(graph_.outputs[i])});
      proto_.mutable_node()->rbegin()->set_output(0, proto_.output(i).name());
    }
  }

 private:
  // Writes QuantizeLinear or DequantizeLinear.
  std::string Convert(std::string_view op, const std::string& x, OnnxType type,
                      const Quantization& q, int64_t axis) {
    const int64_t count = ScaleCount(q);
    std::vector<float> scales(count);
    std::vector<int32_t> zeros(count);
    for (int64_t c = 0; c < count; ++c) {
      scales[c] = q.ScaleAt(c);
      zeros[c] = q.ZeroAt(c);
    }
    const Shape shape = count > 1 ? Shape{count} : Shape{};
    OnnxWriter::Attributes attributes;
    if (count > 1) attributes["axis"] = axis;
    return writer_.Add(op,
                       {x, writer_.Floats(shape, scales),
                        writer_.Integers(type, shape, zeros)},
                       attributes);
  }

  std::string Dequantize(ValueId id, const Quantization& q) {
    return Convert("DequantizeLinear", stored_[id],
                   IntegerType(graph_.values[id]), q, 1);
  }

  // The value in float. Each reader gets a DequantizeLinear of its own, which
  // is what lets an engine fuse the two.
  std::string Real(ValueId id) {
    const Value& value = graph_.values[id];
    if (value.quantized()) return Dequantize(id, value.quantization);
    if (stored_[id].empty()) {
      stored_[id] =
          writer_.Floats(value.shape, value.constant->values<float>());
    }
    return stored_[id];
  }

  // QuantizeLinear saturates only at the ends of its type. With `fence`, the
  // clamp is always there, in a form that no engine folds away: ONNX Runtime
  // would otherwise fuse the node into an operator that takes only one scale.
  std::string ClampToRange(const std::string& x, const Value& value,
                           bool fence) {
    const Quantization& q = value.quantization;
    if (!fence && q.max - q.min + 1 == 1 << (8 * ElementBytes(value.type)))
      return x;
    const int64_t count = ScaleCount(q);
    Shape shape(count > 1 ? value.shape.size() : 0, 1);
    if (count > 1) shape[1] = count;
    const auto limit = [&](int32_t level) {
      std::vector<float> reals(count);
      for (int64_t c = 0; c < count; ++c) {
        reals[c] = (level - q.ZeroAt(c)) * q.ScaleAt(c);
      }
      return writer_.Floats(shape, reals);
    };
    if (!fence) return writer_.Add("Clip", {x, limit(q.min), limit(q.max)});
    return writer_.Add("Min",
                       {writer_.Add("Max", {x, limit(q.min)}), limit(q.max)});
  }

  // A Conv's data and weights. Integer weights have the data's scales folded
  // into their own. Where each filter meets just one of those, it is divided
  // out again; otherwise the data is read at a scale of one.
  std::vector<std::string> ConvOperands(const Node& node) {
    const Value& weights = graph_.input(node, kConvWeights);
    const Shape& from = weights.shape;
    const Shape shape = {from[0], from[3], from[1], from[2]};
    if (!weights.quantized()) {
      return {Real(node.inputs[kConvData]),
              writer_.Floats(shape, ChannelsFirst<float>(*weights.constant))};
    }
    Quantization data = graph_.input(node, kConvData).quantization;
    if (from[3] > 1 && !AllEqual(data.scale)) data.scale = {1};
    Quantization own = weights.quantization;
    own.scale.resize(from[0], own.scale[0]);
    const int64_t group_outputs = from[0] / node.op.conv().groups();
    for (int64_t o = 0; o < from[0]; ++o) {
      own.scale[o] /= data.ScaleAt(o / group_outputs);
    }
    const OnnxType type = IntegerType(weights);
    return {Dequantize(node.inputs[kConvData], data),
            Convert("DequantizeLinear",
                    writer_.Integers(type, shape,
                                     ChannelsFirst<int32_t>(*weights.constant)),
                    type, own, 0)};
  }

  void WriteNode(const Node& node) {
    writer_.SetScope(node.name);
    const Value& output = graph_.output(node);
    const auto per_channel = [&](ValueId id) {
      const Value& value = graph_.values[id];
      return !value.constant && ScaleCount(value.quantization) > 1;
    };
    const bool fence = per_channel(node.output) ||
                       std::ranges::any_of(node.inputs, per_channel);
    // With a scale for each channel, the integers move alone. Engines have no
    // 16-bit MaxPool or Resize.
    if (fence && KeepsScale(node.op) &&
        (output.type == DType::kUint8 ||
         !(node.op.has_max_pool() || node.op.has_resample()))) {
      std::vector<std::string> integers;
      for (const ValueId id : node.inputs) integers.push_back(stored_[id]);
      stored_[node.output] = WriteOp(writer_, graph_, node, integers);
      return;
    }
    std::vector<std::string> inputs;
    if (node.op.has_conv()) inputs = ConvOperands(node);
    for (size_t i = inputs.size(); i < node.inputs.size(); ++i) {
      inputs.push_back(Real(node.inputs[i]));
    }
    std::string result = WriteOp(writer_, graph_, node, inputs);
    if (output.quantized()) {
      if (fence || !KeepsScale(node.op))
        result = ClampToRange(result, output, fence);
      result = Convert("QuantizeLinear", result, IntegerType(output),
                       output.quantization, 1);
    }
    stored_[node.output] = result;
  }

  const Graph& graph_;
  onnx::GraphProto& proto_;
  OnnxWriter writer_;
  // By ValueId, the ONNX tensor that holds the value in its own type.
  std::vector<std::string> stored_;
};

}  // namespace

absl::StatusOr<OnnxFile> ExportOnnx(
    const Graph& graph, const std::map<std::string, std::string>& properties) {
  KILN_REQUIRE(!HasDelegate(graph),
               "a delegated subgraph has no ONNX form; export its source "
               "model, or use --vendor-files");
  for (const Node& node : graph.nodes) {
    KILN_REQUIRE(
        CanWrite(node.op), "node '", node.name, "' (", OpName(node.op),
        ") cannot be exported; cut the model before it with --output-nodes");
  }
  OnnxFile file;
  const bool wide = std::ranges::any_of(graph.values, NeedsOpset21);
  file.opset = wide ? 21 : 13;
  file.per_channel_activations =
      std::ranges::count_if(graph.values, [](const Value& value) {
        return !value.constant && ScaleCount(value.quantization) > 1;
      });

  onnx::ModelProto model;
  model.set_ir_version(wide ? 10 : 7);
  model.add_opset_import()->set_version(file.opset);
  model.set_producer_name("kiln");
  for (const auto& [key, value] : properties) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  model.mutable_graph()->set_name("main");
  Exporter(graph, *model.mutable_graph(), file.opset).Write();
  KILN_REQUIRE(model.ByteSizeLong() <= kMaxFileBytes,
               "the model is over ONNX's limit of 2 GB for one file");
  try {
    onnx::checker::check_model(model, /*full_check=*/true);
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    return absl::InternalError(absl::StrCat(
        "ONNX refuses the export: ", message.substr(0, message.find('\n'))));
  }
  file.bytes = model.SerializeAsString();
  return file;
}

}  // namespace kiln
