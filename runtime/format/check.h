#ifndef KILN_RUNTIME_FORMAT_CHECK_H_
#define KILN_RUNTIME_FORMAT_CHECK_H_

#include "absl/status/status.h"
#include "runtime/format/graph.h"

namespace kiln {

inline constexpr int kMaxNodes = 100'000;

// The verifier: order, shapes, types, scales, and that no integer sum can
// overflow. It runs after each compiler pass and on each file that is loaded.
absl::Status CheckGraph(const Graph& graph);

}  // namespace kiln

#endif  // KILN_RUNTIME_FORMAT_CHECK_H_
