#ifndef KILN_COMPILER_ONNX_EXPORT_WRITER_H_
#define KILN_COMPILER_ONNX_EXPORT_WRITER_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "onnx/onnx_pb.h"
#include "runtime/format/graph.h"

namespace kiln {

// Appends nodes and constants to an ONNX graph, and keeps their names unique.
// Each call returns the name of the tensor that it made.
class OnnxWriter {
 public:
  using Attribute = std::variant<int64_t, float, std::string, Shape>;
  using Attributes = std::map<std::string, Attribute>;

  OnnxWriter(onnx::GraphProto& graph, int opset)
      : graph_(graph), opset_(opset) {}

  int opset() const { return opset_; }
  // What follows is named after `scope`.
  void SetScope(std::string scope) { scope_ = std::move(scope); }
  // `name`, or `name` with a number if that is taken.
  std::string Claim(const std::string& name);

  std::string Add(std::string_view op, const std::vector<std::string>& inputs,
                  const Attributes& attributes = {});
  // Gives the last node one more output.
  std::string AddOutput();
  std::string Floats(const Shape& shape, std::span<const float> values);
  std::string Float(float value) { return Floats({}, {&value, 1}); }
  std::string Int64s(const Shape& values);
  std::string Integers(onnx::TensorProto::DataType type, const Shape& shape,
                       std::span<const int32_t> values);

 private:
  std::string Constant(onnx::TensorProto::DataType type, const Shape& shape,
                       std::string_view bytes);

  onnx::GraphProto& graph_;
  int opset_;
  std::string scope_;
  // How often each name has been asked for.
  absl::flat_hash_map<std::string, int> claims_;
};

// The type of an exported input or output. Quantized ones become floats.
onnx::TensorProto::DataType ExportedType(DType type);

bool CanWrite(const format::Op& op);

// Writes what `node` computes, on the tensors named `inputs`.
std::string WriteOp(OnnxWriter& writer, const Graph& graph, const Node& node,
                    const std::vector<std::string>& inputs);

}  // namespace kiln

#endif  // KILN_COMPILER_ONNX_EXPORT_WRITER_H_
