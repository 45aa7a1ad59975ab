#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "farm/mutation/kind.h"

namespace kiln::mutation {
namespace {

constexpr int kUntilEnd = 1'000'000;

struct Injection {
  RunnerFault fault = RunnerFault::kNone;
  float magnitude = 0;
  bool counts_all_calls = false;
  int start = 0;
  int length = 1;
};

// The mutant matters if the runner counted an effect.
absl::StatusOr<Observation> RunWithInjection(Trial& trial,
                                             const Injection& injection,
                                             std::string_view description,
                                             std::string cause_pattern) {
  trial.UseRunner();
  KILN_RETURN_IF_ERROR(trial.Prepare());
  RunnerState& state = trial.lab().runner_state();
  state.fault = injection.fault;
  state.magnitude = injection.magnitude;
  state.counts_all_calls = injection.counts_all_calls;
  state.fault_start = injection.start;
  state.fault_length = injection.length;
  KILN_RETURN_IF_ERROR(trial.Start());
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.Finish());
  const int effect_count = state.effect_count;
  return Observation{.description = absl::StrFormat(
                         "%s from %s %d; %d took effect", description,
                         injection.counts_all_calls ? "call" : "timed frame",
                         injection.start, effect_count),
                     .matters = effect_count > 0,
                     .cause_patterns = {std::move(cause_pattern)},
                     .outcome = std::move(outcome)};
}

absl::StatusOr<Observation> MutateOutputs(Trial& trial, Injection injection,
                                          std::string cause_pattern) {
  constexpr std::pair<RunnerFault, const char*> kFaults[] = {
      {RunnerFault::kZeroScores, "zero scores"},
      {RunnerFault::kScaledScores, "scaled scores"},
      {RunnerFault::kRaisedScores, "raised scores"},
      {RunnerFault::kNanScores, "NaN scores"},
      {RunnerFault::kShiftedClasses, "shifted classes"},
      {RunnerFault::kStaleOutputs, "stale outputs"}};
  const auto [fault, name] = kFaults[trial.GetVariant(std::size(kFaults))];
  Random& random = trial.random();
  injection.fault = fault;
  injection.magnitude = fault == RunnerFault::kScaledScores
                            ? random.DrawUniform(0.05f, 0.3f)
                            : random.DrawUniform(0.4f, 0.7f);
  const int lengths[] = {1, random.DrawInt(2, 100), kUntilEnd};
  injection.length = lengths[random.DrawInt(0, 2)];
  return RunWithInjection(
      trial, injection,
      absl::StrCat(name, injection.length == kUntilEnd
                             ? " for good"
                             : absl::StrCat(" for ", injection.length)),
      std::move(cause_pattern));
}

// A soak of one second has up to 200 timed frames.
int DrawTimedFrame(Trial& trial) { return trial.random().DrawInt(0, 100); }

absl::StatusOr<Observation> MutateTimedOutputs(Trial& trial) {
  return MutateOutputs(trial, {.start = DrawTimedFrame(trial)},
                       "output|differ|wrong|mismatch");
}

absl::StatusOr<Observation> MutateAnyOutputs(Trial& trial) {
  // About the calls of two evaluations and the soak between them.
  const int call_count = trial.task() == Task::kDetector ? 450 : 1150;
  return MutateOutputs(trial,
                       {.counts_all_calls = true,
                        .start = trial.random().DrawInt(0, call_count)},
                       "output|differ|wrong|mismatch|evaluation|drop");
}

absl::StatusOr<Observation> MutateCrash(Trial& trial) {
  struct Crash {
    RunnerFault fault;
    const char* description;
    const char* cause_pattern;
  };
  constexpr Crash kCrashes[] = {
      {RunnerFault::kAbort, "abort", "signal"},
      {RunnerFault::kExit, "exit with 0", "exited"},
      {RunnerFault::kKill, "SIGKILL", "signal"},
      {RunnerFault::kError, "error", kRunnerErrorText},
      {RunnerFault::kHang, "hang", "hung|\\bhang"}};
  const Crash& crash = kCrashes[trial.GetVariant(std::size(kCrashes))];
  return RunWithInjection(
      trial, {.fault = crash.fault, .start = DrawTimedFrame(trial)},
      crash.description, crash.cause_pattern);
}

absl::StatusOr<Observation> MutateDescriptorLeak(Trial& trial) {
  return RunWithInjection(trial,
                          {.fault = RunnerFault::kDescriptorLeak,
                           .start = trial.random().DrawInt(0, 40),
                           .length = kUntilEnd},
                          "descriptor leak", "open files|descriptor");
}

absl::StatusOr<Observation> MutateStall(Trial& trial) {
  // With --fps, the frames that fell due are made up for after the stall.
  const bool is_paced = trial.GetVariant(2) == 1;
  if (is_paced) trial.inputs().flags.append_range(Arguments{"--fps", "20"});
  trial.inputs().duration = absl::Seconds(6);
  const float seconds = trial.random().DrawUniform(3.1f, 6);
  // After the warm-up, which lasts 0.6 s.
  const int start = is_paced ? trial.random().DrawInt(20, 40)
                             : trial.random().DrawInt(130, 200);
  return RunWithInjection(
      trial,
      {.fault = RunnerFault::kStall, .magnitude = seconds, .start = start},
      absl::StrFormat("stall of %.1f s%s", seconds,
                      is_paced ? " at --fps 20" : ""),
      "stall|stopped|no frame|frame rate|fps");
}

absl::StatusOr<Observation> MutateSlowRunner(Trial& trial) {
  const int requested_fps = trial.random().DrawInt(20, 100);
  const float fraction = trial.random().DrawUniform(0.2f, 0.89f);
  trial.UseRunner();
  trial.inputs().duration = absl::Seconds(2);
  trial.inputs().flags.append_range(
      Arguments{"--fps", absl::StrCat(requested_fps)});
  KILN_RETURN_IF_ERROR(trial.Prepare());
  RunnerState& state = trial.lab().runner_state();
  state.frame_delay_us = static_cast<int>(1e6 / requested_fps / fraction);
  KILN_RETURN_IF_ERROR(trial.Start());
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.Finish());
  return Observation{
      .description = absl::StrFormat("at most %.0f%% of --fps %d",
                                     100 * fraction, requested_fps),
      .matters = state.timed_frame_count > 0,
      .cause_patterns = {"frame rate|fps"},
      .outcome = std::move(outcome)};
}

}  // namespace

std::vector<Kind> GetRunnerKinds() {
  return {{"timed_outputs", MutateTimedOutputs},
          {"any_outputs", MutateAnyOutputs},
          {"crash", MutateCrash},
          {"descriptor_leak", MutateDescriptorLeak},
          {"stall", MutateStall},
          {"slow_runner", MutateSlowRunner}};
}

}  // namespace kiln::mutation
