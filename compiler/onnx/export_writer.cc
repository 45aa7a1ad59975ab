#include "compiler/onnx/export_writer.h"

#include "absl/strings/str_cat.h"
#include "onnx/defs/attr_proto_util.h"

namespace kiln {

std::string OnnxWriter::Claim(const std::string& name) {
  std::string unique = name;
  while (unique.empty() || !claims_.emplace(unique, 0).second) {
    unique = absl::StrCat(name, "_", ++claims_[name]);
  }
  return unique;
}

std::string OnnxWriter::Add(std::string_view op,
                            const std::vector<std::string>& inputs,
                            const Attributes& attributes) {
  onnx::NodeProto& node = *graph_.add_node();
  node.set_op_type(op);
  node.set_name(Claim(absl::StrCat(scope_, "/", op)));
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.add_output(Claim(node.name() + "_output"));
  for (const auto& [name, attribute] : attributes) {
    *node.add_attribute() = std::visit(
        [&](const auto& value) { return onnx::MakeAttribute(name, value); },
        attribute);
  }
  return node.output(0);
}

std::string OnnxWriter::AddOutput() {
  onnx::NodeProto& node = *graph_.mutable_node()->rbegin();
  const std::string name = Claim(node.output(0));
  node.add_output(name);
  return name;
}

std::string OnnxWriter::Floats(const Shape& shape,
                               std::span<const float> values) {
  return Constant(onnx::TensorProto::FLOAT, shape,
                  TensorView{DType::kFloat32, shape, values.data()}.bytes());
}

std::string OnnxWriter::Int64s(const Shape& values) {
  const Shape shape = {std::ssize(values)};
  return Constant(onnx::TensorProto::INT64, shape,
                  TensorView{DType::kInt64, shape, values.data()}.bytes());
}

std::string OnnxWriter::Integers(onnx::TensorProto::DataType type,
                                 const Shape& shape,
                                 std::span<const int32_t> values) {
  const int nibbles = type == onnx::TensorProto::INT4    ? 1
                      : type == onnx::TensorProto::INT16 ? 4
                                                         : 2;
  // Little-endian, down to the halves of a byte.
  std::string bytes((values.size() * nibbles + 1) / 2, '\0');
  for (size_t i = 0; i < values.size() * nibbles; ++i) {
    const int nibble = (values[i / nibbles] >> (i % nibbles * 4)) & 15;
    bytes[i / 2] |= static_cast<char>(nibble << (i % 2 * 4));
  }
  return Constant(type, shape, bytes);
}

std::string OnnxWriter::Constant(onnx::TensorProto::DataType type,
                                 const Shape& shape, std::string_view bytes) {
  onnx::TensorProto& tensor = *graph_.add_initializer();
  tensor.set_name(Claim(scope_ + "/constant"));
  tensor.set_data_type(type);
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  tensor.set_raw_data(bytes);
  return tensor.name();
}

}  // namespace kiln
