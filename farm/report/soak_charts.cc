#include "farm/report/soak_charts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "farm/analysis/slowdown.h"
#include "verify/accuracy/checks.h"

namespace kiln::farm {
namespace {

constexpr size_t kMostSeries = 4;
constexpr size_t kMostEvents = 40;
constexpr int kDistributionBins = 60;

struct SensorChart {
  Sensor::Kind kind;
  const char* title;
  // Null if its absence is not worth a word.
  const char* name;
};

constexpr auto kSensorCharts = std::to_array<SensorChart>({
    {Sensor::TEMPERATURE, "Temperature, °C", "temperature"},
    {Sensor::CLOCK, "Clock, MHz", "clock"},
    {Sensor::THROTTLE, "Throttle state", "throttling"},
    {Sensor::RUNNER_MEMORY, "Memory, MiB", "memory"},
    {Sensor::AVAILABLE_MEMORY, "Memory available on the board, MiB"},
    {Sensor::POOL_MEMORY, "Drivers' memory pools, MiB"},
    {Sensor::FREE_CMA_MEMORY, "Free contiguous memory, MiB"},
    {Sensor::OTHER_CPU_LOAD, "Other work on the CPUs, %"},
    {Sensor::UNDER_VOLTAGE, "Under-voltage"},
    {Sensor::ACCELERATOR_LOAD, "Accelerator load, %"},
    {Sensor::POWER, "Power, W"},
});

const char* EventLabel(Event::Kind kind) {
  switch (kind) {
    case Event::CRASHED:
      return "crash";
    case Event::HUNG:
      return "hang";
    case Event::OVERHEATED:
      return "too hot";
    case Event::REBOOTED:
      return "reboot";
    case Event::AGENT_RESTARTED:
      return "agent restarted";
    case Event::PAUSED:
      return "paused";
    default:
      return "stopped";
  }
}

std::pair<double, double> Range(const std::vector<Stretch>& stretches) {
  const auto [low, high] = std::ranges::minmax(stretches, {}, &Stretch::value);
  return {low.value, high.value};
}

class Painter {
 public:
  Painter(const Soak& soak, const SoakSummary& summary)
      : soak_(soak), summary_(summary), time_(Scale::Time(summary.end_s)) {
    frame_.ticks = time_.Ticks();
    const auto shade = [&](double from, double to, const char* kind) {
      if (to > from) {
        frame_.shades.push_back(
            {time_.X(from), std::max(time_.X(to) - time_.X(from), 0.1), kind});
      }
    };
    shade(0, summary.warmup_s, "warmup");
    for (const PhaseSpan& span : summary.phase_spans)
      shade(span.start_s, span.end_s, "phase");
    if (summary.checks.mismatches > 0) {
      events_.push_back({time_.X(summary.checks.first_mismatch.time_us() / 1e6),
                         "first wrong output"});
    }
    for (const auto& [event, seconds] : summary.gaps) {
      if (events_.size() == kMostEvents) break;
      events_.push_back(
          {time_.X(event.time_us() / 1e6), EventLabel(event.kind())});
      shade(event.time_us() / 1e6, event.time_us() / 1e6 + seconds, "gap");
    }
    for (const Note& note : soak.notes()) {
      if (note.kind() == Note::CONTROLLER_RESUMED &&
          events_.size() < kMostEvents) {
        events_.push_back(
            {time_.X(note.time_us() / 1e6), "controller restarted"});
      }
    }
    // Only the first chart labels them.
    for (const Mark& event : events_) frame_.events.push_back({event.at});
  }

  Chart Latency() const {
    const auto medians = Each(&Slice::median_ms);
    const auto slowest = Each(&Slice::max_ms);
    const double low = Range(medians).first;
    const double high = Range(slowest).second;
    // A spike would flatten all else.
    const bool logarithmic = low > 0 && high > 20 * low;
    const Scale y = logarithmic ? Scale::Logarithmic(low, high)
                                : Scale::FromZero(low, high);
    Chart chart =
        Framed(logarithmic ? "Latency, ms, log scale" : "Latency, ms", y);
    chart.events = events_;
    chart.series = {{"slowest", "thin s5", Steps(slowest, y)},
                    {"up to p99", "band s0",
                     BandPath(medians, Each(&Slice::p99_ms), time_, y)},
                    {"median", "s0", Steps(medians, y)}};
    std::vector<std::array<double, 2>> changes;
    for (const ChangePoint& change : FindChangePoints(summary_))
      changes.push_back({change.time_s, change.to_ms});
    if (!changes.empty()) {
      chart.series.push_back(
          {"change point", "dots large s1", DotPath(changes, time_, y)});
    }
    return chart;
  }

  Chart Rate() const {
    const auto rates = Each(&Slice::fps);
    const Scale y = Scale::FromZero(0, Range(rates).second);
    Chart chart = Framed("Frames per second", y);
    chart.series = {{"", "s0", Steps(rates, y)}};
    return chart;
  }

  // Each slice shows its worst reading. Of many sensors, those with the worst
  // are drawn.
  Chart Sensors(const SensorChart& about) const {
    const bool lower_is_worse = about.kind == Sensor::CLOCK ||
                                about.kind == Sensor::AVAILABLE_MEMORY ||
                                about.kind == Sensor::FREE_CMA_MEMORY;
    std::vector<int> sensors =
        WorkingSensors(soak_.board(), summary_, about.kind);
    if (sensors.empty()) return {};
    std::ranges::stable_sort(sensors, std::greater(), [&](int i) {
      return summary_.sensors[i].high -
             (lower_is_worse ? summary_.sensors[i].low : 0);
    });
    const size_t all = sensors.size();
    sensors.resize(std::min(all, kMostSeries));
    double low = summary_.sensors[sensors[0]].low;
    double high = low;
    std::vector<std::vector<Stretch>> lines;
    for (const int i : sensors) {
      std::vector<Stretch>& line = lines.emplace_back();
      for (const Slice& slice : summary_.slices) {
        const Readings& readings = slice.readings[i];
        if (readings.count == 0) continue;
        line.push_back({slice.start_s, slice.end_s,
                        lower_is_worse ? readings.low : readings.high});
        low = std::min(low, line.back().value);
        high = std::max(high, line.back().value);
      }
    }
    const Scale y = about.kind == Sensor::TEMPERATURE
                        ? Scale::Around(low, high, 20)
                        : Scale::FromZero(low, high);
    Chart chart =
        Framed(all > kMostSeries ? absl::StrCat(about.title, ", ", kMostSeries,
                                                " of ", all, " sensors")
                                 : about.title,
               y);
    // A flag that never rose needs no chart.
    if ((about.kind == Sensor::THROTTLE ||
         about.kind == Sensor::UNDER_VOLTAGE) &&
        high == 0)
      return chart;
    for (size_t n = 0; n < lines.size(); ++n) {
      chart.series.push_back(
          {all > 1 ? soak_.board().sensors(sensors[n]).name() : "",
           absl::StrCat("s", n), Steps(lines[n], y)});
    }
    return chart;
  }

  Chart Scores() const {
    std::vector<std::array<double, 2>> points;
    std::string title;
    for (const Evaluation& evaluation : summary_.evaluations) {
      // Its results were lost on the board.
      if (evaluation.metric().empty()) continue;
      points.push_back({evaluation.end_us() / 1e6, 100 * evaluation.score()});
      title = absl::StrCat(
          GetMetricTitle(evaluation.metric(), evaluation.accuracy().iou_type()),
          " on the board, ", evaluation.pictures(), " images");
    }
    if (points.empty()) return {};
    const auto [low, high] = std::ranges::minmax(
        points, {}, [](const auto& point) { return point[1]; });
    const Scale y = Scale::Around(low[1], high[1], 2);
    Chart chart = Framed(std::move(title), y);
    chart.series = {{"", "dots large s0", DotPath(points, time_, y)}};
    return chart;
  }

  Chart Distribution() const {
    const Frames& frames = summary_.all;
    const double low = std::max(frames.Ms(0), 1e-3);
    const double high = std::max(frames.Ms(1), low * 1.01);
    const bool logarithmic = high > 10 * low;
    const Scale x = logarithmic ? Scale::Logarithmic(low, high)
                                : Scale::Around(low, high, low / 10);
    // No bin may be narrower than the histogram's own.
    const int bins = std::clamp<double>(
        (logarithmic ? std::log(high / low) : 1 - low / high) / 0.016, 1,
        kDistributionBins);
    std::vector<Stretch> floors;
    std::vector<Stretch> bars;
    int64_t above = frames.count();
    const auto edge = [&](int i) {
      return logarithmic ? low * std::pow(high / low, 1.0 * i / bins)
                         : low + (high - low) * i / bins;
    };
    for (int i = 0; i < bins; ++i) {
      const int64_t rest =
          i + 1 == bins ? 0 : frames.latencies.CountAbove(edge(i + 1) * 1e3);
      if (above > rest) {
        floors.push_back({edge(i), edge(i + 1), 0});
        // So that a single frame has a bar.
        bars.push_back({edge(i), edge(i + 1), above - rest + 0.5});
      }
      above = rest;
    }
    const Scale y = Scale::Logarithmic(1, Range(bars).second);
    return {"Frames by their latency in ms",
            y.Levels(),
            x.Ticks(),
            {{"", "bars s0", BandPath(floors, bars, x, y)}}};
  }

  // A paced soak's frame rate hides its speed, so that shows latency.
  Chart AgainstHeat() const {
    const std::vector<int> sensors =
        WorkingSensors(soak_.board(), summary_, Sensor::TEMPERATURE);
    if (sensors.empty()) return {};
    const int hottest = std::ranges::max(
        sensors, {}, [&](int i) { return summary_.sensors[i].high; });
    const bool paced = soak_.spec().fps() > 0;
    std::vector<std::array<double, 2>> points;
    double most = 0;
    for (const Slice& slice : summary_.slices) {
      if (slice.steady_ms == 0 || slice.steady_readings[hottest].count == 0)
        continue;
      points.push_back({slice.steady_readings[hottest].mean(),
                        paced ? slice.steady_ms : slice.steady_fps});
      most = std::max(most, points.back()[1]);
    }
    if (points.empty()) return {};
    const Scale x = Scale::Around(summary_.sensors[hottest].low,
                                  summary_.sensors[hottest].high, 20);
    const Scale y = Scale::FromZero(0, most);
    return {paced ? "Latency in ms against °C" : "Frames per second against °C",
            y.Levels(),
            x.Ticks(),
            {{"", "dots s0", DotPath(points, x, y)}}};
  }

 private:
  std::vector<Stretch> Each(double Slice::* value) const {
    std::vector<Stretch> stretches;
    for (const Slice& slice : summary_.slices)
      stretches.push_back({slice.start_s, slice.end_s, slice.*value});
    return stretches;
  }

  std::string Steps(const std::vector<Stretch>& stretches,
                    const Scale& y) const {
    return StepPath(stretches, time_, y, summary_.end_s / 1000);
  }

  Chart Framed(std::string title, const Scale& y) const {
    Chart chart = frame_;
    chart.title = std::move(title);
    chart.levels = y.Levels();
    return chart;
  }

  const Soak& soak_;
  const SoakSummary& summary_;
  Scale time_;
  // What all charts on the time axis share.
  Chart frame_;
  std::vector<Mark> events_;
};

}  // namespace

SoakCharts DrawSoak(const Soak& soak, const SoakSummary& summary, bool brief) {
  if (summary.slices.empty()) return {};
  const Painter painter(soak, summary);
  SoakCharts charts = {{painter.Latency(), painter.Rate()}};
  for (const SensorChart& about : kSensorCharts) {
    if (brief && about.name == nullptr) continue;
    Chart chart = painter.Sensors(about);
    if (chart.title.empty() && about.name != nullptr)
      charts.not_measured.emplace_back(about.name);
    if (!chart.series.empty()) charts.timeline.push_back(std::move(chart));
  }
  if (Chart chart = painter.Scores(); !chart.series.empty())
    charts.timeline.push_back(std::move(chart));
  if (summary.all.count() > 0) charts.others.push_back(painter.Distribution());
  if (Chart chart = painter.AgainstHeat(); !chart.series.empty())
    charts.others.push_back(std::move(chart));
  return charts;
}

}  // namespace kiln::farm
