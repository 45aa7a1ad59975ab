#include "farm/analysis/memory_trend.h"

#include <algorithm>
#include <functional>
#include <span>

#include "absl/strings/str_cat.h"
#include "farm/analysis/board_gates.h"
#include "farm/analysis/levels.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

// Smaller totals are within what logs, tmpfs and the kernel's caches take.
constexpr double kMinSystemLossMib = 64;
constexpr double kMinPoolLossMib = 16;

// One sensor's part in a linear combination of readings.
struct SensorTerm {
  int sensor = 0;
  double weight = 1;
};

struct MemorySample {
  double hours = 0;
  double mib = 0;
};

// The trailing `fraction` of a soak, cut into blocks. All but `outlier_count`
// of the steps between their medians must be at least half the median step.
struct TrendTest {
  double fraction = 1;
  int block_count = 0;
  int outlier_count = 0;
};

// For a leak under noise, one in large steps, and two that begin late.
constexpr TrendTest kTrendTests[] = {
    {1, 24, 4}, {1, 8, 0}, {0.5, 12, 1}, {0.2, 9, 0}};

// What a restart of the runner frees or takes is left out.
std::vector<MemorySample> BuildMemorySeries(const SoakSummary& summary,
                                            std::span<const SensorTerm> terms) {
  std::vector<MemorySample> series;
  int process = 0;
  double offset_mib = 0;
  for (const Slice& slice : summary.slices) {
    if (std::ranges::any_of(terms, [&](const SensorTerm& term) {
          return slice.readings[term.sensor].count == 0;
        }))
      continue;
    double mib = 0;
    for (const SensorTerm& term : terms)
      mib += term.weight * slice.readings[term.sensor].mean();
    if (slice.process != process && !series.empty())
      offset_mib = series.back().mib - mib;
    process = slice.process;
    series.push_back({slice.middle_s() / kHourSeconds, mib + offset_mib});
  }
  return series;
}

// In MiB an hour, or 0 if the series fails the test.
double RunTrendTest(std::span<const MemorySample> series, const TrendTest& test,
                    double min_total_mib) {
  const double end_hours = series.back().hours;
  const double span_hours = test.fraction * (end_hours - series[0].hours);
  const double block_hours = span_hours / test.block_count;
  std::vector<std::vector<double>> blocks(test.block_count);
  for (const MemorySample& sample : series) {
    const double position =
        (sample.hours - (end_hours - span_hours)) / block_hours;
    if (position < 0) continue;
    blocks[std::min(static_cast<int>(position), test.block_count - 1)]
        .push_back(sample.mib);
  }
  // A block in a gap or in a long evaluation is empty.
  std::vector<double> steps;
  int previous = -1;
  for (int i = 0; i < test.block_count; ++i) {
    if (blocks[i].empty()) continue;
    if (previous >= 0) {
      steps.push_back((Median(blocks[i]) - Median(blocks[previous])) /
                      (i - previous));
    }
    previous = i;
  }
  if (4 * std::ssize(steps) < 3 * test.block_count) return 0;
  std::ranges::sort(steps);
  const double median_step = Median(steps);
  const bool sustained = steps[test.outlier_count] >= median_step / 2 &&
                         median_step * test.block_count >= min_total_mib;
  return sustained ? median_step / block_hours : 0;
}

// The sustained growth of the sum of `terms` in MiB an hour, or 0.
double MeasureSustainedGrowth(const SoakSummary& summary,
                              std::span<const SensorTerm> terms,
                              double min_total_mib) {
  const std::vector<MemorySample> series = BuildMemorySeries(summary, terms);
  if (series.size() < 2) return 0;
  for (const TrendTest& test : kTrendTests) {
    if (const double rate = RunTrendTest(series, test, min_total_mib); rate > 0)
      return rate;
  }
  return 0;
}

}  // namespace

std::vector<MemoryLeak> FindMemoryLeaks(const Board& board,
                                        const SoakSummary& summary) {
  if (summary.all.seconds < kMinMemoryHours * kHourSeconds) return {};
  const auto find_sensors = [&](Sensor::Kind kind) {
    return WorkingSensors(board, summary, kind);
  };
  // How fast a free amount falls, beyond the growth of the sensors of `kinds`.
  const auto measure_loss = [&](int sensor, double min_total_mib,
                                std::initializer_list<Sensor::Kind> kinds) {
    std::vector<SensorTerm> terms = {{sensor, -1}};
    const double total = MeasureSustainedGrowth(summary, terms, min_total_mib);
    for (const Sensor::Kind kind : kinds) {
      for (const int i : find_sensors(kind)) terms.push_back({i, -1});
    }
    return std::min(total,
                    MeasureSustainedGrowth(summary, terms, min_total_mib));
  };
  const auto measure_growth = [&](int sensor, double min_total_mib) {
    const SensorTerm terms[] = {{sensor}};
    return MeasureSustainedGrowth(summary, terms, min_total_mib);
  };

  std::vector<MemoryLeak> leaks;
  std::optional<double> available_mib;
  for (const int i : find_sensors(Sensor::AVAILABLE_MEMORY)) {
    available_mib = summary.sensors[i].last;
    const double outside_runner =
        measure_loss(i, kMinSystemLossMib, {Sensor::RUNNER_MEMORY});
    const double outside_processes =
        find_sensors(Sensor::PROCESS_MEMORY).empty()
            ? outside_runner
            : measure_loss(i, kMinSystemLossMib, {Sensor::PROCESS_MEMORY});
    if (outside_processes > 0) {
      leaks.push_back(
          {MemoryLeak::kDriver, i, outside_processes, available_mib});
    } else {
      leaks.push_back(
          {MemoryLeak::kOtherProcesses, i, outside_runner, available_mib});
    }
  }
  // The kernel lends free CMA pages to the page cache and to processes.
  for (const int i : find_sensors(Sensor::FREE_CMA_MEMORY)) {
    leaks.push_back({MemoryLeak::kDriver, i,
                     measure_loss(i, kMinPoolLossMib,
                                  {Sensor::PAGE_CACHE, Sensor::PROCESS_MEMORY}),
                     summary.sensors[i].last});
  }
  for (const int i : find_sensors(Sensor::POOL_MEMORY)) {
    leaks.push_back({MemoryLeak::kDriver, i, measure_growth(i, kMinPoolLossMib),
                     available_mib});
  }
  for (const int i : find_sensors(Sensor::RUNNER_MEMORY)) {
    leaks.push_back({MemoryLeak::kRunner, i,
                     measure_growth(i, kMinSystemLossMib), available_mib});
  }
  std::erase_if(leaks,
                [](const MemoryLeak& leak) { return leak.mib_per_hour <= 0; });
  std::ranges::stable_sort(leaks, std::greater(), &MemoryLeak::mib_per_hour);
  return leaks;
}

std::string DescribeMemoryLeak(const Board& board, const MemoryLeak& leak) {
  const Sensor& sensor = board.sensors(leak.sensor);
  const bool counts_free_memory = sensor.kind() == Sensor::AVAILABLE_MEMORY ||
                                  sensor.kind() == Sensor::FREE_CMA_MEMORY;
  return absl::StrCat(
      "\"", sensor.name(), counts_free_memory ? "\" fell by " : "\" grew by ",
      NumberText(leak.mib_per_hour), " MiB an hour",
      leak.source == MemoryLeak::kDriver
          ? " outside the runner's process, as in a driver's leak"
      : leak.source == MemoryLeak::kOtherProcesses ? " as other processes grew"
                                                   : "");
}

}  // namespace kiln::farm
