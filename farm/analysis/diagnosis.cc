#include "farm/analysis/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "farm/analysis/levels.h"
#include "farm/analysis/memory_trend.h"
#include "farm/analysis/sensor_health.h"
#include "farm/analysis/slowdown.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

using absl::StrCat;

// MiB or descriptors.
constexpr double kLeastLeakPerHour = 0.5;
constexpr double kLeastLeaked = 8;
constexpr double kStallInMedians = 5;
constexpr double kLeastStallShare = 5e-4;
constexpr double kSiblingSpread = 0.1;
constexpr size_t kMostEventsTold = 5;

// The typical rise an hour between slices of one process, which a single step
// or an early plateau does not move.
double TypicalSlope(const SoakSummary& summary, int sensor) {
  std::map<int, std::vector<const Slice*>> processes;
  for (const Slice& slice : summary.slices) {
    if (slice.readings[sensor].count > 0)
      processes[slice.process].push_back(&slice);
  }
  std::vector<double> slopes;
  for (const auto& [process, slices] : processes) {
    const size_t lag = slices.size() / 5 + 1;
    for (size_t i = lag; i < slices.size(); ++i) {
      slopes.push_back((slices[i]->readings[sensor].mean() -
                        slices[i - lag]->readings[sensor].mean()) /
                       (slices[i]->middle_s() - slices[i - lag]->middle_s()) *
                       kHourSeconds);
    }
  }
  return slopes.empty() ? 0 : Median(slopes);
}

void FindLeaks(const Board& board, const SoakSummary& summary,
               std::vector<Finding>& findings) {
  for (const Sensor::Kind kind :
       {Sensor::RUNNER_MEMORY, Sensor::FILE_DESCRIPTORS}) {
    for (const int i : WorkingSensors(board, summary, kind)) {
      const double slope = summary.slopes_per_hour[i];
      const double least = std::min(slope, TypicalSlope(summary, i));
      if (least < kLeastLeakPerHour ||
          least * summary.all.seconds / kHourSeconds < kLeastLeaked)
        continue;
      Finding& leak = findings.emplace_back(Finding::kLeak);
      const Readings& held = summary.sensors[i];
      if (kind == Sensor::FILE_DESCRIPTORS) {
        leak.cause = StrCat("the process leaks ", NumberText(slope),
                            " file descriptors an hour");
        leak.evidence = {StrCat("It held from ", NumberText(held.low), " to ",
                                NumberText(held.high), ".")};
        continue;
      }
      const double kib = slope * 1024 / kHourSeconds / summary.all.fps();
      leak.cause = StrCat("the process leaks about ",
                          NumberText(kib < 1 ? kib * 1024 : kib),
                          kib < 1 ? " bytes" : " KiB", " a frame");
      leak.evidence = {StrCat("Its memory grew by ", NumberText(slope),
                              " MiB an hour, from ", NumberText(held.low),
                              " to ", NumberText(held.high), " MiB.")};
      for (const int free :
           WorkingSensors(board, summary, Sensor::AVAILABLE_MEMORY)) {
        leak.evidence.push_back(StrCat(
            "At that rate, memory runs out ",
            DurationText(summary.sensors[free].high / slope * kHourSeconds),
            " after a start."));
      }
    }
  }
}

void FindStalls(const SoakSummary& summary, std::vector<Finding>& findings) {
  // Against the slowest lasting level, so that a slowdown is not taken for
  // stalls.
  double usual_ms = summary.steady.Ms(0.5);
  for (const ChangePoint& change : FindChangePoints(summary))
    usual_ms = std::max({usual_ms, change.from_ms, change.to_ms});
  const double bar_ms = std::max(kStallInMedians * usual_ms, usual_ms + 20);
  const int64_t stalls = summary.steady.latencies.CountAbove(bar_ms * 1e3);
  const double share = 1.0 * stalls / summary.steady.count();
  if (stalls < 10 || share < kLeastStallShare) return;
  findings.push_back(
      {.kind = Finding::kStalls,
       .cause = StrCat("single frames stall, for up to ",
                       DurationText(summary.steady.Ms(1) / 1e3)),
       .evidence = {StrCat(stalls, " frames (", NumberText(100 * share),
                           "%) took over ", NumberText(bar_ms),
                           " ms, while p99 is ",
                           NumberText(summary.steady.Ms(0.99)), " ms.")}});
}

// FindLeaks reports the runner's own.
void FindSystemLeaks(const Board& board, const SoakSummary& summary,
                     std::vector<Finding>& findings) {
  for (const MemoryLeak& leak : FindMemoryLeaks(board, summary)) {
    if (leak.source == MemoryLeak::kRunner) continue;
    const Readings& readings = summary.sensors[leak.sensor];
    findings.push_back(
        {.kind = Finding::kLeak,
         .cause = DescribeMemoryLeak(board, leak),
         .evidence = {StrCat("It read between ", NumberText(readings.low),
                             " and ", NumberText(readings.high), " MiB, and ",
                             NumberText(readings.last), " MiB at the end.")}});
  }
}

void FindFrozenSensors(const Board& board, const SoakSummary& summary,
                       std::vector<Finding>& findings) {
  for (const int i : WorkingSensors(board, summary, Sensor::TEMPERATURE)) {
    if (!IsFrozen(board, summary, i)) continue;
    findings.push_back(
        {.kind = Finding::kSensorLost,
         .cause = StrCat("the sensor \"", board.sensors(i).name(), "\" froze"),
         .evidence = {StrCat("It gave one value in ",
                             summary.sensor_histories[i].longest_constant_run,
                             " consecutive windows of ", summary.windows,
                             ".")}});
  }
}

void FindLostSensors(const Board& board, const SoakSummary& summary,
                     Rules rules, std::vector<Finding>& findings) {
  Finding lost = {
      .kind = Finding::kSensorLost,
      .cause = "a sensor stopped giving readings, which count as missing"};
  for (int i = 0; i < summary.sensors.size(); ++i) {
    const double share = 1.0 * summary.sensors[i].count / summary.windows;
    // A rate has no reading in the first window, which is much of a short soak.
    if (summary.sensors[i].count == 0 || share >= kMinSensorCoverage ||
        summary.sensors[i].count + 1 >= summary.windows ||
        (rules != Rules::kEdition1 && IsIntermittent(board, summary, i)))
      continue;
    lost.evidence.push_back(
        StrCat("\"", board.sensors(i).name(), "\" gave none for ",
               NumberText(100 - 100 * share), "% of the soak."));
  }
  if (!lost.evidence.empty()) findings.push_back(std::move(lost));
}

void FindInterruptions(const Soak& soak, const SoakSummary& summary,
                       Rules rules, std::vector<Finding>& findings) {
  Finding finding = {Finding::kInterruption};
  int64_t count = 0;
  for (const auto& [event, seconds] : summary.gaps) {
    if (event.kind() == Event::STOPPED || ++count > kMostEventsTold) continue;
    finding.evidence.push_back(
        StrCat(EventText(soak, event, rules),
               !event.continued() ? ", and the soak ended"
               : seconds == 0
                   ? ""
                   : StrCat(", which left a gap of ",
                            event.kind() == Event::REBOOTED ? "at least " : "",
                            DurationText(seconds)),
               "."));
  }
  if (count == 0) return;
  if (count > kMostEventsTold) {
    finding.evidence.push_back(
        StrCat(count - kMostEventsTold, " more followed."));
  }
  finding.cause = count == 1
                      ? "the soak was interrupted once"
                      : StrCat("the soak was interrupted ", count, " times");
  findings.push_back(std::move(finding));
}

// The last power cycle that can have led to `event`, or null.
const Note* FindPowerCycle(const Soak& soak, const Event& event, Rules rules) {
  // The lab notes the time of the last record that it had, which trails the
  // board's own.
  constexpr int64_t kTrailUs = 600'000'000;
  const Note* found = nullptr;
  for (const Note& note : soak.notes()) {
    const int64_t lead_us = event.time_us() - note.time_us();
    if (note.kind() == Note::POWER_CYCLED && lead_us >= 0 &&
        lead_us <
            kTrailUs + (rules == Rules::kEdition1 ? 0 : note.silence_us()))
      found = &note;
  }
  return found;
}

int64_t GetLongestWindowUs(const Soak& soak) {
  return soak.spec().window_us() * 3 / 2;
}

bool RanUntilPowerCycle(const Soak& soak, const Note& note,
                        const Event& event) {
  // One window may have been written but not pulled when the board froze.
  if (note.silence_us() == 0)
    return event.time_us() - note.time_us() > GetLongestWindowUs(soak);
  // The agent stores its offline time in steps of a tenth, some times a second.
  constexpr int64_t kSlackUs = 1'000'000;
  return event.offline_us() > 0 &&
         event.offline_us() >= note.silence_us() * 3 / 4 - kSlackUs;
}

std::string Fact(const Board& board, const std::string& name) {
  const auto found = board.facts().find(name);
  return found == board.facts().end() ? "" : found->second;
}

// It takes two siblings that agree to tell which board is the odd one.
void CompareWithSiblings(const Run& run, std::span<const SoakSummary> summaries,
                         std::span<const double> medians,
                         std::span<const std::string> kinds, int own,
                         std::vector<Finding>& findings) {
  std::vector<int> siblings;
  for (int i = 0; i < run.soaks_size(); ++i) {
    if (i != own && medians[i] > 0 && kinds[i] == kinds[own])
      siblings.push_back(i);
  }
  if (siblings.size() < 2 || medians[own] == 0) return;
  std::ranges::sort(siblings, {}, [&](int i) { return medians[i]; });
  const int typical = siblings[siblings.size() / 2];
  const auto near = [&](int i) {
    return std::abs(std::log(medians[i] / medians[typical])) < kSiblingSpread;
  };
  if (near(own) ||
      2 * std::ranges::count_if(siblings, near) <= siblings.size() + 1)
    return;
  const double ratio = medians[own] / medians[typical];
  Finding finding = {
      .kind = Finding::kOddBoard,
      .cause = StrCat("its frames take ", NumberText(100 * std::abs(ratio - 1)),
                      ratio > 1 ? "% longer" : "% less time", " than on the ",
                      siblings.size(), " other boards of its kind"),
      .evidence = {StrCat("Its median latency is ", NumberText(medians[own]),
                          " ms, and theirs is ", NumberText(medians[typical]),
                          " ms.")}};
  const Board& board = run.soaks(own).board();
  const Board& other = run.soaks(typical).board();
  const auto heat = Peak(board, summaries[own], Sensor::TEMPERATURE);
  const auto usual = Peak(other, summaries[typical], Sensor::TEMPERATURE);
  if (heat && usual) {
    finding.evidence.push_back(StrCat("It peaked at ", NumberText(*heat),
                                      " °C, and ", other.name(), " at ",
                                      NumberText(*usual), " °C."));
  }
  for (const char* name : {"governor", "boost", "kernel", "firmware", "os"}) {
    if (Fact(board, name) != Fact(other, name)) {
      finding.evidence.push_back(StrCat("Its ", name, " is \"",
                                        Fact(board, name), "\", not \"",
                                        Fact(other, name), "\"."));
    }
  }
  findings.push_back(std::move(finding));
}

}  // namespace

bool IsLabReboot(const Soak& soak, const Event& event, Rules rules) {
  const Note* note = FindPowerCycle(soak, event, rules);
  return event.kind() == Event::REBOOTED && note != nullptr &&
         (rules == Rules::kEdition1 || RanUntilPowerCycle(soak, *note, event));
}

bool IsFreeze(const Soak& soak, const Event& event) {
  if (event.kind() != Event::REBOOTED && event.kind() != Event::AGENT_RESTARTED)
    return false;
  const Note* note = FindPowerCycle(soak, event, Rules::kEdition2);
  // With more records in between, the event came after the outage was over.
  return note != nullptr && !RanUntilPowerCycle(soak, *note, event) &&
         event.time_us() - note->time_us() <=
             std::max(note->silence_us() * 3 / 4, GetLongestWindowUs(soak));
}

std::string EventText(const Soak& soak, const Event& event, Rules rules) {
  const std::string at =
      StrCat("At ", DurationText(event.time_us() / 1e6), " ");
  if (rules != Rules::kEdition1 && IsFreeze(soak, event)) {
    return at +
           "the board froze: its journal stopped until the lab cut the power";
  }
  switch (event.kind()) {
    case Event::CRASHED:
    case Event::HUNG:
      return StrCat(at, "the process that runs the model ", event.detail());
    case Event::OVERHEATED:
      return StrCat(at, "the board reached the abort temperature (",
                    event.detail(), ")");
    case Event::REBOOTED:
      return at + (IsLabReboot(soak, event, rules)
                       ? "the lab cut the power of the silent board"
                       : "the board rebooted");
    case Event::AGENT_RESTARTED:
      return at + "the agent was restarted";
    case Event::PAUSED:
      return StrCat(at, "the board had to pause (", event.detail(), ")");
    default:
      return at + "the soak was stopped";
  }
}

std::string KindOf(const Board& board) {
  return StrCat(Fact(board, "machine"), "/", Fact(board, "cpu"), "/",
                Fact(board, "cpus"));
}

std::string FirstMismatchText(const Checks& checks) {
  return StrCat(
      "Frame ", checks.first_mismatch.number(), ", at ",
      DurationText(checks.first_mismatch.time_us() / 1e6),
      checks.first_mismatch_celsius
          ? StrCat(" and ", NumberText(*checks.first_mismatch_celsius), " °C")
          : "");
}

std::vector<Finding> Diagnose(const Run& run,
                              std::span<const SoakSummary> summaries,
                              Rules rules) {
  std::vector<double> medians;
  std::vector<std::string> kinds;
  for (int i = 0; i < run.soaks_size(); ++i) {
    medians.push_back(summaries[i].steady.Ms(0.5));
    kinds.push_back(KindOf(run.soaks(i).board()));
  }
  std::vector<Finding> all;
  for (int i = 0; i < run.soaks_size(); ++i) {
    const Board& board = run.soaks(i).board();
    const SoakSummary& summary = summaries[i];
    std::vector<Finding> findings;
    FindLeaks(board, summary, findings);
    if (rules != Rules::kEdition1) FindSystemLeaks(board, summary, findings);
    std::ranges::move(ExplainSlowdowns(board, summary, !findings.empty()),
                      std::back_inserter(findings));
    FindStalls(summary, findings);
    if (const Checks& checks = summary.checks; checks.mismatches > 0) {
      findings.push_back(
          {.kind = Finding::kWrongOutput,
           .cause = checks.mismatches == checks.checked
                        ? "every frame gave wrong output, so look to the "
                          "runner or the model"
                        : "some frames gave wrong output, and the rest right",
           .evidence = {
               StrCat(FirstMismatchText(checks),
                      checks.mismatches == 1
                          ? ", was the only one"
                          : StrCat(", was the first of ", checks.mismatches),
                      " in ", checks.checked, ".")}});
    }
    FindInterruptions(run.soaks(i), summary, rules, findings);
    FindLostSensors(board, summary, rules, findings);
    if (rules != Rules::kEdition1) FindFrozenSensors(board, summary, findings);
    CompareWithSiblings(run, summaries, medians, kinds, i, findings);
    for (Finding& finding : findings) {
      finding.board = board.name();
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace kiln::farm
