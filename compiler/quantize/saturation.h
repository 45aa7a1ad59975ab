#ifndef KILN_COMPILER_QUANTIZE_SATURATION_H_
#define KILN_COMPILER_QUANTIZE_SATURATION_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/quantize/options.h"
#include "runtime/format/graph.h"

namespace kiln {

struct ExceededRange {
  std::string node;
  // The share of the node's results that sit at the top of their range.
  double calibration_share = 0;
  double other_share = 0;
};

// The nodes of a quantized graph that clip far more on `other` samples than on
// those it was calibrated with, worst first.
absl::StatusOr<std::vector<ExceededRange>> FindExceededRanges(
    const Graph& graph, const Calibration& calibration,
    const Calibration& other, int threads = 0);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_SATURATION_H_
