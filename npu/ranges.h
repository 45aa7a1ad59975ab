#ifndef KILN_NPU_RANGES_H_
#define KILN_NPU_RANGES_H_

#include <span>
#include <vector>

#include "compiler/quantize/histograms.h"
#include "runtime/format/graph.h"

namespace kiln::npu {

// For each value, the range outside which no reader's result changes
// appreciably, such as from -9 to 9 before a sigmoid.
std::vector<Range> FindResponsiveRanges(const Graph& graph);

// One of the tensors that share a scale.
struct ObservedTensor {
  Histogram histogram;
  // The unary function that is its only reader, or null.
  const format::Formula* activation = nullptr;
};

// The range for 256 levels that gives the least squared error, measured after
// each tensor's activation. If `symmetric`, it is centered on zero.
Range SearchSharedRange(std::span<const ObservedTensor> tensors,
                        bool symmetric);

}  // namespace kiln::npu

#endif  // KILN_NPU_RANGES_H_
