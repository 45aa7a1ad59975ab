#include "farm/analysis/board_gates.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "farm/analysis/diagnosis.h"
#include "farm/analysis/memory_trend.h"
#include "farm/analysis/output_gates.h"
#include "farm/analysis/sensor_health.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

using absl::StrCat;

// Of --fps, unless the policy has min_fps_percent.
constexpr double kDefaultMinFpsPercent = 95;
// Any machine may pause for this long, which would be much of a short soak.
constexpr double kToleratedStallSeconds = 2;
// Without a limit in the policy, memory must last this long.
constexpr double kMinHoursUntilOutOfMemory = 30 * 24;
constexpr double kDeadlineInMedians = 5;

std::optional<double> IfMeasured(const Frames& frames, double value) {
  return frames.count() > 0 ? std::optional(value) : std::nullopt;
}

void NeedFrames(Gate& gate, const Frames& frames, int least) {
  if (frames.count() < least) {
    Undecide(gate, StrCat(gate.title, " needs ", least,
                          " frames, and the soak has ", frames.count(), "."));
  }
}

void NeedHours(Gate& gate, const Frames& frames, int hours) {
  if (frames.seconds < hours * kHourSeconds)
    Undecide(gate, StrCat(gate.title, " needs a soak of ", hours, " h."));
}

// Limits in milliseconds or frames a second hold in every phase. Those that
// compare the board with itself leave out planned contention.
class BoardJudge {
 public:
  BoardJudge(const Soak& soak, const SoakSummary& summary, const Policy& policy,
             Rules rules)
      : soak_(soak), summary_(summary), policy_(policy), rules_(rules) {}

  std::vector<Gate> Judge() && {
    JudgeSelfTest();
    if (!IsEdition1()) JudgeRecords();
    JudgeCoverage();
    gates_.append_range(JudgeFrameOutputs(soak_, summary_, rules_));
    JudgeEvents();
    gates_.append_range(JudgeEvaluations(soak_, summary_, policy_, rules_));
    // Before latency, since heat or a leak is the likelier cause of both.
    JudgeHeat();
    JudgeMemory();
    if (!IsEdition1()) JudgeMemoryLeaks();
    JudgeRate();
    if (!IsEdition1()) JudgeStatedRate();
    JudgeLatency();
    if (policy_.release && IsSimulated()) {
      gates_.push_back(
          {.id = "real_hardware",
           .title = "Real hardware",
           .limit_text = "required",
           .value_text = "simulated",
           .cause = "Simulated evidence cannot qualify a release."});
    }
    return std::move(gates_);
  }

 private:
  bool IsEdition1() const { return rules_ == Rules::kEdition1; }

  bool IsSimulated() const {
    return soak_.board().simulated() ||
           std::ranges::any_of(summary_.gaps, [](const Gap& gap) {
             return !gap.event.simulation().empty();
           });
  }

  Gate& AtMost(std::string id, std::string title, std::optional<double> value,
               double limit, const char* unit) {
    return gates_.emplace_back(Compare(std::move(id), std::move(title), value,
                                       Bound::kAtMost, limit, unit));
  }

  Gate& AtLeast(const char* id, const char* title, std::optional<double> value,
                double limit, const char* unit) {
    return gates_.emplace_back(
        Compare(id, title, value, Bound::kAtLeast, limit, unit));
  }

  std::vector<int> Working(Sensor::Kind kind) const {
    return WorkingSensors(soak_.board(), summary_, kind);
  }

  void NeedSensors(Gate& gate, Sensor::Kind kind) const {
    if (Working(kind).empty()) {
      Undecide(gate,
               gate.title + " was not measured: no sensor gave a reading.");
    }
    if (!IsEdition1()) {
      const auto problem = FindSensorProblem(soak_.board(), summary_, kind);
      if (problem && gate.verdict == Verdict::kPass) Undecide(gate, *problem);
      return;
    }
    for (const int i : Working(kind)) {
      if (gate.verdict == Verdict::kPass &&
          summary_.sensors[i].count < kMinSensorCoverage * summary_.windows) {
        Undecide(gate, StrCat("The sensor \"", soak_.board().sensors(i).name(),
                              "\" was missing for much of the soak."));
      }
    }
  }

  // Adds the sensor that `measure` ranks highest to a failed gate's cause.
  void NameSensor(Gate& gate, Sensor::Kind kind,
                  double (*measure)(const Readings&)) const {
    if (IsEdition1() || gate.verdict != Verdict::kFail) return;
    const int sensor = std::ranges::max(
        Working(kind), {}, [&](int i) { return measure(summary_.sensors[i]); });
    const Readings& readings = summary_.sensors[sensor];
    gate.cause.pop_back();
    absl::StrAppend(&gate.cause, ", by the sensor \"",
                    soak_.board().sensors(sensor).name(), "\"",
                    readings.low == readings.high && readings.count > 1
                        ? ", which never changed and may be stuck."
                        : ".");
  }

  void JudgeRecords() {
    if (summary_.record_violation.empty()) return;
    gates_.push_back({.id = "records",
                      .title = "The soak's records",
                      .limit_text = "complete",
                      .value_text = "damaged",
                      .cause = StrCat("The soak's records are damaged: ",
                                      summary_.record_violation, ".")});
  }

  void JudgeSelfTest() {
    Gate gate = {.id = "self_test",
                 .title = "Flash and self-test",
                 .limit_text = "passes",
                 .cause = "The self-test did not run."};
    if (!soak_.lab_fault().empty()) {
      gate.cause = StrCat(
          "The lab failed before the self-test: ", soak_.lab_fault(), ".");
    }
    if (soak_.has_self_test()) {
      const bool passed = soak_.self_test().passed();
      gate.verdict = passed ? Verdict::kPass : Verdict::kFail;
      gate.value_text = passed ? "passed" : "failed";
      gate.cause = StrCat("The model failed its self-test on the board: ",
                          soak_.self_test().detail(), ".");
    }
    gates_.push_back(std::move(gate));
  }

  // A short soak says nothing against the model, so this gate never fails.
  void JudgeCoverage() {
    const double wanted = std::max(soak_.spec().duration_us() / 1e6,
                                   absl::ToDoubleSeconds(policy_.min_duration));
    const double stalled_s =
        IsEdition1() || summary_.stalled_s <= kToleratedStallSeconds
            ? 0
            : summary_.stalled_s;
    Gate& gate =
        AtLeast("coverage", "Time soaked", summary_.all.seconds - stalled_s,
                kMinCoverage * wanted, "s");
    const std::string share =
        StrCat(gate.value_text, " of the ", DurationText(wanted), " required");
    const Event::Kind ending = summary_.ending.kind();
    if (!soak_.lab_fault().empty()) {
      Undecide(gate, StrCat("The lab failed after ", share, ": ",
                            soak_.lab_fault(), "."));
    } else if (ending == Event::STOPPED) {
      Undecide(gate, StrCat("The soak was stopped after ", share, "."));
    } else if (gate.verdict != Verdict::kPass && ending == Event::FINISHED &&
               stalled_s > 0) {
      Undecide(gate,
               StrCat("The runner was stalled for ", DurationText(stalled_s),
                      ", which leaves ", share, "."));
    } else if (ending != Event::FINISHED || gate.verdict != Verdict::kPass) {
      Undecide(gate, StrCat("The soak ended after ", share, "."));
    }
    if (!policy_.min_continuity_percent) return;
    double gaps_s = 0;
    for (const Gap& gap : summary_.gaps) gaps_s += gap.seconds;
    Gate& unbroken =
        AtLeast("continuity", "Share of the time covered",
                IfMeasured(summary_.all, 100 * summary_.all.seconds /
                                             (summary_.all.seconds + gaps_s)),
                *policy_.min_continuity_percent, "%");
    if (unbroken.verdict == Verdict::kFail) {
      Undecide(unbroken, StrCat("The soak has gaps of ", DurationText(gaps_s),
                                " in all."));
    }
  }

  // A gate on how many events are of some kind.
  template <typename Predicate>
  void CountEvents(const char* id, const char* title, double limit,
                   Predicate counts) {
    std::vector<const Event*> events;
    for (const Gap& gap : summary_.gaps) {
      if (counts(gap.event)) events.push_back(&gap.event);
    }
    Gate& gate = AtMost(id, title, events.size(), limit, "");
    if (limit == 0) {
      gate.limit_text = "0";
      gate.margin_text = "";
    }
    if (!events.empty())
      gate.cause = EventText(soak_, *events[0], rules_) + ".";
    if (events.empty() && summary_.checks.checked == 0)
      Undecide(gate, "No frame was run.");
  }

  void JudgeEvents() {
    CountEvents("crashes", "Crashes and hangs", 0, [](const Event& event) {
      return event.kind() == Event::CRASHED || event.kind() == Event::HUNG;
    });
    const auto rebooted = [&](const Event& event) {
      return event.kind() == Event::REBOOTED
                 ? !IsLabReboot(soak_, event, rules_)
                 : !IsEdition1() && IsFreeze(soak_, event);
    };
    // A reboot fails even a policy that does not speak of them.
    if (policy_.max_reboots ||
        std::ranges::any_of(summary_.gaps, rebooted, &Gap::event)) {
      CountEvents("reboots", "Reboots", policy_.max_reboots.value_or(0),
                  rebooted);
    }
    if (summary_.ending.kind() == Event::OVERHEATED) {
      CountEvents("overheating", "Aborts for heat", 0, [](const Event& event) {
        return event.kind() == Event::OVERHEATED;
      });
    }
  }

  void JudgeHeat() {
    if (policy_.max_temperature_c) {
      NeedSensors(AtMost("temperature", "Peak temperature",
                         Peak(soak_.board(), summary_, Sensor::TEMPERATURE),
                         *policy_.max_temperature_c, "°C"),
                  Sensor::TEMPERATURE);
      NameSensor(gates_.back(), Sensor::TEMPERATURE,
                 [](const Readings& readings) { return readings.high; });
    }
    if (policy_.max_throttled_percent) {
      std::optional<double> share;
      if (!Working(Sensor::THROTTLE).empty())
        share = 100 * summary_.throttled_s / summary_.all.seconds;
      NeedSensors(AtMost("throttling", "Time throttled", share,
                         *policy_.max_throttled_percent, "%"),
                  Sensor::THROTTLE);
      NameSensor(gates_.back(), Sensor::THROTTLE,
                 [](const Readings& readings) { return readings.sum; });
    }
  }

  void JudgeMemory() {
    if (!policy_.max_memory_growth_mib_per_hour) return;
    std::optional<double> slope;
    for (const int i : Working(Sensor::RUNNER_MEMORY))
      slope = summary_.slopes_per_hour[i];
    Gate& gate = AtMost("memory_growth", "Memory growth", slope,
                        *policy_.max_memory_growth_mib_per_hour, "MiB/h");
    const std::vector<int> available = Working(Sensor::AVAILABLE_MEMORY);
    if (slope > 0 && !available.empty()) {
      gate.cause.pop_back();
      absl::StrAppend(&gate.cause, ", so the board would run out in another ",
                      NumberText(summary_.sensors[available[0]].last / *slope),
                      " h.");
    }
    NeedSensors(gate, Sensor::RUNNER_MEMORY);
    NeedHours(gate, summary_.all, kMinMemoryHours);
  }

  void JudgeMemoryLeaks() {
    const std::vector<MemoryLeak> leaks =
        FindMemoryLeaks(soak_.board(), summary_);
    if (policy_.max_memory_growth_mib_per_hour) {
      JudgeSystemMemory(leaks, *policy_.max_memory_growth_mib_per_hour);
      return;
    }
    for (const MemoryLeak& leak : leaks) {
      if (leak.source == MemoryLeak::kOtherProcesses || !leak.remaining_mib)
        continue;
      const double limit = *leak.remaining_mib / kMinHoursUntilOutOfMemory;
      if (leak.mib_per_hour <= limit) continue;
      Gate& gate = leak.source == MemoryLeak::kRunner
                       ? AtMost("memory_growth", "Memory growth",
                                leak.mib_per_hour, limit, "MiB/h")
                       : AddSystemMemoryGate(leak.mib_per_hour, limit);
      gate.cause =
          StrCat(gate.title, " was ", gate.value_text,
                 ", so the board would run out in another ",
                 NumberText(*leak.remaining_mib / leak.mib_per_hour), " h.");
      return;
    }
  }

  Gate& AddSystemMemoryGate(double mib_per_hour, double limit) {
    return AtMost("system_memory_growth", "Memory growth outside the process",
                  mib_per_hour, limit, "MiB/h");
  }

  void JudgeSystemMemory(const std::vector<MemoryLeak>& leaks, double limit) {
    const auto driver =
        std::ranges::find(leaks, MemoryLeak::kDriver, &MemoryLeak::source);
    if (driver == leaks.end() && Working(Sensor::AVAILABLE_MEMORY).empty())
      return;
    Gate& gate = AddSystemMemoryGate(
        driver == leaks.end() ? 0 : driver->mib_per_hour, limit);
    NeedHours(gate, summary_.all, kMinMemoryHours);
    if (gate.verdict != Verdict::kPass) return;
    if (const auto problem = FindSensorProblem(soak_.board(), summary_,
                                               Sensor::AVAILABLE_MEMORY))
      Undecide(gate, *problem);
    // It may be a daemon that serves the runner, or unrelated work.
    const auto others = std::ranges::find(leaks, MemoryLeak::kOtherProcesses,
                                          &MemoryLeak::source);
    if (others != leaks.end() && others->mib_per_hour > limit) {
      Undecide(gate, StrCat("Something on the board leaks: ",
                            DescribeMemoryLeak(soak_.board(), *others), "."));
    }
  }

  void JudgeStatedRate() {
    const double stated_fps = soak_.spec().fps();
    // With min_fps_percent alone, the gate `fps` is this one.
    if (stated_fps == 0 || (policy_.min_fps_percent && !policy_.min_fps))
      return;
    const Frames& frames =
        summary_.steady.seconds > 0 ? summary_.steady : summary_.all;
    Gate& gate =
        AtLeast("stated_fps", "Frame rate against --fps",
                IfMeasured(frames, frames.fps()),
                policy_.min_fps_percent.value_or(kDefaultMinFpsPercent) / 100 *
                    stated_fps,
                "fps");
    if (gate.verdict != Verdict::kFail) return;
    gate.cause = StrCat("Frame rate was ", gate.value_text,
                        ", and --fps asks for ", NumberText(stated_fps), ".");
  }

  void JudgeRate() {
    const Frames& steady = summary_.steady;
    if (policy_.min_fps) {
      AtLeast("fps", "Frame rate", IfMeasured(summary_.all, summary_.all.fps()),
              *policy_.min_fps, "fps");
    } else if (policy_.min_fps_percent) {
      const double asked = soak_.spec().fps();
      const double usual =
          asked > 0 ? asked
                    : IfMeasured(steady, summary_.first_hour.fps()).value_or(0);
      Gate& gate =
          AtLeast("fps", "Frame rate", IfMeasured(steady, steady.fps()),
                  *policy_.min_fps_percent / 100 * usual, "fps");
      if (asked == 0) NeedHours(gate, steady, kMinDriftHours);
    }
    if (!policy_.max_drift_percent) return;
    std::optional<double> drift;
    if (steady.seconds >= kMinDriftHours * kHourSeconds) {
      drift =
          IfMeasured(summary_.last_hour,
                     100 * (summary_.last_hour.Ms(0.5) /
                                std::max(summary_.first_hour.Ms(0.5), 1e-3) -
                            1));
    }
    NeedHours(AtMost("drift", "Slowdown from the first hour to the last", drift,
                     *policy_.max_drift_percent, "%"),
              steady, kMinDriftHours);
  }

  void JudgeTail(const char* id, const char* title, double quantile, int least,
                 std::optional<double> ms, std::optional<double> medians) {
    if (!ms && !medians) return;
    const Frames& frames = ms ? summary_.all : summary_.steady;
    NeedFrames(AtMost(id, title, IfMeasured(frames, frames.Ms(quantile)),
                      ms.value_or(medians.value_or(0) * frames.Ms(0.5)), "ms"),
               frames, least);
  }

  void JudgeLatency() {
    JudgeTail("p99", "Latency p99", 0.99, kMinP99Frames, policy_.max_p99_ms,
              policy_.max_p99_medians);
    const Frames& steady = summary_.steady;
    const double median = steady.Ms(0.5);
    JudgeTail("p999", "Latency p99.9", 0.999, kMinP999Frames,
              policy_.max_p999_ms, policy_.max_p999_medians);
    if (policy_.max_jitter_ms || policy_.max_jitter_percent) {
      const double limit =
          std::max(policy_.max_jitter_ms.value_or(0),
                   policy_.max_jitter_percent.value_or(0) / 100 * median);
      NeedFrames(
          AtMost("jitter", "Jitter (p99 less the median)",
                 IfMeasured(steady, steady.Ms(0.99) - median), limit, "ms"),
          steady, kMinP99Frames);
    }
    if (!policy_.max_deadline_miss_percent) return;
    const double asked = soak_.spec().fps();
    const double deadline = policy_.deadline_ms.value_or(
        asked > 0 ? 1e3 / asked : kDeadlineInMedians * median);
    const Frames& frames = policy_.deadline_ms ? summary_.all : steady;
    const double late = frames.latencies.CountAbove(deadline * 1e3);
    NeedFrames(AtMost("deadline_misses",
                      StrCat("Share of frames over ", Quantity(deadline, "ms")),
                      IfMeasured(frames, 100 * late / frames.count()),
                      *policy_.max_deadline_miss_percent, "%"),
               frames, kMinP99Frames);
  }

  const Soak& soak_;
  const SoakSummary& summary_;
  const Policy& policy_;
  Rules rules_;
  std::vector<Gate> gates_;
};

}  // namespace

std::vector<Gate> JudgeBoard(const Soak& soak, const SoakSummary& summary,
                             const Policy& policy, Rules rules) {
  return BoardJudge(soak, summary, policy, rules).Judge();
}

}  // namespace kiln::farm
