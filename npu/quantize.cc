#include "npu/quantize.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "compiler/plan/planner.h"
#include "compiler/quantize/fit_weights.h"
#include "compiler/quantize/histograms.h"
#include "compiler/quantize/ranges.h"
#include "compiler/quantize/scales.h"
#include "npu/operators.h"
#include "npu/ranges.h"
#include "runtime/format/sum_bound.h"

namespace kiln::npu {
namespace {

// Whether the result must have its inputs' scale. A chip's Resize has no
// multiplier.
bool SharesScale(const format::Op& op) {
  return KeepsScale(op) || op.has_resample();
}

// For each value, whether the chip stores it as 8-bit integers.
std::vector<bool> FindRoundedValues(const Partition& partition,
                                    const Target& target) {
  const Graph& graph = partition.graph;
  const OperatorIndex index(graph);
  std::vector<bool> rounded(graph.values.size());
  for (const Subgraph& subgraph : partition.subgraphs) {
    for (int n = subgraph.begin; n < subgraph.end; ++n) {
      const Node& node = graph.nodes[n];
      if (std::ranges::contains(subgraph.outputs, node.output)) continue;
      const Node* consumer = index.FindSoleConsumer(node.output);
      const bool returns_sums = target.toolchain().unrounded_outputs() &&
                                node.op.has_conv() && consumer != nullptr &&
                                IsConversion(*consumer);
      rounded[node.output] =
          !returns_sums && !index.IsFusedWithConsumer(node, target);
    }
  }
  return rounded;
}

// Rounded values share a scale across an op that only moves them, and from one
// subgraph's output to another's input.
std::vector<ValueId> FindScaleGroups(const Graph& graph,
                                     const std::vector<bool>& rounded) {
  const OperatorIndex index(graph);
  std::vector<ValueId> parents(graph.values.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto find_root = [&](ValueId id) {
    while (parents[id] != id) id = parents[id] = parents[parents[id]];
    return id;
  };
  for (const Node& node : graph.nodes) {
    if (!rounded[node.output] || !(SharesScale(node.op) || IsConversion(node)))
      continue;
    for (ValueId id : node.inputs) {
      const Node* producer = index.FindProducer(id);
      while (!rounded[id] && producer != nullptr &&
             (IsConversion(*producer) || IsView(producer->op))) {
        id = producer->inputs[0];
        producer = index.FindProducer(id);
      }
      if (rounded[id]) parents[find_root(id)] = find_root(node.output);
    }
  }
  std::vector<ValueId> groups(parents.size());
  for (ValueId id = 0; id < parents.size(); ++id)
    groups[id] = rounded[id] ? find_root(id) : -1;
  return groups;
}

Domains BuildDomains(const Partition& partition, const Target& target) {
  Domains domains = {.graph = partition.graph};
  Graph& graph = domains.graph;
  std::vector<bool> rounded = FindRoundedValues(partition, target);
  // The plan may insert copies. Each has the type of what it copies.
  PlanMemory(graph);
  for (const Node& node : graph.nodes) {
    if (node.output < partition.graph.values.size()) continue;
    rounded.resize(graph.values.size());
    rounded[node.output] = rounded[node.inputs[0]];
  }
  domains.families = FindScaleGroups(graph, rounded);
  domains.channels.resize(graph.values.size());
  domains.channel_axes.assign(graph.values.size(), kStoredScaleAxis);
  for (const Node& node : graph.nodes) {
    domains.precisions.push_back(node.op.has_conv() &&
                                         rounded[node.inputs[kConvData]]
                                     ? Precision::kInt8
                                     : Precision::kFloat);
    if (!rounded[node.output] || SharesScale(node.op)) continue;
    domains.observed.push_back(node.output);
    std::vector<int>& channels = domains.channels[node.output];
    channels.resize(graph.output(node).shape[kStoredScaleAxis]);
    for (int& channel : channels) channel = domains.channel_count++;
  }
  return domains;
}

// Whether no convolution or matrix product reads what depends on each value.
// The head's largest values are its detections, so they must not be clipped.
std::vector<bool> FindHeadValues(const Graph& graph) {
  const std::vector<bool> in_head = FindHead(graph);
  std::vector<bool> feeds_head_only(graph.values.size(), true);
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    for (const ValueId id : graph.nodes[n].inputs)
      feeds_head_only[id] = feeds_head_only[id] && in_head[n];
  }
  return feeds_head_only;
}

// The range of the first graph input, if `id` holds its pixels.
Range GetPixelRange(const OperatorIndex& index, const Graph& graph, ValueId id,
                    const PixelGrid& pixels) {
  for (const Node* node = index.FindProducer(id);
       node != nullptr && (IsConversion(*node) || node->op.has_transpose());
       node = index.FindProducer(id))
    id = node->inputs[0];
  Range range;
  for (size_t c = 0; id == graph.inputs[0] && c < pixels.mean.size(); ++c) {
    range.Include({-pixels.mean[c] / pixels.std[c],
                   (UINT8_MAX - pixels.mean[c]) / pixels.std[c]});
  }
  return range;
}

// The unary function that alone reads `id`, or null.
const format::Formula* FindActivation(const OperatorIndex& index, ValueId id) {
  const Node* reader = index.FindSoleConsumer(id);
  if (reader == nullptr || reader->inputs.size() != 1) return nullptr;
  const format::Formula& formula = reader->op.map().formula();
  return formula.steps_size() == 1 ? &formula : nullptr;
}

// Returns domains.graph with the types and scales of its activations.
Graph AssignScales(const Domains& domains,
                   std::span<const Histogram> histograms, const Target& target,
                   const CompileOptions& options) {
  Graph graph = domains.graph;
  const OperatorIndex index(domains.graph);
  const std::vector<Range> responsive = FindResponsiveRanges(graph);
  const std::vector<bool> feeds_head_only = FindHeadValues(graph);
  std::map<ValueId, std::vector<ValueId>> groups;
  for (const ValueId id : domains.observed)
    groups[domains.families[id]].push_back(id);
  ChannelFacts facts = {.ranges = std::vector<Range>(histograms.size())};
  std::map<ValueId, Quantization> scales;
  for (const auto& [group, members] : groups) {
    std::vector<const Histogram*> parts;
    std::vector<ObservedTensor> tensors;
    Range limit;
    Range required;
    for (const ValueId id : members) {
      limit.Include(responsive[id]);
      required.Include(GetPixelRange(index, graph, id, options.pixels));
      for (const int channel : domains.channels[id]) {
        parts.push_back(&histograms[channel]);
        if (feeds_head_only[id]) required.Include(parts.back()->extremes);
      }
      tensors.push_back(
          {Merge(std::span(parts).last(domains.channels[id].size())),
           FindActivation(index, id)});
    }
    Range range = options.ranges == RangeMethod::kLeastSquares
                      ? SearchSharedRange(tensors, target.symmetric())
                      : SearchRange(Merge(parts), options.ranges);
    range.Include(required);
    range = {std::max(range.low, limit.low), std::min(range.high, limit.high)};
    if (range.width() <= 1e-30f) range = {-1, 1};
    facts.ranges[domains.channels[members[0]][0]] = range;
    scales[group] = ScalesOf(domains, facts, target, members[0], 0, UINT8_MAX);
  }
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (!domains.IsInteger(id)) continue;
    graph.values[id].type = DType::kUint8;
    graph.values[id].quantization = scales[domains.families[id]];
  }
  return graph;
}

}  // namespace

absl::StatusOr<Graph> QuantizeSubgraphs(const Partition& partition,
                                        const Target& target,
                                        const Calibration& calibration,
                                        const CompileOptions& options) {
  ThreadPool pool(options.threads);
  const Domains domains = BuildDomains(partition, target);
  KILN_ASSIGN_OR_RETURN(const auto exact,
                        Stepper::Create(domains.graph, pool.threads()));
  KILN_RETURN_IF_ERROR(exact->PrepareAll());
  Graph typed;
  {
    KILN_ASSIGN_OR_RETURN(const std::vector<Histogram> histograms,
                          CollectHistograms(domains, *exact, calibration, pool,
                                            options.progress));
    typed = AssignScales(domains, histograms, target, options);
  }
  const auto choose_grid = [&](const Graph& graph, int node,
                               std::span<const Fit> fits) {
    WeightGrid grid = {
        .total = (kSumLimit - 1) /
                 LargestMagnitude(
                     graph.input(graph.nodes[node], kConvData).quantization),
        .power_of_two = target.power_of_two()};
    if (target.per_tensor_weights())
      grid.shared_scale = SharedScale(fits, grid);
    return grid;
  };
  KILN_ASSIGN_OR_RETURN(
      const Graph fitted,
      FitWeights(domains, *exact, std::move(typed), choose_grid, calibration,
                 pool, options.progress));
  Graph result = partition.graph;
  std::copy_n(fitted.values.begin(), result.values.size(),
              result.values.begin());
  return result;
}

}  // namespace kiln::npu
