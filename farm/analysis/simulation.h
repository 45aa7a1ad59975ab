#ifndef KILN_FARM_ANALYSIS_SIMULATION_H_
#define KILN_FARM_ANALYSIS_SIMULATION_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "farm/analysis/summary.h"
#include "farm/protocol/run.pb.h"

// Made-up soaks, for tests and for pictures of the report.
namespace kiln::farm {

// What a board does in one window, before noise.
struct Conditions {
  double hour = 0;
  double latency_ms = 20;
  // The share of frames that take seconds.
  double stalls = 0;
  std::optional<double> celsius = 60;
  double clock_mhz = 1500;
  double throttle = 0;
  double under_voltage = 0;
  double other_load = 3;
  // Beyond what the process needs.
  double leaked_mib = 0;
  // Taken from the available memory, outside that process.
  double driver_leaked_mib = 0;
  double other_process_mib = 0;
  bool flipped = false;
  double score = 0.398;
  Phase::Kind phase = Phase::STEADY;
  // Comes before the window, with a gap of a minute.
  Event::Kind event = Event::KIND_UNKNOWN;
};

struct Scenario {
  std::string name = "board";
  // Changes the healthy conditions that it is given.
  std::function<void(Conditions&)> fault;
  // Seeds the noise: wander, days and nights, short bursts of other work, an
  // allocator's steps and lost readings.
  uint32_t seed = 1;
  double hours = 72;
  double window_s = 300;
  Event::Kind ending = Event::FINISHED;
};

struct SimulatedSoak {
  SoakSummary Summarize() const;

  // It is marked simulated.
  Soak soak;
  google::protobuf::RepeatedPtrField<Record> records;
};

SimulatedSoak Simulate(const Scenario& scenario);

// With good accuracy and no soaks.
Run SimulatedRun();

// The same with a soak for each scenario, whose records go to `database`.
Run SimulateRun(const std::filesystem::path& database,
                const std::vector<Scenario>& scenarios);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_SIMULATION_H_
