#include "compiler/quantize/fit_weights.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "compiler/quantize/layer.h"
#include "runtime/format/check.h"

namespace kiln {
namespace {

// Weights are fitted on as many samples as fit in this, with all their tensors.
constexpr int64_t kSampleMemory = 1100'000'000;
constexpr int64_t kMostSamples = 256;

}  // namespace

absl::StatusOr<Graph> FitWeights(const Domains& domains, const Stepper& exact,
                                 Graph typed, GridChooser choose_grid,
                                 const Calibration& calibration,
                                 ThreadPool& pool, const Progress& progress) {
  KILN_ASSIGN_OR_RETURN(const auto rounded,
                        Stepper::Create(std::move(typed), pool.threads()));
  Graph& graph = rounded->graph();
  int64_t sample_bytes = exact.arena_bytes() + rounded->arena_bytes();
  for (const ValueId id : graph.inputs)
    sample_bytes += graph.values[id].bytes();
  const int64_t count = std::min(
      calibration.count,
      std::clamp<int64_t>(kSampleMemory / sample_bytes, 1, kMostSamples));
  KILN_ASSIGN_OR_RETURN(std::vector<Passage> exact_samples,
                        exact.NewPassages(count));
  KILN_ASSIGN_OR_RETURN(std::vector<Passage> rounded_samples,
                        rounded->NewPassages(count));
  KILN_RETURN_IF_ERROR(
      pool.RunChecked(count, [&](int64_t i, int) -> absl::Status {
        KILN_ASSIGN_OR_RETURN(
            const auto inputs,
            exact.Load(calibration, i * calibration.count / count));
        exact_samples[i].Bind(inputs);
        rounded_samples[i].Bind(inputs);
        return absl::OkStatus();
      }));

  int end = graph.nodes.size();
  while (end > 0 && !domains.IsIntegerLayer(end - 1)) --end;
  ProgressCounter counter(progress, "Fitting weights", end);
  for (int node = 0; node < end; ++node) {
    if (domains.IsIntegerLayer(node)) {
      const std::vector<Fit> fits = FitConv(node, {exact, exact_samples},
                                            {*rounded, rounded_samples}, pool);
      StoreConv(graph, node, fits, choose_grid(graph, node, fits), pool);
    }
    KILN_RETURN_IF_ERROR(rounded->Prepare(node));
    pool.Run(count, [&](int64_t i, int thread) {
      exact.Run(node, exact_samples[i], thread);
      rounded->Run(node, rounded_samples[i], thread);
    });
    KILN_RETURN_IF_ERROR(counter.Add());
  }
  KILN_RETURN_IF_ERROR(About("after quantizing", CheckGraph(graph)));
  return graph;
}

}  // namespace kiln
