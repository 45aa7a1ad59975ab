#ifndef KILN_VERIFY_DIAGNOSE_LAYER_ERRORS_H_
#define KILN_VERIFY_DIAGNOSE_LAYER_ERRORS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/progress.h"
#include "compiler/quantize/options.h"
#include "runtime/format/graph.h"

namespace kiln {

// Errors are root mean squares, as shares of the float layer's own. A join's is
// that of its worst part, since large parts would hide the loss of a small one.
struct LayerError {
  // The source model's name for the node.
  std::string name;
  std::string op;
  // The type of its result.
  DType type = DType::kFloat32;
  // With the inputs that the earlier layers give it.
  double accumulated = 0;
  // With the float model's inputs, rounded: what the layer adds itself.
  double isolated = 0;
  // The integer convolutions whose precision decides its error: itself, and one
  // that reads its result.
  std::vector<std::string> convolutions;
  // Whether those all read 16 bits already.
  bool wide = true;
};

// The layers that MatchLayers pairs, in the order that they run. An NPU's
// quantizer clips what the next activation would saturate; with `is_for_npu`,
// that is not an error.
absl::StatusOr<std::vector<LayerError>> MeasureLayerErrors(
    Graph quantized, Graph source, const Calibration& samples, int threads,
    const Progress& progress = nullptr, bool is_for_npu = false);

}  // namespace kiln

#endif  // KILN_VERIFY_DIAGNOSE_LAYER_ERRORS_H_
