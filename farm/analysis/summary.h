#ifndef KILN_FARM_ANALYSIS_SUMMARY_H_
#define KILN_FARM_ANALYSIS_SUMMARY_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "farm/analysis/record_audit.h"
#include "farm/protocol/histogram.h"
#include "farm/protocol/run.pb.h"

namespace kiln::farm {

inline constexpr double kHourSeconds = 3600;

inline bool IsContention(Phase::Kind kind) {
  return kind == Phase::CPU_CONTENTION || kind == Phase::MEMORY_CONTENTION;
}

// A sensor's readings over a stretch of time.
struct Readings {
  void Add(double value);
  double mean() const { return sum / count; }

  int64_t count = 0;
  double low = 0;
  double high = 0;
  double last = 0;
  double sum = 0;
};

// When a sensor read and when its value changed, in measured windows.
struct SensorHistory {
  void Add(int64_t window_index, double value);

  int64_t last_window = -1;
  // How often readings resumed after an absence, and the longest of those.
  int64_t return_count = 0;
  int64_t longest_absence = 0;
  int64_t change_count = 0;
  int64_t constant_run = 0;
  int64_t longest_constant_run = 0;
  double last_value = 0;
};

// Neighbouring windows, merged so that their extremes survive.
struct Slice {
  double middle_s() const { return (start_s + end_s) / 2; }

  double start_s = 0;
  double end_s = 0;
  // Counts the restarts of the process that runs the model.
  int process = 0;
  double median_ms = 0;
  double p99_ms = 0;
  double max_ms = 0;
  double fps = 0;
  // As Board.sensors.
  std::vector<Readings> readings;

  // The same for its steady windows: those outside warm-ups and planned
  // contention.
  double steady_s = 0;
  double steady_ms = 0;
  double steady_fps = 0;
  std::vector<Readings> steady_readings;
};

// Frames, and the time in which they ran.
struct Frames {
  absl::Status Add(const Latencies& more, double more_seconds);
  int64_t count() const { return latencies.count(); }
  double fps() const { return count() / seconds; }
  double Ms(double quantile) const {
    return latencies.Quantile(quantile) / 1e3;
  }

  Histogram latencies;
  double seconds = 0;
};

// Outputs that were compared with their golden frames.
struct Checks {
  int64_t checked = 0;
  int64_t mismatches = 0;
  FrameSample first_mismatch;
  std::optional<double> first_mismatch_celsius;
  // Under a tolerance.
  double worst_error = 0;
};

// A time when the soak was not running, and why.
struct Gap {
  Event event;
  // Zero if it never went on.
  double seconds = 0;
};

struct PhaseSpan {
  Phase::Kind kind = Phase::STEADY;
  double start_s = 0;
  double end_s = 0;
};

struct CompanionSummary {
  Frames frames;
  Checks checks;
};

inline constexpr std::array kStageNames = {"wait", "preprocess", "inference",
                                           "decode"};

// One soak, in memory that does not grow with its windows. Only the slices and
// the checks take in warm-ups.
struct SoakSummary {
  // Of the first warm-up.
  double warmup_s = 0;
  double end_s = 0;
  int64_t windows = 0;
  Frames all;
  std::array<Frames, Phase::Kind_ARRAYSIZE> phases;
  // All but planned contention, and three parts of that.
  Frames steady, cold_start, first_hour, last_hour;
  std::array<Frames, kStageNames.size()> stages;
  google::protobuf::RepeatedPtrField<FrameSample> slowest;
  double throttled_s = 0;
  // Held back by the thermal governor.
  double paced_s = 0;
  // The part of `all.seconds` in which the runner was stalled: a frame took, or
  // at a stated rate was late by, ten times the usual and half a second.
  double stalled_s = 0;
  // As Board.sensors. A slope is by least squares, within each run of the
  // process.
  std::vector<Readings> sensors;
  std::vector<double> slopes_per_hour;
  std::vector<SensorHistory> sensor_histories;
  // By Sensor::Kind: the windows with a reading from any such sensor.
  std::array<int64_t, Sensor::Kind_ARRAYSIZE> windows_by_sensor_kind = {};

  Checks checks;
  std::vector<CompanionSummary> companions;
  std::vector<Evaluation> evaluations;
  // Every event but a finish, in order.
  std::vector<Gap> gaps;
  // Of unknown kind if the records just stop.
  Event ending;
  // See RecordAudit.
  std::string record_violation;
  std::vector<Slice> slices;
  // Other than steady ones. Empty if there are too many to show.
  std::vector<PhaseSpan> phase_spans;
};

// Takes a soak's records in order.
class Summarizer {
 public:
  // `end_s` is the time of the last.
  Summarizer(const Soak& soak, double end_s);

  absl::Status Add(const Record& record);
  SoakSummary Finish() &&;

 private:
  // Welford's running fit of parallel lines.
  struct Line {
    void Add(double x, double y);
    double count = 0, mean_x = 0, mean_y = 0, xx = 0, xy = 0;
  };

  absl::Status AddWindow(const Window& window);
  absl::Status AddMeasured(const Window& window);
  absl::Status AddToSlice(const Window& window);
  void AddChecks(const Window& part, Checks& checks) const;
  void CloseSlice();
  double MeasureStalledSeconds() const;
  std::optional<double> Highest(Sensor::Kind kind) const;

  const Board& board_;
  const SoakSpec& spec_;
  RecordAudit audit_{spec_};
  SoakSummary summary_;
  // By how much windows ran past their planned length.
  Histogram window_overruns_;
  std::vector<Line> lines_;
  // The current window's, by sensor.
  std::vector<std::pair<int, double>> readings_;
  Slice slice_;
  Frames slice_frames_, slice_steady_;
  // The steady hour that is filling, and the one before it.
  Frames hour_, previous_hour_;
  bool in_warmup_ = true;
  bool in_gap_ = false;
  int process_ = 0;
  int64_t phase_spans_ = 0;
  int64_t last_us_ = 0;
};

// The board's sensors of one kind that gave any reading.
std::vector<int> WorkingSensors(const Board& board, const SoakSummary& summary,
                                Sensor::Kind kind);

// The highest reading of any of them.
std::optional<double> Peak(const Board& board, const SoakSummary& summary,
                           Sensor::Kind kind);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_SUMMARY_H_
