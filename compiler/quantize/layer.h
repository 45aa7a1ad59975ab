#ifndef KILN_COMPILER_QUANTIZE_LAYER_H_
#define KILN_COMPILER_QUANTIZE_LAYER_H_

#include <span>
#include <vector>

#include "compiler/quantize/fit.h"
#include "compiler/quantize/rounding.h"
#include "compiler/quantize/stepper.h"

namespace kiln {

// Samples that have reached the same node of a graph.
struct Cohort {
  const Stepper& stepper;
  std::span<const Passage> samples;
};

// Fits a convolution's float weights, group by group, so that from its inputs
// in the quantized graph it gives its sums in the float graph. That corrects
// the bias and makes up for what it can of all earlier layers' errors.
std::vector<Fit> FitConv(int node, const Cohort& exact, const Cohort& quantized,
                         ThreadPool& pool);

// Replaces the convolution's weights and bias with the fits, rounded to `grid`.
void StoreConv(Graph& graph, int node, std::span<const Fit> fits,
               const WeightGrid& grid, ThreadPool& pool);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_LAYER_H_
