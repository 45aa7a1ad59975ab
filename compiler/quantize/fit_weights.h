#ifndef KILN_COMPILER_QUANTIZE_FIT_WEIGHTS_H_
#define KILN_COMPILER_QUANTIZE_FIT_WEIGHTS_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/quantize/domains.h"
#include "compiler/quantize/rounding.h"
#include "compiler/quantize/stepper.h"

namespace kiln {

using GridChooser = absl::FunctionRef<WeightGrid(const Graph& typed, int node,
                                                 std::span<const Fit> fits)>;

// Fits and rounds each integer layer's weights, in order. `typed` is
// domains.graph with its activations' types and scales, and `exact` runs
// domains.graph itself.
absl::StatusOr<Graph> FitWeights(const Domains& domains, const Stepper& exact,
                                 Graph typed, GridChooser choose_grid,
                                 const Calibration& calibration,
                                 ThreadPool& pool, const Progress& progress);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_FIT_WEIGHTS_H_
