#include "farm/protocol/fit.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

// Boards shut down below this temperature, so such a reading is not real.
constexpr double kImplausibleCelsius = 110;
// No idle board is this hot.
constexpr double kSuspectIdleCelsius = 95;
constexpr size_t kMaxListedBoards = 5;
constexpr std::string_view kExclusionAdvice =
    "if it is stuck or unconnected, list it in the board's exclude_sensors in "
    "lab.yaml, or in --exclude-sensors";

// The names and readings of the sensors of `kind` that read now.
std::vector<std::pair<std::string, double>> GetReadings(
    const Description& description, Sensor::Kind kind) {
  std::vector<std::pair<std::string, double>> readings;
  for (int i = 0; i < description.board().sensors_size(); ++i) {
    const Sensor& sensor = description.board().sensors(i);
    if (sensor.kind() == kind && description.readings().contains(i))
      readings.emplace_back(sensor.name(), description.readings().at(i));
  }
  return readings;
}

Description ApplyExclusions(const BoardRequirements& requirements,
                            Description description) {
  const auto& names = requirements.excluded_sensors();
  ExcludeSensors(std::vector(names.begin(), names.end()), description);
  return description;
}

absl::Status CheckTemperatures(const BoardRequirements& requirements,
                               const Description& description) {
  if (requirements.temperature_needed_by().empty()) return absl::OkStatus();
  const auto readings = GetReadings(description, Sensor::TEMPERATURE);
  KILN_REQUIRE(!readings.empty(), "no temperature sensor gives a reading, and ",
               requirements.temperature_needed_by(), " needs one");
  for (const auto& [name, celsius] : readings) {
    KILN_REQUIRE(celsius < kImplausibleCelsius ||
                     (requirements.has_max_celsius() &&
                      celsius <= requirements.max_celsius()),
                 "the sensor \"", name, "\" reads ", NumberText(celsius),
                 " °C; ", kExclusionAdvice);
    // Another job may be what heats a busy board.
    if (!requirements.has_max_celsius() || !description.soak_id().empty())
      continue;
    KILN_REQUIRE(celsius <= requirements.max_celsius(), "the sensor \"", name,
                 "\" reads ", NumberText(celsius), " °C while idle, and ",
                 requirements.max_celsius_set_by(), " is ",
                 NumberText(requirements.max_celsius()), "; ",
                 kExclusionAdvice);
  }
  return absl::OkStatus();
}

std::vector<std::string> FindSuspectSensors(const Description& description) {
  std::vector<std::string> warnings;
  const bool idle = description.soak_id().empty();
  for (const auto& [name, celsius] :
       GetReadings(description, Sensor::TEMPERATURE)) {
    if (celsius < (idle ? kSuspectIdleCelsius : kImplausibleCelsius)) continue;
    warnings.push_back(absl::StrCat("the sensor \"", name, "\" reads ",
                                    NumberText(celsius), " °C; ",
                                    kExclusionAdvice));
  }
  for (const auto& [name, state] : GetReadings(description, Sensor::THROTTLE)) {
    if (!idle || state <= 0) continue;
    warnings.push_back(absl::StrCat("the sensor \"", name,
                                    "\" reports throttling while idle; ",
                                    kExclusionAdvice));
  }
  return warnings;
}

}  // namespace

bool MergeSimulation(std::string_view simulation, Board& board) {
  bool changed = false;
  for (const std::string_view part :
       absl::StrSplit(simulation, ", ", absl::SkipEmpty())) {
    if (board.simulation().contains(part)) continue;
    absl::StrAppend(board.mutable_simulation(),
                    board.simulation().empty() ? "" : ", ", part);
    board.set_simulated(true);
    changed = true;
  }
  return changed;
}

void ExcludeSensors(std::span<const std::string> names,
                    Description& description) {
  if (names.empty() || !description.has_board()) return;
  Board& board = *description.mutable_board();
  const auto sensors = std::exchange(*board.mutable_sensors(), {});
  const auto readings = std::exchange(*description.mutable_readings(), {});
  for (int i = 0; i < sensors.size(); ++i) {
    if (std::ranges::contains(names, sensors[i].name())) {
      std::string& fact = (*board.mutable_facts())["excluded_sensors"];
      absl::StrAppend(&fact, fact.empty() ? "" : ", ", sensors[i].name());
      continue;
    }
    if (readings.contains(i))
      (*description.mutable_readings())[board.sensors_size()] = readings.at(i);
    *board.add_sensors() = sensors[i];
  }
}

absl::Status CheckSensors(const SoakSpec& spec, const Board& board) {
  KILN_REQUIRE((spec.governor_celsius() == 0 && spec.abort_celsius() == 0) ||
                   std::ranges::contains(board.sensors(), Sensor::TEMPERATURE,
                                         &Sensor::kind),
               "--governor and --abort-at need a temperature sensor, and the "
               "board has none");
  return absl::OkStatus();
}

int64_t EstimateRecordingBytes(const SoakSpec& spec) {
  constexpr int64_t kBytesPerWindow = 4 << 10;
  constexpr int64_t kBytesPerEvaluation = 2 << 20;
  const int64_t window_count = (spec.warmup_us() + spec.duration_us()) /
                               std::max<int64_t>(spec.window_us(), 1);
  // Equal results share a file, so a bit-exact runner stores them once.
  int64_t evaluation_count = 1;
  if (spec.tolerance() > 0 && spec.evaluate_every_us() > 0)
    evaluation_count += 1 + spec.duration_us() / spec.evaluate_every_us();
  return window_count * kBytesPerWindow * (1 + spec.companions_size()) +
         evaluation_count * kBytesPerEvaluation;
}

absl::Status CheckRequirements(const BoardRequirements& requirements,
                               const Description& description) {
  if (!description.has_board()) return absl::OkStatus();
  const Board& board = description.board();
  KILN_REQUIRE(!requirements.real_hardware() || !board.simulated(),
               "simulated evidence (", board.simulation(),
               ") cannot qualify a release; use a real board, or a policy "
               "without `release: true`");
  KILN_REQUIRE(!requirements.real_clock() || !HasSimulatedClock(board),
               "--beside needs a board with a real clock");
  const Description usable = ApplyExclusions(requirements, description);
  KILN_RETURN_IF_ERROR(CheckTemperatures(requirements, usable));
  KILN_REQUIRE(requirements.throttling_needed_by().empty() ||
                   !GetReadings(usable, Sensor::THROTTLE).empty(),
               "no throttling sensor gives a reading, and ",
               requirements.throttling_needed_by(), " needs one");
  KILN_REQUIRE(!description.has_disk_bytes() ||
                   description.disk_bytes() >= requirements.disk_bytes(),
               "the agent's disk has room for ", description.disk_bytes() >> 20,
               " MiB, and the job needs ",
               (requirements.disk_bytes() >> 20) + 1,
               " MiB; free some space, or lower --eval-pictures");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> AdmitJob(
    const std::map<std::string, Description>& candidates, int board_count,
    BoardRequirements& requirements) {
  std::vector<std::string> warnings;
  if (requirements.real_hardware() && !candidates.empty() &&
      std::ranges::all_of(candidates, [](const auto& candidate) {
        return HasSimulatedClock(candidate.second.board());
      })) {
    requirements.set_real_hardware(false);
    warnings.emplace_back(
        "Every board for this job has a simulated clock, so it is a dry run "
        "that cannot qualify a release.");
  }
  std::vector<std::string> reasons;
  for (const auto& [name, description] : candidates) {
    const absl::Status status = CheckRequirements(requirements, description);
    if (!status.ok()) {
      reasons.push_back(absl::StrCat(name, ": ", status.message()));
      continue;
    }
    for (const std::string& warning :
         FindSuspectSensors(ApplyExclusions(requirements, description)))
      warnings.push_back(absl::StrCat(name, ": ", warning, "."));
  }
  const int64_t usable_count = std::ssize(candidates) - std::ssize(reasons);
  reasons.resize(std::min(reasons.size(), kMaxListedBoards));
  KILN_REQUIRE(usable_count >= board_count, "the job can pass on ",
               usable_count, usable_count == 1 ? " board" : " boards",
               " and needs ", board_count, reasons.empty() ? "" : ". ",
               absl::StrJoin(reasons, ". "));
  for (const std::string& reason : reasons)
    warnings.push_back(absl::StrCat("The job will not run on ", reason, "."));
  return warnings;
}

}  // namespace kiln::farm
