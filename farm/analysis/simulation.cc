#include "farm/analysis/simulation.h"

#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <utility>

#include "absl/log/check.h"
#include "farm/store/store.h"

namespace kiln::farm {
namespace {

constexpr auto kSensors = std::to_array<std::pair<const char*, Sensor::Kind>>(
    {{"cpu", Sensor::TEMPERATURE},
     {"cpu0", Sensor::CLOCK},
     {"cpufreq", Sensor::THROTTLE},
     {"runner", Sensor::RUNNER_MEMORY},
     {"available", Sensor::AVAILABLE_MEMORY},
     {"other work", Sensor::OTHER_CPU_LOAD},
     {"descriptors", Sensor::FILE_DESCRIPTORS},
     {"supply", Sensor::UNDER_VOLTAGE},
     {"processes", Sensor::PROCESS_MEMORY}});
constexpr double kBoardMib = 3600;
constexpr double kEvaluateEveryHours = 6;

class Simulator {
 public:
  explicit Simulator(const Scenario& scenario)
      : scenario_(scenario), random_(scenario.seed) {}

  SimulatedSoak Run() && {
    Soak& soak = result_.soak;
    soak.mutable_self_test()->set_passed(true);
    soak.mutable_self_test()->set_isa("dotprod");
    soak.mutable_spec()->set_id(scenario_.name);
    soak.mutable_spec()->set_threads(4);
    soak.mutable_spec()->set_duration_us(scenario_.hours * kHourSeconds * 1e6);
    Board& board = *soak.mutable_board();
    board.set_name(scenario_.name);
    board.set_simulated(true);
    board.set_simulation("made-up frames and sensors");
    for (const auto& [name, kind] : kSensors) {
      board.add_sensors()->set_name(name);
      board.mutable_sensors()->rbegin()->set_kind(kind);
    }
    const int windows =
        std::lround(scenario_.hours * kHourSeconds / scenario_.window_s);
    double evaluated = -kEvaluateEveryHours;
    for (int i = 0; i < windows; ++i) {
      Conditions now = {.hour = i * scenario_.window_s / kHourSeconds};
      if (scenario_.fault) scenario_.fault(now);
      if (now.event != Event::KIND_UNKNOWN)
        AddEvent(now.event, /*continued=*/true);
      if (now.hour >= evaluated + kEvaluateEveryHours) {
        evaluated = now.hour;
        Evaluation& evaluation = *Next().mutable_evaluation();
        evaluation.set_start_us(time_us_);
        evaluation.set_end_us(time_us_ += 10'000'000);
        evaluation.set_score(now.score);
      }
      AddNoise(now);
      AddWindow(now);
    }
    AddEvent(scenario_.ending, /*continued=*/false);
    return std::move(result_);
  }

 private:
  double Normal() { return normal_(random_); }
  double Uniform() { return std::uniform_real_distribution()(random_); }

  Record& Next() {
    Record& record = *result_.records.Add();
    record.set_sequence(result_.records.size());
    return record;
  }

  void AddEvent(Event::Kind kind, bool continued) {
    Event& event = *Next().mutable_event();
    event.set_kind(kind);
    event.set_time_us(time_us_);
    event.set_detail(kind == Event::HUNG      ? "gave no frame for 60 s"
                     : kind == Event::CRASHED ? "was killed"
                                              : "");
    event.set_continued(continued);
    if (continued) time_us_ += 60'000'000;
  }

  void AddNoise(Conditions& now) {
    const double hours = scenario_.window_s / kHourSeconds;
    // The wander has a deviation of 1 and forgets in about two hours.
    const double kept = std::exp(-hours / 2);
    wander_ = kept * wander_ + std::sqrt(1 - kept * kept) * Normal();
    const double day =
        std::sin(2 * std::numbers::pi * now.hour / 24 + scenario_.seed);
    // About five minutes of other work, three times a day.
    if (Uniform() < hours / 8) busy_until_ = now.hour + 0.08;
    const bool busy = now.hour < busy_until_;
    now.latency_ms *=
        1 + 0.008 * wander_ + 0.005 * day + 0.006 * Normal() + (busy ? 0.1 : 0);
    now.other_load += std::abs(Normal()) + (busy ? 25 : 0);
    now.clock_mhz *= 1 - 0.003 * std::abs(Normal());
    if (now.celsius)
      *now.celsius += 3 * day + 0.7 * Normal() - 20 * std::exp(-now.hour * 12);
    if (Uniform() < 0.005) now.celsius.reset();
    if (Uniform() < hours / 50) heap_mib_ += 4 * Uniform();
    now.leaked_mib += heap_mib_ - 10 * std::exp(-now.hour * 3) + 0.3 * Normal();
  }

  // Latencies with a tail to the right: a value for each of these shares of the
  // frames.
  void Spread(double ms, int64_t frames, Latencies& latencies) {
    constexpr int kValues = 24;
    histogram_.Clear();
    for (int i = 0; i < kValues; ++i) {
      histogram_.Add(1e3 * ms *
                     (0.97 + 0.0025 * i + 0.02 * Uniform() * Uniform()));
    }
    latencies = histogram_.ToProto();
    for (uint64_t& count : *latencies.mutable_counts())
      count *= frames / kValues;
  }

  void AddSlow(double ms, int64_t frames, Window& window) {
    if (frames == 0) return;
    histogram_.Clear();
    histogram_.Add(1e3 * ms);
    Latencies& latencies = *window.mutable_latencies();
    latencies.add_buckets(histogram_.ToProto().buckets(0));
    latencies.add_counts(frames);
    latencies.set_max_us(std::max(latencies.max_us(), histogram_.max()));
  }

  void AddWindow(const Conditions& now) {
    Window& window = *Next().mutable_window();
    window.set_start_us(time_us_);
    window.set_end_us(time_us_ += scenario_.window_s * 1e6);
    window.set_phase(now.phase);
    const double stall_ms = 2000 + 1000 * Uniform();
    const int64_t frames =
        1e3 * scenario_.window_s / (now.latency_ms + now.stalls * stall_ms);
    Spread(now.latency_ms, frames, *window.mutable_latencies());
    AddSlow(now.latency_ms * (1.1 + 0.1 * Uniform()), frames / 100, window);
    AddSlow(now.latency_ms * (1.2 - 0.12 * std::log(1 - Uniform())), 1, window);
    AddSlow(stall_ms, std::ceil(now.stalls * frames), window);
    Stages& stages = *window.mutable_stages();
    Spread(0.05 * now.latency_ms, frames, *stages.mutable_preprocess());
    Spread(0.93 * now.latency_ms, frames, *stages.mutable_inference());
    Spread(0.02 * now.latency_ms, frames, *stages.mutable_decode());
    FrameSample& slowest = *window.add_slowest();
    slowest.set_number(frames_ + 1);
    slowest.set_time_us(window.start_us());
    slowest.set_latency_us(window.latencies().max_us());
    window.set_checked(frames);
    window.set_mismatches(now.flipped ? 1 : 0);
    if (now.flipped) *window.mutable_first_mismatch() = slowest;
    frames_ += frames;
    const std::array<double, kSensors.size()> readings = {
        now.celsius.value_or(0),
        now.clock_mhz,
        now.throttle,
        80 + now.leaked_mib,
        kBoardMib - now.leaked_mib - now.driver_leaked_mib -
            now.other_process_mib,
        now.other_load,
        9,
        now.under_voltage,
        200 + now.leaked_mib + now.other_process_mib};
    for (int i = now.celsius ? 0 : 1; i < readings.size(); ++i)
      (*window.mutable_readings())[i] = readings[i];
  }

  const Scenario& scenario_;
  std::mt19937 random_;
  std::normal_distribution<double> normal_;
  SimulatedSoak result_;
  Histogram histogram_;
  int64_t time_us_ = 0;
  int64_t frames_ = 0;
  double wander_ = 0;
  double busy_until_ = 0;
  double heap_mib_ = 0;
};

}  // namespace

SoakSummary SimulatedSoak::Summarize() const {
  Summarizer summarizer(soak, records.rbegin()->event().time_us() / 1e6);
  for (const Record& record : records) CHECK_OK(summarizer.Add(record));
  return std::move(summarizer).Finish();
}

SimulatedSoak Simulate(const Scenario& scenario) {
  return Simulator(scenario).Run();
}

Run SimulatedRun() {
  Run run;
  run.set_started("2030-01-01T00:00:00Z");
  run.mutable_artifact()->set_name("detector");
  Accuracy& accuracy = *run.mutable_accuracy();
  accuracy.set_metric("map50_95");
  accuracy.set_data_name("made-up scores");
  accuracy.set_images(500);
  accuracy.set_source(0.4);
  accuracy.set_compiled(0.398);
  accuracy.set_drop_high(0.004);
  const auto add = [](Figure& figure, const char* name, double source,
                      double drop) {
    figure.set_name(name);
    figure.set_source(source);
    figure.set_compiled(source - drop);
  };
  add(*accuracy.add_figures(), "map_small", 0.21, 0.004);
  add(*accuracy.add_figures(), "map_medium", 0.44, 0.002);
  add(*accuracy.add_figures(), "map_large", 0.57, 0);
  add(*accuracy.add_figures(), "ar_large", 0.75, 0);
  add(*accuracy.add_classes(), "person", 0.52, 0.001);
  add(*accuracy.add_classes(), "bicycle", 0.3, 0.007);
  add(*accuracy.add_classes(), "car", 0.38, -0.002);
  return run;
}

Run SimulateRun(const std::filesystem::path& database,
                const std::vector<Scenario>& scenarios) {
  std::filesystem::create_directories(database.parent_path());
  std::filesystem::remove(database);
  auto store = Store::OpenForWriting(database);
  CHECK_OK(store);
  Run run = SimulatedRun();
  for (const Scenario& scenario : scenarios) {
    const SimulatedSoak simulated = Simulate(scenario);
    CHECK_OK(store->Append(scenario.name, simulated.records));
    *run.add_soaks() = simulated.soak;
  }
  return run;
}

}  // namespace kiln::farm
