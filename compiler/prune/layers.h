#ifndef KILN_COMPILER_PRUNE_LAYERS_H_
#define KILN_COMPILER_PRUNE_LAYERS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "base/progress.h"
#include "compiler/prune/channels.h"
#include "compiler/prune/choose.h"
#include "compiler/prune/front.h"

namespace kiln {

// Finds how each dense Conv uses the channels that could go, and how much the
// model's results depend on it. `front` stands at the graph's start.
absl::StatusOr<std::vector<Layer>> MeasureLayers(const Graph& graph,
                                                 const Strands& strands,
                                                 Front front,
                                                 const Progress& progress);

// Fits each dense Conv of `pruned` in turn, by least squares, to give the sums
// that it gave in `original` from the inputs that it gets now.
absl::Status RefitLayers(const Graph& original, const KeptChannels& kept,
                         Front front, const Progress& progress, Graph& pruned);

}  // namespace kiln

#endif  // KILN_COMPILER_PRUNE_LAYERS_H_
