#include "compiler/quantize/rounding.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "runtime/arithmetic/bounds.h"
#include "runtime/arithmetic/functions.h"

namespace kiln {
namespace {

constexpr int64_t kOutputsPerTask = 16;
constexpr int64_t kInputsPerBlock = 32;

// The budget that a weight draws on: its lane's, for its sign.
int64_t Account(int64_t k, int run, float weight) {
  return 2 * LaneOf(k, run) + (weight < 0 ? 1 : 0);
}
int64_t AccountCount(int64_t depth, int run) {
  return run == 0 ? 0 : 4 * (depth / (4 * run) + 1);
}

// For each output, the finest scale at which no weight needs clipping.
std::vector<float> SafeScales(const Fit& fit, const WeightGrid& grid) {
  const int64_t depth = fit.weights.rows();
  const int64_t outputs = fit.weights.cols();
  std::vector<float> scales(outputs, 1e-30f);
  std::vector<double> totals(outputs);
  Matrix lanes(4, outputs);
  for (int64_t k = 0; k < depth; ++k) {
    if (grid.run > 0 && k % (4 * grid.run) == 0)
      std::fill_n(lanes[0], 4 * outputs, 0.0f);
    for (int64_t o = 0; o < outputs; ++o) {
      const float weight = fit.weights[k][o];
      totals[o] += std::abs(weight);
      scales[o] =
          std::max(scales[o], weight / (weight < 0 ? grid.min : grid.max));
      if (grid.run > 0) {
        scales[o] = std::max(
            scales[o],
            (lanes[(k & 2) + (weight < 0 ? 1 : 0)][o] += std::abs(weight)) /
                kLaneBudget);
      }
    }
  }
  // Rounding adds a little to each magnitude.
  const double room = std::max(grid.total * 0.98 - depth, grid.total * 0.5);
  for (int64_t o = 0; o < outputs; ++o)
    scales[o] = std::max<float>(scales[o], totals[o] / room);
  return scales;
}

// One output's filter at one scale, as it is being rounded.
class Trial {
 public:
  Trial(const Fit& fit, const WeightGrid& grid, int64_t output, float step)
      : scale(step),
        levels(fit.weights.rows()),
        grid_(grid),
        total_left_(grid.total),
        accounts_(AccountCount(levels.size(), grid.run)) {
    for (int64_t k = 0; k < levels.size() && grid.run > 0; ++k) {
      const float weight = fit.weights[k][output];
      Budget& account = accounts_[Account(k, grid.run, weight)];
      account.pending += std::abs(weight) / scale;
      ++account.waiting;
    }
  }

  // `wanted` is `weight` plus its share of the earlier errors. Gives what it
  // becomes.
  float Choose(int64_t k, float weight, float wanted) {
    float size = std::abs(wanted) / scale;
    int64_t limit =
        std::min<int64_t>(wanted < 0 ? -grid_.min : grid_.max, total_left_);
    Budget* budget = nullptr;
    if (grid_.run > 0) {
      Budget& own = accounts_[Account(k, grid_.run, weight)];
      own.pending -= std::abs(weight) / scale;
      --own.waiting;
      // A lane that is heading over its budget spreads the cut over its
      // weights.
      budget = &accounts_[Account(k, grid_.run, wanted)];
      size -= std::max(0.0f, size + budget->pending - budget->left) /
              (budget->waiting + 1);
      limit = std::min<int64_t>(limit, budget->left);
    }
    const int magnitude = static_cast<int>(
        std::min<float>(limit, std::max(0.0f, size)) + kRounder - kRounder);
    total_left_ -= magnitude;
    if (budget != nullptr) budget->left -= magnitude;
    levels[k] = wanted < 0 ? -magnitude : magnitude;
    return levels[k] * scale;
  }

  float scale;
  std::vector<int16_t> levels;
  double loss = 0;

 private:
  struct Budget {
    int left = kLaneBudget;
    // The weights not yet rounded.
    int waiting = 0;
    float pending = 0;
  };

  const WeightGrid& grid_;
  int64_t total_left_;
  std::vector<Budget> accounts_;
};

std::vector<float> Candidates(float safe, const WeightGrid& grid) {
  if (grid.shared_scale > 0) return {grid.shared_scale};
  if (grid.power_of_two) {
    return {std::exp2(std::ceil(std::log2(safe))),
            std::exp2(std::ceil(std::log2(safe)) - 1)};
  }
  // The coarser the grid, the more a few clipped weights buy for the rest.
  const int count = grid.max > INT8_MAX ? 1
                    : grid.max < 16     ? 13
                    : grid.run > 0      ? 5
                                        : 2;
  std::vector<float> scales = {safe};
  while (scales.size() < count) scales.push_back(scales.back() * 0.88f);
  return scales;
}

// Trial t belongs to output first + t / per_output.
void RunTrials(const Fit& fit, int64_t first, int64_t per_output,
               std::span<Trial> trials) {
  ThreadPool serial(1);
  const int64_t depth = fit.weights.rows();
  const int64_t width = trials.size();
  const bool correlated = fit.factor.rows() > 0;
  Matrix errors(depth, width);
  for (int64_t end = depth; end > 0; end -= kInputsPerBlock) {
    const int64_t start = std::max<int64_t>(0, end - kInputsPerBlock);
    Matrix carried(end - start, width);
    if (correlated && end < depth) {
      MultiplyTransposed(
          fit.factor.all().Rows(end, depth - end).Cols(start, end - start),
          errors.all().Rows(end, depth - end), carried.all(), serial);
    }
    for (int64_t i = end - 1; i >= start; --i) {
      const int k = fit.order[i];
      for (int t = 0; t < width; ++t) {
        const float weight =
            fit.weights[k][first + t / static_cast<int>(per_output)];
        const float wanted = weight + carried[i - start][t] / fit.spread[i];
        const float chosen = trials[t].Choose(k, weight, wanted);
        errors[i][t] = weight - chosen;
        const double missed = (wanted - chosen) * fit.spread[i];
        trials[t].loss += missed * missed;
      }
      for (int64_t j = start; j < i && correlated; ++j) {
        const float coupling = fit.factor[i][j];
        for (int64_t t = 0; t < width; ++t)
          carried[j - start][t] += coupling * errors[i][t];
      }
    }
  }
}

}  // namespace

float SharedScale(std::span<const Fit> fits, const WeightGrid& grid) {
  float safe = 0;
  for (const Fit& fit : fits)
    safe = std::max(safe, std::ranges::max(SafeScales(fit, grid)));
  return Candidates(safe, grid)[0];
}

std::vector<double> ExpectedErrors(const Fit& fit, const WeightGrid& grid) {
  double variance = 0;
  for (const float spread : fit.spread) variance += spread * spread;
  // What the search over scales typically gains.
  const double gain = grid.max < 16 ? 0.5 : grid.run > 0 ? 0.75 : 1;
  std::vector<double> errors;
  for (const double scale : SafeScales(fit, grid))
    errors.push_back(gain * variance * scale * scale / 12);
  return errors;
}

RoundedWeights Round(const Fit& fit, const WeightGrid& grid, ThreadPool& pool) {
  const int64_t depth = fit.weights.rows();
  const int64_t outputs = fit.weights.cols();
  RoundedWeights result{std::vector<int16_t>(outputs * depth),
                        SafeScales(fit, grid)};
  pool.Run((outputs + kOutputsPerTask - 1) / kOutputsPerTask,
           [&](int64_t task, int) {
             const int64_t first = task * kOutputsPerTask;
             const int64_t count = std::min(kOutputsPerTask, outputs - first);
             std::vector<Trial> trials;
             for (int64_t o = first; o < first + count; ++o) {
               for (const float scale : Candidates(result.scales[o], grid))
                 trials.emplace_back(fit, grid, o, scale);
             }
             const int64_t per_output = trials.size() / count;
             RunTrials(fit, first, per_output, trials);
             for (int64_t i = 0; i < count; ++i) {
               const Trial& best = *std::ranges::min_element(
                   std::span(trials).subspan(i * per_output, per_output), {},
                   &Trial::loss);
               result.scales[first + i] = best.scale;
               std::ranges::copy(best.levels,
                                 result.levels.begin() + (first + i) * depth);
             }
           });
  return result;
}

}  // namespace kiln
