#include "farm/analysis/summary.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/status.h"

namespace kiln::farm {
namespace {

constexpr int kSlices = 360;
constexpr int kSlowestKept = 5;
constexpr int kMostPhaseSpans = 120;
constexpr double kColdStartSeconds = 120;
// A sensor that is switched off reads about -256.
constexpr double kLowestCelsius = -100;

bool IsSteady(const Window& window) {
  return !window.warmup() && !IsContention(window.phase());
}

// The sum of the values above `threshold_us`, to within about 2%.
double SumSecondsAbove(const Histogram& histogram, int64_t threshold_us) {
  double sum_us = 1.0 * threshold_us * histogram.CountAbove(threshold_us);
  for (int64_t level_us = threshold_us; level_us < histogram.max();) {
    const int64_t step_us =
        std::min(level_us / 50 + 1, histogram.max() - level_us);
    const int64_t count = histogram.CountAbove(level_us);
    if (count == 0) break;
    sum_us += 1.0 * step_us * count;
    level_us += step_us;
  }
  return sum_us / 1e6;
}

double Seconds(const Window& window) {
  return (window.end_us() - window.start_us()) / 1e6;
}

}  // namespace

void Readings::Add(double value) {
  if (count++ == 0) low = high = value;
  low = std::min(low, value);
  high = std::max(high, value);
  last = value;
  sum += value;
}

void SensorHistory::Add(int64_t window_index, double value) {
  const bool first = last_window < 0;
  const int64_t absence = window_index - last_window - 1;
  return_count += absence > 0;
  longest_absence = std::max(longest_absence, absence);
  last_window = window_index;
  if (std::exchange(last_value, value) != value && !first) {
    ++change_count;
    constant_run = 0;
  }
  longest_constant_run = std::max(longest_constant_run, ++constant_run);
}

absl::Status Frames::Add(const Latencies& more, double more_seconds) {
  seconds += more_seconds;
  return latencies.Merge(more);
}

void Summarizer::Line::Add(double x, double y) {
  const double dx = x - mean_x;
  mean_x += dx / ++count;
  mean_y += (y - mean_y) / count;
  // The first point of a line says nothing of its slope.
  if (count == 1) return;
  xx += dx * (x - mean_x);
  xy += dx * (y - mean_y);
}

Summarizer::Summarizer(const Soak& soak, double end_s)
    : board_(soak.board()), spec_(soak.spec()), lines_(board_.sensors_size()) {
  summary_.end_s = end_s;
  summary_.sensors.resize(lines_.size());
  summary_.sensor_histories.resize(lines_.size());
  summary_.companions.resize(soak.spec().companions_size());
}

absl::Status Summarizer::Add(const Record& record) {
  audit_.Add(record);
  if (record.has_evaluation())
    summary_.evaluations.push_back(record.evaluation());
  if (record.has_window()) {
    const absl::Status status = AddWindow(record.window());
    return status.ok()
               ? status
               : About(absl::StrCat("record ", record.sequence()), status);
  }
  if (!record.has_event()) return absl::OkStatus();
  const Event& event = record.event();
  if (!event.continued()) summary_.ending = event;
  if (event.kind() == Event::FINISHED) return absl::OkStatus();
  summary_.gaps.push_back({event});
  in_gap_ = true;
  ++process_;
  for (Line& line : lines_) line.count = 0;
  return absl::OkStatus();
}

absl::Status Summarizer::AddWindow(const Window& window) {
  KILN_REQUIRE(window.start_us() >= last_us_ &&
                   window.end_us() > window.start_us() &&
                   window.end_us() / 1e6 <= summary_.end_s,
               "is out of order");
  KILN_REQUIRE(Phase::Kind_IsValid(window.phase()) &&
                   window.companions_size() <= summary_.companions.size(),
               "does not fit the soak's plan");
  if (std::exchange(in_gap_, false))
    summary_.gaps.back().seconds = (window.start_us() - last_us_) / 1e6;
  last_us_ = window.end_us();
  readings_.clear();
  for (const auto& [sensor, value] : window.readings()) {
    KILN_REQUIRE(sensor < lines_.size() && std::isfinite(value),
                 "has a damaged reading");
    if (board_.sensors(sensor).kind() != Sensor::TEMPERATURE ||
        value > kLowestCelsius)
      readings_.emplace_back(sensor, value);
  }
  AddChecks(window, summary_.checks);
  for (int i = 0; i < window.companions_size(); ++i) {
    AddChecks(window.companions(i), summary_.companions[i].checks);
    if (!window.warmup()) {
      KILN_RETURN_IF_ERROR(summary_.companions[i].frames.Add(
          window.companions(i).latencies(), Seconds(window)));
    }
  }
  KILN_RETURN_IF_ERROR(AddToSlice(window));
  if (!window.warmup()) return AddMeasured(window);
  if (process_ == 0) summary_.warmup_s = window.end_us() / 1e6;
  return absl::OkStatus();
}

std::optional<double> Summarizer::Highest(Sensor::Kind kind) const {
  std::optional<double> highest;
  for (const auto& [sensor, value] : readings_) {
    if (board_.sensors(sensor).kind() == kind)
      highest = std::max(highest.value_or(value), value);
  }
  return highest;
}

void Summarizer::AddChecks(const Window& part, Checks& checks) const {
  if (part.mismatches() > 0 && checks.mismatches == 0) {
    checks.first_mismatch = part.first_mismatch();
    checks.first_mismatch_celsius = Highest(Sensor::TEMPERATURE);
  }
  checks.checked += part.checked();
  checks.mismatches += part.mismatches();
  checks.worst_error = std::max<double>(checks.worst_error, part.worst_error());
}

absl::Status Summarizer::AddMeasured(const Window& window) {
  const double end_s = window.end_us() / 1e6;
  const double seconds = Seconds(window);
  const auto add = [&](Frames& frames) {
    return frames.Add(window.latencies(), seconds);
  };
  KILN_RETURN_IF_ERROR(add(summary_.all));
  // The others hold a part of those frames, so they cannot fail.
  add(summary_.phases[window.phase()]).IgnoreError();
  if (IsSteady(window)) {
    if (summary_.steady.seconds < kColdStartSeconds)
      add(summary_.cold_start).IgnoreError();
    if (summary_.steady.seconds < kHourSeconds)
      add(summary_.first_hour).IgnoreError();
    if (end_s > summary_.end_s - kHourSeconds)
      add(summary_.last_hour).IgnoreError();
    if (hour_.seconds >= kHourSeconds)
      previous_hour_ = std::exchange(hour_, {});
    add(hour_).IgnoreError();
    add(summary_.steady).IgnoreError();
  }
  const Stages& stages = window.stages();
  Frames* stage = summary_.stages.data();
  for (const Latencies* part : {&stages.wait(), &stages.preprocess(),
                                &stages.inference(), &stages.decode()})
    KILN_RETURN_IF_ERROR(stage++->Add(*part, seconds));
  ++summary_.windows;
  if (Highest(Sensor::THROTTLE) > 0) summary_.throttled_s += seconds;
  summary_.paced_s += window.paced_us() / 1e6;
  for (const FrameSample& frame : window.slowest())
    KeepSlowest(frame, kSlowestKept, summary_.slowest);
  for (int kind = 0; kind < Sensor::Kind_ARRAYSIZE; ++kind) {
    summary_.windows_by_sensor_kind[kind] +=
        Highest(static_cast<Sensor::Kind>(kind)).has_value();
  }
  if (spec_.window_us() > 0) {
    // A phase's last window may be half as long again.
    const double planned_s =
        (1.5 * spec_.window_us() + window.paced_us() + window.reload_us()) /
            1e6 +
        (spec_.fps() > 0 ? 1 / spec_.fps() : 0);
    window_overruns_.Add(std::llround(1e6 * (seconds - planned_s)));
  }
  for (const auto& [sensor, value] : readings_) {
    summary_.sensors[sensor].Add(value);
    summary_.sensor_histories[sensor].Add(summary_.windows - 1, value);
    lines_[sensor].Add(end_s / kHourSeconds, value);
  }
  if (window.phase() == Phase::STEADY) return absl::OkStatus();
  std::vector<PhaseSpan>& spans = summary_.phase_spans;
  const double start_s = window.start_us() / 1e6;
  if (!spans.empty() && spans.back().kind == window.phase() &&
      spans.back().end_s == start_s) {
    spans.back().end_s = end_s;
  } else if (++phase_spans_ <= kMostPhaseSpans) {
    spans.push_back({window.phase(), start_s, end_s});
  }
  return absl::OkStatus();
}

absl::Status Summarizer::AddToSlice(const Window& window) {
  const double start_s = window.start_us() / 1e6;
  // The first slices are short, to show how a cold board warms.
  const double length_s = std::min(summary_.end_s / kSlices,
                                   (slice_.start_s - summary_.warmup_s) / 4);
  const bool full = slice_.end_s - slice_.start_s >=
                    (window.warmup() ? summary_.end_s / kSlices : length_s);
  if (slice_.end_s == 0 || full || window.warmup() != in_warmup_ ||
      slice_.process != process_ ||
      start_s - slice_.end_s > summary_.end_s / kSlices) {
    CloseSlice();
    slice_ = {.start_s = start_s, .process = process_};
    slice_.readings.resize(lines_.size());
    slice_.steady_readings.resize(lines_.size());
  }
  in_warmup_ = window.warmup();
  slice_.end_s = window.end_us() / 1e6;
  for (const auto& [sensor, value] : readings_) {
    slice_.readings[sensor].Add(value);
    if (IsSteady(window)) slice_.steady_readings[sensor].Add(value);
  }
  if (IsSteady(window)) {
    KILN_RETURN_IF_ERROR(
        slice_steady_.Add(window.latencies(), Seconds(window)));
  }
  return slice_frames_.Add(window.latencies(), Seconds(window));
}

void Summarizer::CloseSlice() {
  if (slice_frames_.count() > 0) {
    slice_.median_ms = slice_frames_.Ms(0.5);
    slice_.p99_ms = slice_frames_.Ms(0.99);
    slice_.max_ms = slice_frames_.latencies.max() / 1e3;
    slice_.fps = slice_frames_.fps();
    if (slice_steady_.count() > 0) {
      slice_.steady_s = slice_steady_.seconds;
      slice_.steady_ms = slice_steady_.Ms(0.5);
      slice_.steady_fps = slice_steady_.fps();
    }
    summary_.slices.push_back(std::move(slice_));
  }
  for (Frames* frames : {&slice_frames_, &slice_steady_}) {
    frames->latencies.Clear();
    frames->seconds = 0;
  }
}

double Summarizer::MeasureStalledSeconds() const {
  constexpr double kMinStallMs = 500;
  constexpr double kStallInUsualFrames = 10;
  const bool paced = spec_.fps() > 0;
  // At a stated rate, a stall inflates the latency of the frames behind it.
  double usual_ms = 0;
  if (paced) {
    for (size_t i = 1; i < summary_.stages.size(); ++i)
      usual_ms += summary_.stages[i].Ms(0.5);
  } else {
    usual_ms = summary_.all.Ms(0.5);
    for (const Phase::Kind kind :
         {Phase::CPU_CONTENTION, Phase::MEMORY_CONTENTION})
      usual_ms = std::max(usual_ms, summary_.phases[kind].Ms(0.5));
  }
  const int64_t threshold_us =
      std::llround(1e3 * std::max(kMinStallMs, kStallInUsualFrames * usual_ms));
  const double in_frames_s =
      paced ? summary_.steady.latencies.CountAbove(threshold_us) / spec_.fps()
            : SumSecondsAbove(summary_.all.latencies, threshold_us);
  // A stall between two frames shows only in the length of its window.
  return std::min(
      summary_.all.seconds,
      std::max(in_frames_s, SumSecondsAbove(window_overruns_, threshold_us)));
}

SoakSummary Summarizer::Finish() && {
  CloseSlice();
  summary_.stalled_s = MeasureStalledSeconds();
  summary_.record_violation = audit_.violation();
  for (const Line& line : lines_)
    summary_.slopes_per_hour.push_back(line.xx > 0 ? line.xy / line.xx : 0);
  // A soak may end in a long phase of contention.
  if (summary_.last_hour.seconds < kHourSeconds / 6 &&
      previous_hour_.seconds > 0) {
    summary_.last_hour =
        hour_.seconds < kHourSeconds / 6 ? previous_hour_ : hour_;
  }
  if (phase_spans_ > kMostPhaseSpans) summary_.phase_spans.clear();
  return std::move(summary_);
}

std::vector<int> WorkingSensors(const Board& board, const SoakSummary& summary,
                                Sensor::Kind kind) {
  std::vector<int> found;
  for (int i = 0; i < summary.sensors.size(); ++i) {
    if (board.sensors(i).kind() == kind && summary.sensors[i].count > 0)
      found.push_back(i);
  }
  return found;
}

std::optional<double> Peak(const Board& board, const SoakSummary& summary,
                           Sensor::Kind kind) {
  std::optional<double> peak;
  for (const int i : WorkingSensors(board, summary, kind))
    peak = std::max(peak, std::optional(summary.sensors[i].high));
  return peak;
}

}  // namespace kiln::farm
