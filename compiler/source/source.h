#ifndef KILN_COMPILER_SOURCE_SOURCE_H_
#define KILN_COMPILER_SOURCE_SOURCE_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "runtime/format/graph.h"

namespace kiln {

struct ImportOptions {
  // A shape for each input in order, from --input-shape. Empty keeps the
  // model's.
  std::vector<Shape> input_shapes;
  // Nodes or tensors that take the place of the model's outputs.
  std::vector<std::string> output_nodes;
  // A Caffe model's weights.
  std::filesystem::path weights;
  // Whether nodes that cannot compile are only noted. The graph then ends
  // before them.
  bool keep_going = false;
};

// What became of one of the source's nodes.
struct SourceNode {
  // Unique, and the name of the primitives that it became.
  std::string name;
  // As the source says it, and as ONNX would.
  std::string type, onnx_type;
  // Why it cannot compile, if so.
  std::string problem;
  // False if it reads the result of a node that cannot compile.
  bool reached = true;
  // False if it is only constants, or changes nothing.
  bool computes = false;
  // The largest over its windows.
  int kernel = 0, stride = 0, dilation = 0;
  // A convolution in groups that is not depthwise.
  bool grouped = false;
  // The weights of one of a convolution's filters.
  int64_t filter_size = 0;
  // Its `mode` attribute, if it has one.
  std::string mode;
  // How many axes differ in size between its first input and its result, and
  // whether each of those grows by a power of two.
  int resized_axis_count = 0;
  bool grows_by_powers_of_two = true;
  // Whether each of those grows or shrinks by a whole factor.
  bool has_whole_factors = true;
};

struct SourceModel {
  // Inputs and outputs keep their order, names and shapes. A model that was
  // already quantized has integer values with its own scales.
  Graph graph;
  // Those that the outputs need, in order.
  std::vector<SourceNode> nodes;
  // The exporter's key-value metadata.
  std::map<std::string, std::string> properties;
  // Covers files of weights too.
  std::string sha256;
};

}  // namespace kiln

#endif  // KILN_COMPILER_SOURCE_SOURCE_H_
