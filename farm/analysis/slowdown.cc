#include "farm/analysis/slowdown.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "farm/analysis/levels.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

using absl::StrCat;
using Slices = std::vector<const Slice*>;

// In the logarithm of latency, so about shares.
constexpr double kLeastStep = 0.05;
constexpr double kLeastSlowdown = 0.07;
// Of the soak's time.
constexpr double kLeastShare = 0.02;
constexpr double kLeastSeconds = 60;
constexpr int kMostLevels = 8;
// Points of CPU load: one busy core of twelve.
constexpr double kBusierBy = 8;
constexpr double kWarmerBy = 5;
constexpr double kHotCelsius = 75;

Slices SteadySlices(const SoakSummary& summary) {
  Slices slices;
  for (const Slice& slice : summary.slices) {
    if (slice.steady_ms > 0) slices.push_back(&slice);
  }
  return slices;
}

std::vector<double> LogLatencies(const Slices& slices) {
  std::vector<double> series;
  for (const Slice* slice : slices)
    series.push_back(std::log(slice->steady_ms));
  return series;
}

double Seconds(const Slices& slices) {
  double seconds = 0;
  for (const Slice* slice : slices) seconds += slice->steady_s;
  return seconds;
}

// What the board was like over some slices: the median of each thing that was
// measured.
class State {
 public:
  State(const Board& board, const Slices& slices)
      : board_(board), sensors_(board.sensors_size()) {
    ms = std::exp(Median(LogLatencies(slices)));
    std::vector<double> values;
    for (const Slice* slice : slices) values.push_back(slice->steady_fps);
    fps = Median(values);
    for (int i = 0; i < board.sensors_size(); ++i) {
      values.clear();
      for (const Slice* slice : slices) {
        if (slice->steady_readings[i].count > 0)
          values.push_back(slice->steady_readings[i].mean());
      }
      if (!values.empty()) sensors_[i] = Median(values);
    }
  }

  std::optional<double> Highest(Sensor::Kind kind) const {
    std::optional<double> highest;
    for (int i = 0; i < board_.sensors_size(); ++i) {
      if (board_.sensors(i).kind() == kind)
        highest = std::max(highest, sensors_[i]);
    }
    return highest;
  }

  // The clock that has fallen furthest since `before`, then and now.
  std::optional<std::pair<double, double>> Clock(const State& before) const {
    std::optional<std::pair<double, double>> worst;
    for (int i = 0; i < board_.sensors_size(); ++i) {
      const double from = before.sensors_[i].value_or(0);
      const double to = sensors_[i].value_or(0);
      if (board_.sensors(i).kind() != Sensor::CLOCK || from <= 0 || to <= 0)
        continue;
      if (!worst || from / to > worst->first / worst->second)
        worst = {from, to};
    }
    return worst;
  }

  double ms;
  double fps;

 private:
  const Board& board_;
  std::vector<std::optional<double>> sensors_;
};

Finding::Kind Blame(const State& best, const State& now, bool leaking) {
  const auto rise = [&](Sensor::Kind kind) {
    const auto before = best.Highest(kind);
    const auto after = now.Highest(kind);
    return before && after ? *after - *before : 0;
  };
  // A Raspberry Pi with a weak supply says that it is throttled too.
  if (now.Highest(Sensor::UNDER_VOLTAGE) > 0.1) return Finding::kPower;
  if (now.Highest(Sensor::THROTTLE) > 0.1) return Finding::kThrottling;
  // A clock is blamed only if it accounts for half of the slowdown.
  if (const auto clock = now.Clock(best);
      clock &&
      2 * std::log(clock->first / clock->second) > std::log(now.ms / best.ms)) {
    return rise(Sensor::TEMPERATURE) > kWarmerBy ||
                   now.Highest(Sensor::TEMPERATURE) > kHotCelsius
               ? Finding::kThrottling
               : Finding::kClock;
  }
  if (leaking && -rise(Sensor::AVAILABLE_MEMORY) >
                     0.8 * best.Highest(Sensor::AVAILABLE_MEMORY).value_or(0))
    return Finding::kLeak;
  return rise(Sensor::OTHER_CPU_LOAD) > kBusierBy ? Finding::kContention
                                                  : Finding::kDrift;
}

// Such as "the clock fell from 1500 to 750 MHz", or that it stayed, or was not
// measured.
std::string Movement(const char* what, std::optional<double> from,
                     std::optional<double> to, double least, const char* unit) {
  if (!from || !to) return StrCat(what, " was not measured");
  if (std::abs(*to - *from) < least)
    return StrCat(what, " stayed at ", NumberText(std::round(*to)), unit);
  return StrCat(what, *to > *from ? " rose" : " fell", " from ",
                NumberText(std::round(*from)), " to ",
                NumberText(std::round(*to)), unit);
}

Finding Describe(Finding::Kind kind, const SoakSummary& summary,
                 const State& best, const State& slow, const Slices& slices) {
  const auto clocks = slow.Clock(best);
  const std::string clock =
      clocks ? Movement("the clock", clocks->first, clocks->second,
                        0.03 * clocks->first, " MHz")
             : "the clock was not measured";
  const std::string heat =
      Movement("the temperature", best.Highest(Sensor::TEMPERATURE),
               slow.Highest(Sensor::TEMPERATURE), kWarmerBy, " °C");
  const std::string load =
      Movement("other work on the CPUs", best.Highest(Sensor::OTHER_CPU_LOAD),
               slow.Highest(Sensor::OTHER_CPU_LOAD), kBusierBy, "%");
  const std::string since = DurationText(slices[0]->start_s);
  Finding finding = {kind};
  switch (kind) {
    case Finding::kThrottling:
      finding.cause = StrCat("the board throttled from ", since, " on, as ",
                             heat, " and ", clock);
      break;
    case Finding::kPower:
      finding.cause = StrCat("the supply's voltage was too low from ", since,
                             " on, and ", clock);
      break;
    case Finding::kClock:
      finding.cause =
          StrCat(clock, " while ", heat, ", so look to the governor");
      break;
    case Finding::kContention:
      finding.cause = StrCat(load, " while ", clock);
      break;
    default:
      finding.cause =
          clocks && slow.Highest(Sensor::TEMPERATURE)
              ? StrCat("heat is not the cause, since ", clock, " and ", heat)
              : StrCat("the cause is unknown, since ", clock, " and ", heat);
      finding.evidence.push_back(
          StrCat("Nor does contention show: ", load, "."));
  }
  finding.evidence.insert(
      finding.evidence.begin(),
      StrCat("For ", DurationText(Seconds(slices)), " between ", since, " and ",
             DurationText(slices.back()->end_s), ", the median latency was ",
             NumberText(slow.ms), " ms, against ", NumberText(best.ms),
             " ms at the board's best."));
  if (kind == Finding::kThrottling) {
    finding.evidence.push_back(StrCat(
        "Cold start: ", NumberText(summary.cold_start.fps()), " fps at ",
        NumberText(summary.cold_start.Ms(0.5)), " ms. Steady state when hot: ",
        NumberText(slow.fps), " fps at ", NumberText(slow.ms), " ms."));
  }
  return finding;
}

}  // namespace

std::vector<ChangePoint> FindChangePoints(const SoakSummary& summary) {
  const Slices slices = SteadySlices(summary);
  const std::vector<Level> levels =
      FindLevels(LogLatencies(slices), kLeastStep, kMostLevels);
  std::vector<ChangePoint> points;
  for (size_t i = 1; i < levels.size(); ++i) {
    points.push_back({slices[levels[i].first]->start_s,
                      std::exp(levels[i - 1].median),
                      std::exp(levels[i].median)});
  }
  return points;
}

std::vector<Finding> ExplainSlowdowns(const Board& board,
                                      const SoakSummary& summary,
                                      bool leaking) {
  const Slices slices = SteadySlices(summary);
  if (slices.empty()) return {};
  const std::vector<double> series = LogLatencies(slices);
  const Level lowest = std::ranges::min(
      FindLevels(series, kLeastStep, kMostLevels), {}, &Level::median);
  // Where slow spells come and go, a level holds both kinds of slice, and its
  // faster half is the board's best.
  Slices fastest(slices.begin() + lowest.first, slices.begin() + lowest.end);
  std::ranges::stable_sort(fastest, {}, &Slice::steady_ms);
  fastest.resize((fastest.size() + 1) / 2);
  const State best(board, fastest);
  // A slowdown that is itself erratic must not raise the bar past itself.
  const double bar =
      std::log(best.ms) +
      std::clamp(4 * Noise(series), kLeastSlowdown, 3 * kLeastSlowdown);

  std::map<Finding::Kind, Slices> blamed;
  double slow_s = 0;
  for (size_t i = 0; i < slices.size(); ++i) {
    const State now(board, {slices[i]});
    // A board that throttles from the start has no better time to compare with.
    if (series[i] <= bar && now.Highest(Sensor::THROTTLE) <= 0.5) continue;
    blamed[Blame(best, now, leaking)].push_back(slices[i]);
    slow_s += slices[i]->steady_s;
  }
  std::vector<Finding> findings;
  for (const auto& [kind, spell] : blamed) {
    // What the sensors miss at the edges of another cause is no cause of its
    // own.
    const double least_s =
        std::max({kLeastShare * summary.steady.seconds, kLeastSeconds,
                  kind == Finding::kDrift ? slow_s / 3 : slow_s / 10});
    if (kind != Finding::kLeak && Seconds(spell) >= least_s) {
      findings.push_back(
          Describe(kind, summary, best, State(board, spell), spell));
    }
  }
  return findings;
}

}  // namespace kiln::farm
