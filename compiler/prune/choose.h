#ifndef KILN_COMPILER_PRUNE_CHOOSE_H_
#define KILN_COMPILER_PRUNE_CHOOSE_H_

#include <vector>

#include "compiler/prune/channels.h"
#include "compiler/prune/reader.h"
#include "runtime/format/graph.h"

namespace kiln {

// Layers are cut to a multiple of this many channels, which fills vectors.
inline constexpr int kChannelStep = 8;

// A layer that reads channels which could go.
struct Layer {
  // Its position in the graph.
  int node;
  Reader reader;
  // How far the model's results move for each unit of the reader's loss.
  double sensitivity = 1;
};

// Takes channels away, those that lose least for the work they save first,
// until at most `keep` of the multiply-accumulates are left.
KeptChannels ChooseChannels(const Graph& graph, const Strands& strands,
                            std::vector<Layer> layers, double keep);

// The least share of the multiply-accumulates that ChooseChannels can reach.
double LeastShare(const Graph& graph, const Strands& strands);

}  // namespace kiln

#endif  // KILN_COMPILER_PRUNE_CHOOSE_H_
