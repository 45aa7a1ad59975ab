#include "farm/analysis/levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kiln::farm {
namespace {

constexpr int kShortest = 3;
// In standard errors. It is high because every position is tried, and
// neighbours are not independent.
constexpr double kSignificance = 6;

}  // namespace

double Median(std::vector<double> values) {
  const auto middle = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double Noise(std::span<const double> series) {
  std::vector<double> steps;
  for (size_t i = 1; i < series.size(); ++i)
    steps.push_back(std::abs(series[i] - series[i - 1]));
  // The median step between normal values is 0.954 of their deviation.
  return steps.empty() ? 0 : Median(steps) / 0.954;
}

std::vector<Level> FindLevels(std::span<const double> series, double least_step,
                              int most_levels) {
  if (series.empty()) return {};
  std::vector<double> sums(series.size() + 1);
  std::partial_sum(series.begin(), series.end(), sums.begin() + 1);
  const auto mean = [&](int first, int end) {
    return (sums[end] - sums[first]) / (end - first);
  };
  const double noise = Noise(series);
  std::vector<int> edges = {0, static_cast<int>(series.size())};
  while (edges.size() <= most_levels) {
    double best = kSignificance * noise;
    int split = 0;
    for (size_t e = 1; e < edges.size(); ++e) {
      const int first = edges[e - 1];
      const int end = edges[e];
      for (int at = first + kShortest; at + kShortest <= end; ++at) {
        const double step = std::abs(mean(first, at) - mean(at, end));
        const double score =
            step * std::sqrt(1.0 * (at - first) * (end - at) / (end - first));
        if (step < least_step || score <= best) continue;
        best = score;
        split = at;
      }
    }
    if (split == 0) break;
    edges.insert(std::ranges::upper_bound(edges, split), split);
  }
  const auto level = [&](int first, int end) {
    return Level{first, end,
                 Median({series.begin() + first, series.begin() + end})};
  };
  std::vector<Level> levels;
  for (size_t e = 1; e < edges.size(); ++e) {
    const Level next = level(edges[e - 1], edges[e]);
    // A spike moves a mean, but not a median.
    if (!levels.empty() &&
        std::abs(next.median - levels.back().median) < least_step) {
      levels.back() = level(levels.back().first, next.end);
    } else {
      levels.push_back(next);
    }
  }
  return levels;
}

}  // namespace kiln::farm
