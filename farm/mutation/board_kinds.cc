#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/status.h"
#include "farm/mutation/kind.h"

namespace kiln::mutation {
namespace {

// Of Trial::RunSimulatedRelease.
constexpr int kWindowCount = 5184;
constexpr double kWindowsPerHour = kWindowCount / 72.0;

// Runs a soak on the suite's runner until it blocks in some timed frame, and
// returns whether it got there.
absl::StatusOr<bool> StartAndBlock(Trial& trial) {
  trial.UseRunner();
  KILN_RETURN_IF_ERROR(trial.Prepare());
  const int frame_index = trial.random().DrawInt(30, 80);
  trial.lab().runner_state().breakpoint = frame_index;
  KILN_RETURN_IF_ERROR(trial.Start());
  return trial.RunToFrame(frame_index);
}

absl::StatusOr<Observation> FinishObservation(Trial& trial,
                                              Observation observation) {
  KILN_ASSIGN_OR_RETURN(observation.outcome, trial.Finish());
  return observation;
}

// The mutant matters if the run takes under half of its --duration.
absl::StatusOr<Observation> FinishWithFastClock(Trial& trial,
                                                std::string_view description,
                                                std::string cause_pattern) {
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.Finish());
  const absl::Duration duration = trial.inputs().duration;
  return Observation{
      .description = absl::StrFormat("%s; %s took %.0f s", description,
                                     absl::FormatDuration(duration),
                                     absl::ToDoubleSeconds(outcome.elapsed)),
      .matters = outcome.elapsed < duration / 2,
      .cause_patterns = {std::move(cause_pattern)},
      .outcome = std::move(outcome)};
}

absl::StatusOr<Observation> MutateSpeedRestart(Trial& trial) {
  trial.inputs().duration = absl::Minutes(trial.random().DrawInt(3, 10));
  const std::string speed = absl::StrCat(trial.random().DrawInt(200, 100'000));
  KILN_RETURN_IF_ERROR(StartAndBlock(trial).status());
  Lab& lab = trial.lab();
  lab.KillAgent();
  lab.AddAgentFlags({"--speed", speed});
  KILN_RETURN_IF_ERROR(lab.StartAgent());
  KILN_ASSIGN_OR_RETURN(Observation observation,
                        FinishWithFastClock(trial, "--speed " + speed,
                                            "simulated clock|clock|--speed"));
  Outcome& outcome = observation.outcome;
  if (outcome.verdict == "PASS" && outcome.is_simulated)
    outcome.verdict = "SIMULATED";
  absl::StrAppend(&outcome.explanation, " | ", outcome.simulation);
  return observation;
}

absl::StatusOr<Observation> MutateClockRate(Trial& trial) {
  // The soak takes about three real seconds.
  const int rate = trial.random().DrawInt(60, 200);
  trial.inputs().duration = absl::Seconds(3 * rate);
  trial.UseRunner();
  trial.lab().PreloadRunner();
  KILN_RETURN_IF_ERROR(trial.Prepare());
  RunnerState& state = trial.lab().runner_state();
  state.fault = RunnerFault::kFastClock;
  state.magnitude = static_cast<float>(rate);
  state.fault_start = trial.random().DrawInt(0, 100);
  KILN_RETURN_IF_ERROR(trial.Start());
  return FinishWithFastClock(trial, absl::StrCat("clock x", rate), "clock");
}

absl::StatusOr<Observation> MutateFreeze(Trial& trial) {
  Lab& lab = trial.lab();
  KILN_RETURN_IF_ERROR(lab.CreateFakeRoot());
  lab.AddPowerCycleHook();
  trial.inputs().duration = absl::Seconds(2);
  KILN_ASSIGN_OR_RETURN(const bool is_soaking, StartAndBlock(trial));
  lab.FreezeAgent();
  KILN_RETURN_IF_ERROR(
      trial
          .WaitWhileRunning("the power_cycle hook",
                            [&] { return lab.WasPowerCycled(); })
          .status());
  KILN_RETURN_IF_ERROR(lab.RebootBoard());
  return FinishObservation(trial, {.description = "frozen until a power cycle",
                                   .matters = is_soaking,
                                   .cause_patterns = {"froze|freez|power"}});
}

absl::StatusOr<Observation> MutateReboot(Trial& trial) {
  KILN_RETURN_IF_ERROR(trial.lab().CreateFakeRoot());
  trial.inputs().duration = absl::Seconds(2);
  KILN_ASSIGN_OR_RETURN(const bool is_soaking, StartAndBlock(trial));
  KILN_RETURN_IF_ERROR(trial.lab().RebootBoard());
  return FinishObservation(trial, {.description = "reboot",
                                   .matters = is_soaking,
                                   .cause_patterns = {"reboot"}});
}

absl::StatusOr<Observation> MutateLabRestart(Trial& trial) {
  trial.inputs().duration = absl::Seconds(2);
  KILN_RETURN_IF_ERROR(StartAndBlock(trial).status());
  Lab& lab = trial.lab();
  if (trial.GetVariant(2) == 0) {
    lab.KillAgent();
    KILN_RETURN_IF_ERROR(lab.StartAgent());
    return FinishObservation(trial, {.description = "agent restarted"});
  }
  lab.KillController();
  lab.runner_state().breakpoint = -1;
  KILN_RETURN_IF_ERROR(lab.StartController());
  return FinishObservation(trial, {.description = "controller restarted"});
}

// Damages the entry at `entry_index`, and returns a description.
absl::StatusOr<std::string> DamageJournal(Trial& trial,
                                          const JournalReader& journal,
                                          int entry_index) {
  const int variant = trial.GetVariant(3);
  if (variant == 2) {
    std::error_code error;
    KILN_REQUIRE(remove(journal.path(), error), journal.path().string(),
                 ": cannot delete: ", error.message());
    return "journal deleted";
  }
  KILN_ASSIGN_OR_RETURN(std::string bytes, ReadFile(journal.path()));
  const auto start = static_cast<int>(journal.offsets()[entry_index]);
  const auto end = static_cast<int>(journal.offsets()[entry_index + 1]);
  // A third of the damage hits the entry's size or checksum.
  Random& random = trial.random();
  const int offset =
      random.DrawInt(start, random.DrawInt(0, 2) == 0 ? start + 7 : end - 1);
  if (variant == 0) {
    bytes[offset] =
        static_cast<char>(bytes[offset] ^ 1 << random.DrawInt(0, 7));
  } else {
    const size_t count = std::min<size_t>(512, bytes.size() - offset);
    bytes.replace(offset, count, count, '\0');
  }
  KILN_RETURN_IF_ERROR(WriteFile(journal.path(), bytes));
  return absl::StrFormat("%s at byte %d of entry %d of %d",
                         variant == 0 ? "bit flipped" : "sector zeroed",
                         offset - start, entry_index, journal.GetEntryCount());
}

absl::StatusOr<Observation> MutateJournal(Trial& trial) {
  // Long enough to outlast the frames below on a busy machine.
  trial.inputs().duration = absl::Seconds(6);
  KILN_ASSIGN_OR_RETURN(const bool is_soaking, StartAndBlock(trial));
  if (!is_soaking)
    return FinishObservation(trial, {.description = "the soak ended early"});
  Lab& lab = trial.lab();
  RunnerState& state = lab.runner_state();
  lab.KillController();
  JournalReader journal = lab.OpenJournal();
  journal.Update();
  const int entry_index = journal.GetEntryCount();

  // Forty frames last two windows or more.
  state.fault = RunnerFault::kShiftedClasses;
  state.fault_start = state.breakpoint + 40;
  state.fault_length = 3;
  KILN_RETURN_IF_ERROR(trial.RunToFrame(state.fault_start + 40).status());
  lab.KillAgent();
  journal.Update();
  KILN_REQUIRE(journal.GetEntryCount() > entry_index + 1,
               journal.path().string(), " did not grow in 80 frames");
  KILN_ASSIGN_OR_RETURN(std::string description,
                        DamageJournal(trial, journal, entry_index));
  KILN_RETURN_IF_ERROR(lab.StartAgent());
  KILN_RETURN_IF_ERROR(lab.StartController());
  return FinishObservation(trial, {.description = std::move(description),
                                   .matters = true,
                                   .cause_patterns = {"journal"}});
}

// Writes `damaged_text` into a sensor's file at window `start`, and restores
// `healthy_text` `length` windows later.
struct SensorEpisode {
  const char* relative_path;
  const char* healthy_text;
  std::string damaged_text;
  int start;
  int length;
};

// The mutant matters if at least `min_window_count` whole windows were recorded
// while the file was damaged.
absl::StatusOr<Observation> RunWithEpisode(Trial& trial,
                                           const SensorEpisode& episode,
                                           int min_window_count,
                                           std::string cause_pattern) {
  Lab& lab = trial.lab();
  JournalReader journal = lab.OpenJournal();
  int first_window = -1;
  int window_count = 0;
  const auto update = [&](int entry_count) -> absl::Status {
    if (entry_count < episode.start || window_count >= episode.length)
      return absl::OkStatus();
    if (first_window < 0) {
      KILN_RETURN_IF_ERROR(
          lab.WriteKernelFile(episode.relative_path, episode.damaged_text));
      // The soak went on during the write.
      journal.Update();
      first_window = journal.GetEntryCount() + 1;
      return absl::OkStatus();
    }
    window_count = entry_count - first_window;
    if (window_count < episode.length) return absl::OkStatus();
    return lab.WriteKernelFile(episode.relative_path, episode.healthy_text);
  };
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.RunSimulatedRelease(update));
  return Observation{
      .description = absl::StrFormat(
          "%s reads \"%s\" for %d windows from %d", episode.relative_path,
          episode.damaged_text, window_count, first_window),
      .matters = window_count >= min_window_count,
      .cause_patterns = {std::move(cause_pattern)},
      .outcome = std::move(outcome)};
}

int DrawFirstWindow(Trial& trial) {
  return trial.random().DrawInt(kWindowCount / 20, kWindowCount * 3 / 4);
}

absl::StatusOr<Observation> MutateOverheating(Trial& trial) {
  Random& random = trial.random();
  return RunWithEpisode(
      trial,
      {.relative_path = kTemperatureFile,
       .healthy_text = "55000",
       .damaged_text = absl::StrCat(random.DrawInt(85'500, 115'000)),
       .start = DrawFirstWindow(trial),
       .length = static_cast<int>(random.DrawLogUniform(2, kWindowCount))},
      /*min_window_count=*/2, "temperature|°C");
}

// Each rise of the counter falls in another window.
absl::StatusOr<Observation> MutateOverCurrent(Trial& trial) {
  constexpr char kCounterFile[] = "sys/class/hwmon/hwmon0/oc3_event_cnt";
  Lab& lab = trial.lab();
  lab.AddAgentFlags({"--profile", "jetson"});
  KILN_RETURN_IF_ERROR(
      lab.WriteKernelFile("sys/class/hwmon/hwmon0/name", "soctherm_oc"));
  KILN_RETURN_IF_ERROR(lab.WriteKernelFile(kCounterFile, "0"));
  const int start = trial.random().DrawInt(1, kWindowCount / 4);
  int event_count = 0;
  const auto update = [&](int entry_count) {
    if (entry_count < start || entry_count >= kWindowCount)
      return absl::OkStatus();
    return lab.WriteKernelFile(kCounterFile, absl::StrCat(++event_count));
  };
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.RunSimulatedRelease(update));
  return Observation{
      .description = absl::StrCat("over-current events in ", event_count,
                                  " windows from ", start),
      .matters = event_count > kWindowCount / 100,
      .cause_patterns = {"throttl"},
      .outcome = std::move(outcome)};
}

absl::StatusOr<Observation> MutateThrottling(Trial& trial) {
  if (trial.GetVariant(2) == 1) return MutateOverCurrent(trial);
  Random& random = trial.random();
  return RunWithEpisode(
      trial,
      {.relative_path = kCoolingStateFile,
       .healthy_text = "0",
       .damaged_text = absl::StrCat(random.DrawInt(1, 4)),
       .start = DrawFirstWindow(trial),
       .length = static_cast<int>(random.DrawLogUniform(55, kWindowCount))},
      /*min_window_count=*/kWindowCount / 100 + 1, "throttl");
}

absl::StatusOr<Observation> MutateSensorLoss(Trial& trial) {
  return RunWithEpisode(trial,
                        {.relative_path = kTemperatureFile,
                         .healthy_text = "55000",
                         .damaged_text = "",
                         .start = DrawFirstWindow(trial),
                         .length = kWindowCount},
                        /*min_window_count=*/kWindowCount / 10 + 1, "sensor");
}

absl::StatusOr<Observation> MutateMemoryLeak(Trial& trial) {
  const double mib_per_hour = trial.random().DrawLogUniform(1, 70);
  double leaked_mib = 0;
  const auto update = [&](int entry_count) {
    leaked_mib = mib_per_hour * entry_count / kWindowsPerHour;
    return trial.lab().WriteKernelFile(
        kMemoryFile, FormatMemoryInfo(kAvailableMib - leaked_mib));
  };
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.RunSimulatedRelease(update));
  return Observation{.description = absl::StrFormat(
                         "MemAvailable fell %.1f MiB an hour", leaked_mib / 72),
                     .matters = leaked_mib / 72 > 0.5,
                     .cause_patterns = {"memory"},
                     .outcome = std::move(outcome)};
}

}  // namespace

std::vector<Kind> GetBoardKinds() {
  return {{"speed_restart", MutateSpeedRestart},
          {"clock_rate", MutateClockRate},
          {"freeze", MutateFreeze},
          {"reboot", MutateReboot},
          {"journal", MutateJournal},
          {"overheating", MutateOverheating},
          {"throttling", MutateThrottling},
          {"sensor_loss", MutateSensorLoss},
          {"memory_leak", MutateMemoryLeak},
          {"lab_restart", MutateLabRestart}};
}

}  // namespace kiln::mutation
