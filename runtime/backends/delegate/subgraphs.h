#ifndef KILN_RUNTIME_BACKENDS_DELEGATE_SUBGRAPHS_H_
#define KILN_RUNTIME_BACKENDS_DELEGATE_SUBGRAPHS_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "runtime/backends/backend.h"
#include "runtime/format/graph.h"

// Backends for the Delegate nodes of a graph, which must pass CheckGraph and
// outlive them.
namespace kiln {

// The runners of an agent that `kiln farm install` put in its default prefix.
inline constexpr char kDefaultRunnerDirectory[] = "/opt/kiln/runners";

// Opens each node's runner, from the first of `runner_directories` that has it,
// or from kDefaultRunnerDirectory if there are none.
// A run fails if the runner's outputs are not those that the node declares.
absl::StatusOr<SubgraphBackends> OpenSubgraphs(
    const Graph& graph,
    std::span<const std::filesystem::path> runner_directories,
    int thread_count);

// The same with backends from `factory` in place of runners.
absl::StatusOr<SubgraphBackends> CreateSubgraphs(
    const Graph& graph,
    const std::function<absl::StatusOr<std::unique_ptr<Backend>>(
        const Graph&, const Node&)>& factory);

// Stubs whose outputs are pseudo-random numbers seeded by their inputs' bytes.
// With them a graph computes the same bytes on every machine, so that a digest
// can check the nodes before and after a subgraph.
SubgraphBackends CreateSubgraphStubs(const Graph& graph);

}  // namespace kiln

#endif  // KILN_RUNTIME_BACKENDS_DELEGATE_SUBGRAPHS_H_
