#ifndef KILN_RUNTIME_FORMAT_GRAPH_H_
#define KILN_RUNTIME_FORMAT_GRAPH_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/format/op.pb.h"
#include "runtime/format/tensor.h"

namespace kiln {

// An integer q stands for (q - zero_point) * scale. There is one scale for the
// tensor, or one for each channel: axis 1 of an activation, axis 0 of weights.
struct Quantization {
  std::vector<float> scale;
  std::vector<int32_t> zero_point;
  // Every q lies in [min, max].
  int32_t min = 0;
  int32_t max = 0;

  float ScaleAt(int64_t channel) const {
    return scale[scale.size() == 1 ? 0 : channel];
  }
  int32_t ZeroAt(int64_t channel) const {
    return zero_point[zero_point.size() == 1 ? 0 : channel];
  }
  bool operator==(const Quantization&) const = default;
};

// An index into Graph::values.
using ValueId = int;

struct Value {
  std::string name;
  DType type = DType::kFloat32;
  Shape shape;
  // Empty for float values.
  Quantization quantization;
  // Set for weights and other constants.
  std::shared_ptr<const Tensor> constant;

  bool quantized() const { return !quantization.scale.empty(); }
  int64_t bytes() const { return ElementCount(shape) * ElementBytes(type); }
};

struct Node {
  // The source model's name for the node that this one came from.
  std::string name;
  format::Op op;
  std::vector<ValueId> inputs;
  // The first output, and the others. Only a Delegate has others.
  ValueId output = -1;
  std::vector<ValueId> extra_outputs = {};
};

// All of a node's outputs, in order.
std::vector<ValueId> GetOutputs(const Node& node);

// The positions of a Conv's inputs.
enum ConvInput : uint8_t { kConvData, kConvWeights, kConvBias, kConvResidual };

// An output whose size depends on the data. It is planned at its bound, and
// another output says how many positions on its axis mean anything.
struct OutputCount {
  // `output` and `count` are positions in Graph::outputs.
  int output = 0;
  int axis = 0;
  int count = 0;
};

// A typed program in the order that it runs. The compiler rewrites it, the file
// stores it and the runtime runs it. Copies share their constants.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<OutputCount> counts;

  const Value& input(const Node& node, int position) const {
    return values[node.inputs[position]];
  }
  const Value& output(const Node& node) const { return values[node.output]; }
};

// Such as "conv" or "max_pool".
std::string OpName(const format::Op& op);

// Whether the op only moves or selects elements, so that integers pass through
// it with their scales.
bool KeepsScale(const format::Op& op);

// Whether the op's result can share its input's memory.
bool IsView(const format::Op& op);

// Whether each of a Conv's outputs reads the one input channel of its own.
bool IsDepthwise(const Graph& graph, const Node& node);

// The multiply-accumulates of a Conv, MatMul or Delegate; zero for other ops.
int64_t MultiplyCount(const Graph& graph, const Node& node);

int64_t WeightBytes(const Graph& graph);

bool HasDelegate(const Graph& graph);

// For each value, the position of the node that makes it, or -1.
std::vector<int> Producers(const Graph& graph);

// For each value, the positions of the nodes that read it, once for each read.
std::vector<std::vector<int>> Consumers(const Graph& graph);

// For each value, the position of the last node that reads it: past the end for
// an output, and -1 if nothing does.
std::vector<int> LastUses(const Graph& graph);

}  // namespace kiln

#endif  // KILN_RUNTIME_FORMAT_GRAPH_H_
