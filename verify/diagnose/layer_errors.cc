#include "verify/diagnose/layer_errors.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <utility>

#include "base/status.h"
#include "base/thread_pool.h"
#include "compiler/ir/edit.h"
#include "compiler/plan/planner.h"
#include "npu/ranges.h"
#include "runtime/arithmetic/functions.h"
#include "runtime/tracer.h"
#include "verify/diagnose/layer_match.h"

namespace kiln {
namespace {

// Squares summed over one part of a layer.
struct Squares {
  double signal = 0;
  double accumulated = 0;
  double isolated = 0;
};
using LayerSums = std::vector<std::vector<Squares>>;

// Calls visit(first, count, scale, zero) for each stretch with one scale.
template <typename Visit>
void ForEachPlane(const Value& value, Visit visit) {
  const Quantization& q = value.quantization;
  const int64_t size = ElementCount(value.shape);
  const bool uniform = q.scale.size() == 1 && q.zero_point.size() == 1;
  const int64_t plane = uniform ? size : DenseStrides(value.shape)[1];
  for (int64_t first = 0; first < size; first += plane) {
    const int64_t channel = uniform ? 0 : first / plane % value.shape[1];
    visit(first, plane, q.ScaleAt(channel), q.ZeroAt(channel));
  }
}

template <typename Visit>
void WithIntegers(Tensor& tensor, Visit visit) {
  if (tensor.type() == DType::kUint8) return visit(tensor.values<uint8_t>());
  visit(tensor.values<int16_t>());
}

Tensor Dequantize(const Value& value, Tensor tensor) {
  if (!value.quantized()) return tensor;
  Tensor result(DType::kFloat32, value.shape);
  float* const reals = result.values<float>().data();
  WithIntegers(tensor, [&](auto levels) {
    ForEachPlane(value,
                 [&](int64_t first, int64_t count, float scale, int zero) {
                   for (int64_t i = first; i < first + count; ++i)
                     reals[i] = (levels[i] - zero) * scale;
                 });
  });
  return result;
}

Tensor Quantize(const Value& value, const Tensor& exact) {
  if (!value.quantized()) return exact;
  Tensor result(value.type, value.shape);
  const float* const reals = exact.values<float>().data();
  const float low = value.quantization.min;
  const float high = value.quantization.max;
  WithIntegers(result, [&](auto levels) {
    ForEachPlane(value,
                 [&](int64_t first, int64_t count, float scale, int zero) {
                   for (int64_t i = first; i < first + count; ++i) {
                     const float level =
                         std::min(high, std::max(low, reals[i] / scale + zero));
                     levels[i] = level + kRounder - kRounder;
                   }
                 });
  });
  return result;
}

// The lengths of the stretches that belong to each part in turn.
std::vector<int64_t> PartLengths(const Graph& graph, const Node& node) {
  if (!node.op.has_concat()) return {ElementCount(graph.output(node).shape)};
  std::vector<int64_t> lengths;
  for (const ValueId id : node.inputs) {
    lengths.push_back(ElementCount(
        std::span(graph.values[id].shape).subspan(node.op.concat().axis())));
  }
  return lengths;
}

void AddSquares(std::span<const float> exact, std::span<const float> own,
                std::span<const float> fed, std::span<const int64_t> lengths,
                const Range& range, std::vector<Squares>& parts) {
  const auto clamp = [&](float x) -> double {
    return std::clamp(x, range.low, range.high);
  };
  parts.resize(lengths.size());
  for (size_t i = 0, part = 0; i < exact.size();
       part = (part + 1) % parts.size()) {
    Squares sums = parts[part];
    for (const size_t end = i + lengths[part]; i < end; ++i) {
      // Attention masks hold infinities on purpose.
      if (!std::isfinite(exact[i])) continue;
      const double expected = clamp(exact[i]);
      const double accumulated = clamp(own[i]) - expected;
      const double isolated = clamp(fed[i]) - expected;
      sums.signal += expected * expected;
      sums.accumulated += accumulated * accumulated;
      sums.isolated += isolated * isolated;
    }
    parts[part] = sums;
  }
}

struct Planned {
  explicit Planned(Graph unplanned)
      : graph(std::move(unplanned)), plan(PlanMemory(graph)) {}

  Graph graph;
  format::Plan plan;
};

// Takes a sample through the source and, twice, through the quantized graph:
// once as it runs, and once with each layer's result put right.
class Walker {
 public:
  Walker(const Planned& quantized, const Planned& source,
         std::span<const MatchedLayer> layers, std::span<const Range> ranges)
      : quantized_(quantized),
        source_(source),
        layers_(layers),
        ranges_(ranges) {}

  absl::StatusOr<LayerSums> Walk(std::span<const TensorView> inputs) {
    for (auto [tracer, planned] : {std::pair(&exact_, &source_),
                                   {&own_, &quantized_},
                                   {&fed_, &quantized_}}) {
      if (*tracer == nullptr) {
        KILN_ASSIGN_OR_RETURN(*tracer,
                              Tracer::Create(planned->graph, planned->plan));
      }
      (*tracer)->Start(inputs);
    }
    next_source_node_ = 0;
    for (const MatchedLayer& layer : layers_) ++uses_[layer.reference];
    for (const ValueId id : source_.graph.inputs) Keep(id);

    const Graph& graph = quantized_.graph;
    LayerSums sums;
    int node = 0;
    for (const auto& [origin, last, reference] : layers_) {
      for (; node <= last; ++node) {
        own_->Run(node);
        fed_->Run(node);
      }
      const ValueId id = graph.nodes[last].output;
      const Value& value = graph.values[id];
      const Tensor& exact = SourceValue(reference);
      AddSquares(exact.values<float>(),
                 Dequantize(value, own_->Read(id)).values<float>(),
                 Dequantize(value, fed_->Read(id)).values<float>(),
                 PartLengths(graph, graph.nodes[origin]), ranges_[reference],
                 sums.emplace_back());
      fed_->Write(id, Quantize(value, exact));
      if (--uses_[reference] == 0) kept_.erase(reference);
    }
    return sums;
  }

 private:
  void Keep(ValueId id) {
    if (uses_[id] > 0)
      kept_[id] = Dequantize(source_.graph.values[id], exact_->Read(id));
  }

  // The two graphs run in much the same order, so few values wait here.
  const Tensor& SourceValue(ValueId id) {
    for (; !kept_.contains(id); ++next_source_node_) {
      exact_->Run(next_source_node_);
      Keep(source_.graph.nodes[next_source_node_].output);
    }
    return kept_[id];
  }

  const Planned& quantized_;
  const Planned& source_;
  std::span<const MatchedLayer> layers_;
  // For each value of the source, the range inside which errors count.
  std::span<const Range> ranges_;
  std::unique_ptr<Tracer> exact_, own_, fed_;
  int next_source_node_ = 0;
  std::map<ValueId, int> uses_;
  std::map<ValueId, Tensor> kept_;
};

// Finite, so that it can be sorted and printed.
double Relative(double error, double signal) {
  constexpr double kLargest = 1e6;
  return error == 0 ? 0 : std::fmin(std::sqrt(error / signal), kLargest);
}

// Widening one convolution's input widens it for every reader.
void FindConvolutions(const Graph& graph,
                      const std::vector<std::vector<int>>& consumers,
                      const MatchedLayer& layer, LayerError& error) {
  const auto add = [&](const Node& node) {
    if (!node.op.has_conv() || !graph.input(node, kConvData).quantized())
      return false;
    error.convolutions.push_back(node.name);
    error.wide &= graph.input(node, kConvData).type == DType::kInt16;
    return true;
  };
  add(graph.nodes[layer.origin]);
  std::vector<ValueId> carriers = {graph.nodes[layer.last].output};
  for (size_t i = 0; i < std::min(carriers.size(), graph.nodes.size()); ++i) {
    for (const int n : consumers[carriers[i]]) {
      const Node& reader = graph.nodes[n];
      if (reader.inputs[kConvData] == carriers[i] && add(reader)) return;
      if (KeepsScale(reader.op)) carriers.push_back(reader.output);
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<LayerError>> MeasureLayerErrors(
    Graph quantized, Graph source, const Calibration& samples, int threads,
    const Progress& progress, bool is_for_npu) {
  const Planned subject(std::move(quantized));
  const Planned reference(std::move(source));
  const Graph& graph = subject.graph;
  const std::vector<MatchedLayer> layers = MatchLayers(graph, reference.graph);
  const std::vector<Range> ranges =
      is_for_npu ? npu::FindResponsiveRanges(reference.graph)
                 : std::vector<Range>(reference.graph.values.size(),
                                      {-INFINITY, INFINITY});
  ThreadPool pool(threads);
  std::vector<std::optional<Walker>> walkers(pool.threads());
  std::vector<LayerSums> sums(samples.count);
  std::mutex mutex;
  int64_t done = 0;
  KILN_RETURN_IF_ERROR(pool.RunChecked(
      samples.count, [&](int64_t i, int thread) -> absl::Status {
        if (!walkers[thread])
          walkers[thread].emplace(subject, reference, layers, ranges);
        KILN_ASSIGN_OR_RETURN(const auto inputs, samples.load(i));
        KILN_ASSIGN_OR_RETURN(sums[i], walkers[thread]->Walk(Views(inputs)));
        const std::scoped_lock lock(mutex);
        return ReportProgress(progress, "Measuring layers", ++done,
                              samples.count);
      }));

  const std::vector<std::vector<int>> consumers = Consumers(graph);
  std::vector<LayerError> errors;
  std::map<std::string, size_t> by_name;
  for (size_t k = 0; k < layers.size() && !sums.empty(); ++k) {
    const Node& node = graph.nodes[layers[k].origin];
    LayerError error = {
        IsConversion(node) ? graph.input(node, 0).name : node.name,
        OpName(node.op), graph.output(graph.nodes[layers[k].last]).type};
    for (size_t part = 0; part < sums[0][k].size(); ++part) {
      Squares total;
      for (const LayerSums& sample : sums) {
        total.signal += sample[k][part].signal;
        total.accumulated += sample[k][part].accumulated;
        total.isolated += sample[k][part].isolated;
      }
      error.accumulated = std::max(error.accumulated,
                                   Relative(total.accumulated, total.signal));
      error.isolated =
          std::max(error.isolated, Relative(total.isolated, total.signal));
    }
    FindConvolutions(graph, consumers, layers[k], error);
    // Of the primitives that one source node became, the worst speaks for it.
    const auto [entry, fresh] = by_name.emplace(error.name, errors.size());
    if (fresh) errors.emplace_back();
    if (error.isolated >= errors[entry->second].isolated)
      errors[entry->second] = std::move(error);
  }
  return errors;
}

}  // namespace kiln
