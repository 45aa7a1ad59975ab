#include "compiler/quantize/layer.h"

#include <algorithm>
#include <memory>
#include <random>
#include <utility>

namespace kiln {
namespace {

// The most floats in a layer's matrix of patches.
constexpr int64_t kMostElements = 40'000'000;

// One from each of `count` even stretches.
std::vector<int64_t> ChoosePixels(int64_t pixels, int64_t count,
                                  uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<int64_t> chosen(count);
  for (int64_t i = 0; i < count; ++i) {
    chosen[i] = i * pixels / count +
                random() % ((i + 1) * pixels / count - i * pixels / count);
  }
  return chosen;
}

// A group's columns of patches that span all groups.
Matrix GroupColumns(const Matrix& all, int64_t channels, int64_t groups,
                    int64_t group) {
  const int64_t width = channels / groups;
  Matrix part(all.rows(), all.cols() / groups);
  for (int64_t row = 0; row < all.rows(); ++row) {
    for (int64_t tap = 0; tap < all.cols() / channels; ++tap) {
      for (int64_t c = 0; c < width; ++c) {
        part[row][tap * width + c] =
            all[row][tap * channels + group * width + c];
      }
    }
  }
  return part;
}

// Calls body(group, pool), with the threads either across the groups or inside
// the one.
void ForEachGroup(int64_t groups, ThreadPool& pool,
                  absl::FunctionRef<void(int64_t, ThreadPool&)> body) {
  if (groups == 1) return body(0, pool);
  ThreadPool serial(1);
  pool.Run(groups, [&](int64_t group, int) { body(group, serial); });
}

}  // namespace

std::vector<Fit> FitConv(int node, const Cohort& exact, const Cohort& quantized,
                         ThreadPool& pool) {
  const Graph& graph = exact.stepper.graph();
  const Node& conv = graph.nodes[node];
  const Value& input = quantized.stepper.graph().input(conv, kConvData);
  const Tensor& weights = *graph.input(conv, kConvWeights).constant;
  const int64_t groups = conv.op.conv().groups();
  const int64_t channels = input.shape[1];
  const int64_t outputs = weights.shape()[0] / groups;
  const int64_t depth = weights.size() / weights.shape()[0];
  const int64_t samples = exact.samples.size();
  const int64_t pixels =
      ElementCount(graph.output(conv).shape) / weights.shape()[0];
  const int64_t wanted =
      std::min(groups > 1 ? 4096 + 16 * depth : 12288 + 24 * depth,
               kMostElements / (depth * groups));
  const int64_t each = std::clamp<int64_t>(wanted / samples, 1, pixels);

  // Both are in the input's integer steps.
  Matrix seen(samples * each, depth * groups);
  Matrix missing(seen.rows(), seen.cols());
  std::vector<float> per_step(seen.cols());
  for (int64_t k = 0; k < seen.cols(); ++k)
    per_step[k] = 1 / input.quantization.ScaleAt(k % channels);
  pool.Run(samples, [&](int64_t s, int) {
    const std::vector<int64_t> chosen =
        ChoosePixels(pixels, each, node * samples + s);
    quantized.stepper.ReadPatches(node, quantized.samples[s], chosen,
                                  seen[s * each]);
    exact.stepper.ReadPatches(node, exact.samples[s], chosen,
                              missing[s * each]);
    for (int64_t row = s * each; row < (s + 1) * each; ++row) {
      for (int64_t k = 0; k < seen.cols(); ++k)
        missing[row][k] = missing[row][k] * per_step[k] - seen[row][k];
    }
  });

  std::vector<Fit> fits(groups);
  ForEachGroup(groups, pool, [&](int64_t group, ThreadPool& inner) {
    const auto columns = [&](Matrix& all) {
      return groups == 1 ? std::move(all)
                         : GroupColumns(all, channels, groups, group);
    };
    const int64_t width = channels / groups;
    Matrix folded(depth, outputs);
    for (int64_t o = 0; o < outputs; ++o) {
      const float* filter =
          &weights.values<float>()[(group * outputs + o) * depth];
      for (int64_t k = 0; k < depth; ++k) {
        folded[k][o] =
            filter[k] * input.quantization.ScaleAt(group * width + k % width);
      }
    }
    Matrix shortfall(samples * each, outputs);
    Multiply(columns(missing).all(), folded.all(), shortfall.all(), inner);
    // A channel that is quiet here may not be on other images.
    const float noise =
        0.002f * (input.quantization.max - input.quantization.min);
    fits[group] = FitLayer(columns(seen), std::move(shortfall),
                           std::move(folded), noise * noise, inner);
  });
  return fits;
}

void StoreConv(Graph& graph, int node, std::span<const Fit> fits,
               const WeightGrid& grid, ThreadPool& pool) {
  Value& weights = graph.values[graph.nodes[node].inputs[kConvWeights]];
  Value& bias = graph.values[graph.nodes[node].inputs[kConvBias]];
  weights.type = grid.max > INT8_MAX ? DType::kInt16 : DType::kInt8;
  weights.quantization = {.scale = std::vector<float>(weights.shape[0]),
                          .zero_point = {0},
                          .min = grid.min,
                          .max = grid.max};
  Tensor levels(weights.type, weights.shape);
  Tensor offsets = *bias.constant;
  ForEachGroup(fits.size(), pool, [&](int64_t group, ThreadPool& inner) {
    const Fit& fit = fits[group];
    const RoundedWeights rounded = Round(fit, grid, inner);
    const int64_t depth = fit.weights.rows();
    for (int64_t o = 0; o < fit.weights.cols(); ++o) {
      const int64_t channel = group * fit.weights.cols() + o;
      double mean = 0;
      for (int64_t k = 0; k < depth; ++k) {
        levels.Set(channel * depth + k, rounded.levels[o * depth + k]);
        mean +=
            static_cast<double>(fit.mean[k]) * rounded.levels[o * depth + k];
      }
      weights.quantization.scale[channel] = rounded.scales[o];
      offsets.Set(channel, offsets.Get(channel) + fit.offset[o] -
                               mean * rounded.scales[o]);
    }
  });
  weights.constant = std::make_shared<Tensor>(std::move(levels));
  bias.constant = std::make_shared<Tensor>(std::move(offsets));
}

}  // namespace kiln
