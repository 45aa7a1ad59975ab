#ifndef KILN_COMPILER_PRUNE_CHANNELS_H_
#define KILN_COMPILER_PRUNE_CHANNELS_H_

#include <vector>

#include "runtime/format/graph.h"

namespace kiln {

// Residuals, concats, splits and depthwise layers carry one channel through
// several tensors, and it can only leave all of them together. Such a set of
// channels (positions on axis 1) is a strand.
struct Strands {
  // Strands that run through the same tensors, and so cost the same work.
  struct Family {
    std::vector<int> strands;
    // Once for each channel that a strand has in it.
    std::vector<ValueId> values;
  };

  int count = 0;
  // By ValueId, then by channel.
  std::vector<std::vector<int>> of;
  // Only strands that can be removed: none that reaches an input, an output, a
  // grouped convolution, or an op that mixes axis 1 with another.
  std::vector<Family> families;
};

// Whether the node is a Conv that mixes all its input channels, and so can make
// up for the loss of some.
bool IsDense(const Node& node);

Strands FindStrands(const Graph& graph);

// By ValueId, the channels that stay, in order.
using KeptChannels = std::vector<std::vector<int>>;

KeptChannels KeptWithout(const Strands& strands,
                         const std::vector<bool>& removed);

// Cuts a float graph down to `kept`. Nodes and activations keep their
// positions, and the weights that stay are unchanged.
Graph KeepChannels(Graph graph, const KeptChannels& kept);

}  // namespace kiln

#endif  // KILN_COMPILER_PRUNE_CHANNELS_H_
