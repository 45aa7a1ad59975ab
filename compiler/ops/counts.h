#ifndef KILN_COMPILER_OPS_COUNTS_H_
#define KILN_COMPILER_OPS_COUNTS_H_

#include <map>

#include "absl/status/status.h"
#include "runtime/format/graph.h"

namespace kiln {

// Says that an axis is planned at its bound, and that only the first positions
// on it mean anything: as many as the value `count` holds when the model runs.
struct Counted {
  int axis;
  ValueId count;

  bool operator==(const Counted&) const = default;
};

using Counts = std::map<ValueId, Counted>;

// Carries the counts of a node's inputs over to its result. Fails if positions
// past a count could reach those before it.
absl::Status FollowCounts(const Graph& graph, const Node& node, Counts& counts);

}  // namespace kiln

#endif  // KILN_COMPILER_OPS_COUNTS_H_
