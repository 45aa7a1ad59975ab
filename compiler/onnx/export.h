#ifndef KILN_COMPILER_ONNX_EXPORT_H_
#define KILN_COMPILER_ONNX_EXPORT_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/format/graph.h"

namespace kiln {

struct OnnxFile {
  std::string bytes;
  // 13, or 21 if there are 16-bit or 4-bit integers.
  int opset = 0;
  // Activations that have a scale for each channel, which many vendors'
  // compilers refuse.
  int per_channel_activations = 0;
};

// Writes a graph that passes CheckGraph as standard ONNX, with QuantizeLinear
// and DequantizeLinear around float operators wherever it holds integers. It
// changes no scale and no weight. `properties` become the file's metadata.
absl::StatusOr<OnnxFile> ExportOnnx(
    const Graph& graph, const std::map<std::string, std::string>& properties);

}  // namespace kiln

#endif  // KILN_COMPILER_ONNX_EXPORT_H_
