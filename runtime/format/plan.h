#ifndef KILN_RUNTIME_FORMAT_PLAN_H_
#define KILN_RUNTIME_FORMAT_PLAN_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/graph.h"
#include "runtime/format/layout.h"
#include "runtime/format/plan.pb.h"

namespace kiln {

inline constexpr int64_t kBufferAlignment = 64;
inline constexpr int64_t kMaxArenaBytes = int64_t{8} << 30;

// The first and last nodes that touch a buffer, through any value in it.
struct Lifetime {
  int first = 0;
  int last = -1;
};

// Indexed by owner. Values that own nothing get an empty lifetime.
std::vector<Lifetime> Lifetimes(const Graph& graph,
                                std::span<const Layout> layouts);

// Gives each value's layout, after checking that buffers lie in the arena and
// that no two overlap while both are alive. The graph must pass CheckGraph.
absl::StatusOr<std::vector<Layout>> ResolvePlan(const Graph& graph,
                                                const format::Plan& plan);

// The layouts of a plan that ResolvePlan accepts, if some inputs and outputs
// have other strides. Fails if a view cannot follow them.
using GivenStrides = std::map<ValueId, Shape>;
absl::StatusOr<std::vector<Layout>> DeriveLayouts(const Graph& graph,
                                                  const format::Plan& plan,
                                                  const GivenStrides& given);

}  // namespace kiln

#endif  // KILN_RUNTIME_FORMAT_PLAN_H_
