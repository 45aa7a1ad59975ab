#include "farm/report/report_json.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "farm/analysis/diagnosis.h"
#include "farm/analysis/slowdown.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"
#include "farm/report/accuracy_json.h"
#include "farm/report/baseline_json.h"
#include "farm/report/setup.h"
#include "nlohmann/json.hpp"

namespace kiln::farm {
namespace {

using nlohmann::json;

json OrNull(std::optional<double> value) {
  return value ? json(*value) : json();
}

json Sorted(const google::protobuf::Map<std::string, std::string>& entries) {
  json sorted = json::object();
  for (const auto& [key, value] : entries) sorted[Printable(key)] = value;
  return sorted;
}

json GateJson(const Gate& gate) {
  return {{"id", gate.id},
          {"title", gate.title},
          {"board", gate.board},
          {"verdict", VerdictName(gate.verdict)},
          {"cause", gate.cause},
          {"unit", gate.unit},
          {"limit", OrNull(gate.limit)},
          {"value", OrNull(gate.value)},
          {"margin", OrNull(gate.margin)},
          {"limit_text", gate.limit_text},
          {"value_text", gate.value_text},
          {"margin_text", gate.margin_text}};
}

json FramesJson(const std::string& name, const Frames& frames) {
  json result = {{"name", name},
                 {"frames", frames.count()},
                 {"fps", nullptr},
                 {"latency_ms", nullptr}};
  if (frames.count() == 0) return result;
  result["fps"] = frames.fps();
  result["latency_ms"] = {{"p50", frames.Ms(0.5)},
                          {"p90", frames.Ms(0.9)},
                          {"p99", frames.Ms(0.99)},
                          {"p999", frames.Ms(0.999)},
                          {"max", frames.Ms(1)}};
  return result;
}

void AddParts(const Soak& soak, const SoakSummary& summary, json& board) {
  const auto add = [&](const char* list, const std::string& name,
                       const Frames& frames) {
    if (frames.count() > 0) board[list].push_back(FramesJson(name, frames));
  };
  for (int i = 0; i < kStageNames.size(); ++i)
    add("stages", kStageNames[i], summary.stages[i]);
  for (int i = 0; i < summary.phases.size(); ++i) {
    add("phases", absl::AsciiStrToLower(Phase::Kind_Name(i)),
        summary.phases[i]);
  }
  for (int i = 0; i < summary.companions.size(); ++i) {
    add("companions", soak.spec().companions(i).name(),
        summary.companions[i].frames);
  }
}

void AddHistory(const Soak& soak, const SoakSummary& summary, Rules rules,
                json& board) {
  for (const auto& [event, seconds] : summary.gaps) {
    board["events"].push_back(
        {{"kind", absl::AsciiStrToLower(Event::Kind_Name(event.kind()))},
         {"time_s", event.time_us() / 1e6},
         {"gap_s", seconds},
         {"text", EventText(soak, event, rules)}});
  }
  for (const Note& note : soak.notes()) {
    board["notes"].push_back(
        {{"kind", absl::AsciiStrToLower(Note::Kind_Name(note.kind()))},
         {"time_s", note.time_us() / 1e6},
         {"when", note.when()},
         {"detail", note.detail()}});
  }
  for (const Evaluation& evaluation : summary.evaluations) {
    // Its results were lost on the board.
    if (evaluation.metric().empty()) continue;
    board["evaluations"].push_back({{"time_s", evaluation.end_us() / 1e6},
                                    {"score", evaluation.score()},
                                    {"metric", evaluation.metric()},
                                    {"images", evaluation.pictures()}});
  }
  for (const auto& [time_s, from_ms, to_ms] : FindChangePoints(summary)) {
    board["change_points"].push_back(
        {{"time_s", time_s}, {"from_ms", from_ms}, {"to_ms", to_ms}});
  }
  for (const FrameSample& frame : summary.slowest) {
    const bool known =
        frame.golden() >= 0 && frame.golden() < soak.spec().frames_size();
    board["slowest"].push_back(
        {{"frame", frame.number()},
         {"time_s", frame.time_us() / 1e6},
         {"latency_ms", frame.latency_us() / 1e3},
         {"picture", known ? soak.spec().frames(frame.golden()).name() : ""}});
  }
}

// Null if the board scored nothing.
json SummarizeBoardScores(const json& evaluations) {
  if (evaluations.empty()) return nullptr;
  double lowest = evaluations[0]["score"];
  for (const json& each : evaluations)
    lowest = std::min<double>(lowest, each["score"]);
  return {{"metric", evaluations[0]["metric"]},
          {"images", evaluations[0]["images"]},
          {"first", evaluations[0]["score"]},
          {"lowest", lowest},
          {"last", evaluations.back()["score"]}};
}

json BuildSetupJson(const Baseline& run) {
  json list = json::array();
  for (const SetupItem& item : DescribeSetup(run)) {
    list.push_back({{"id", item.id},
                    {"title", item.title},
                    {"text", item.text ? json(*item.text) : json()},
                    {"sha256", item.sha256}});
  }
  return list;
}

// Null for a report that the current edition judged.
json BuildCurrentVerdictJson(const Evidence& evidence) {
  if (!evidence.current_assessment) return nullptr;
  const Assessment& current = *evidence.current_assessment;
  json changed_gates = json::array();
  for (const Gate& gate : current.gates) {
    const std::vector<Gate>& stored = evidence.assessment.gates;
    const auto same = std::ranges::find_if(stored, [&](const Gate& each) {
      return each.id == gate.id && each.board == gate.board;
    });
    if (gate.verdict != (same == stored.end() ? Verdict::kPass : same->verdict))
      changed_gates.push_back(GateJson(gate));
  }
  return {{"edition", GetEditionNumber(Rules::kCurrent)},
          {"verdict", VerdictName(current.verdict)},
          {"cause", current.cause},
          {"differs", current.verdict != evidence.assessment.verdict},
          {"changed_gates", changed_gates}};
}

// Sentences that qualify the verdict, for every page and the terminal.
json BuildNoticesJson(const Evidence& evidence) {
  json notices = json::array();
  const Verdict verdict = evidence.assessment.verdict;
  if (const auto& current = evidence.current_assessment) {
    std::string text = absl::StrCat("This verdict follows edition ",
                                    GetEditionNumber(evidence.rules),
                                    " of Kiln's rules. Today's rules, edition ",
                                    GetEditionNumber(Rules::kCurrent));
    if (current->verdict == verdict) {
      text +=
          ", agree on what was recorded, but also check what this run did "
          "not measure.";
    } else {
      absl::StrAppend(&text, ", would give ", VerdictName(current->verdict),
                      current->cause.empty() ? " on what was recorded." : ": ",
                      current->cause);
    }
    notices.push_back(text);
  }
  if (!evidence.baseline) return notices;
  for (const auto& replaced : evidence.baseline->replaced_reports()) {
    if (replaced.verdict() == VerdictName(verdict)) continue;
    notices.push_back(absl::StrCat(
        "Before it was rewritten with --baseline, this report said ",
        replaced.verdict(), replaced.cause().empty() ? "." : ": ",
        replaced.cause()));
  }
  return notices;
}

json BuildReplacedReportsJson(const std::optional<Baseline>& baseline) {
  json list = json::array();
  if (!baseline) return list;
  for (const auto& replaced : baseline->replaced_reports()) {
    list.push_back({{"seal_sha256", replaced.seal_sha256()},
                    {"verdict", replaced.verdict()},
                    {"cause", replaced.cause()}});
  }
  return list;
}

}  // namespace

json BoardJson(const Soak& soak, const SoakSummary& summary, Rules rules) {
  json board = FramesJson(soak.board().name(), summary.all);
  board.update(
      {{"facts", Sorted(soak.board().facts())},
       {"simulated", soak.board().simulated()},
       {"simulation", soak.board().simulation()},
       {"isa", soak.self_test().isa()},
       {"threads", soak.spec().threads()},
       {"asked_fps", soak.spec().fps() > 0 ? json(soak.spec().fps()) : json()},
       {"golden_frames", soak.spec().frames_size()},
       {"worst_error", soak.spec().tolerance() > 0
                           ? json(summary.checks.worst_error)
                           : json()},
       {"lab_fault", soak.lab_fault()},
       {"warmup_s", summary.warmup_s},
       {"soaked_s", summary.all.seconds},
       {"paced_s", summary.paced_s},
       {"peak_celsius",
        OrNull(Peak(soak.board(), summary, Sensor::TEMPERATURE))},
       {"peak_memory_mib",
        OrNull(Peak(soak.board(), summary, Sensor::RUNNER_MEMORY))}});
  for (const char* list :
       {"stages", "phases", "companions", "events", "notes", "evaluations",
        "change_points", "slowest", "sensors"})
    board[list] = json::array();
  AddParts(soak, summary, board);
  AddHistory(soak, summary, rules, board);
  board["score"] = SummarizeBoardScores(board["evaluations"]);
  for (int i = 0; i < summary.sensors.size(); ++i) {
    const Readings& sensor = summary.sensors[i];
    const bool read = sensor.count > 0;
    board["sensors"].push_back(
        {{"name", soak.board().sensors(i).name()},
         {"kind", Sensor::Kind_Name(soak.board().sensors(i).kind())},
         {"min", read ? json(sensor.low) : json()},
         {"max", read ? json(sensor.high) : json()}});
  }
  return board;
}

json FindingsJson(std::span<const Finding> findings) {
  json list = json::array();
  for (const Finding& finding : findings) {
    const auto [id, title] = kFindingNames[finding.kind];
    list.push_back({{"kind", id},
                    {"title", title},
                    {"board", finding.board},
                    {"cause", finding.cause},
                    {"evidence", finding.evidence}});
  }
  return list;
}

bool IsSimulated(const Run& run) {
  return std::ranges::any_of(
      run.soaks(), [](const Soak& soak) { return soak.board().simulated(); });
}

void MakePrintable(json& value) {
  if (value.is_string()) value = Printable(value.get<std::string>());
  if (!value.is_structured()) return;
  for (json& child : value) MakePrintable(child);
}

json ReportJson(const Evidence& evidence) {
  const Run& run = evidence.run;
  const Policy& policy = evidence.policy;
  const Assessment& assessment = evidence.assessment;
  const Artifact& model = run.artifact();
  const Baseline description = DescribeAsBaseline(evidence);
  json report = {
      {"format_version", 1},
      {"verdict", VerdictName(assessment.verdict)},
      {"cause", assessment.cause},
      {"started", run.started()},
      {"job", run.job()},
      {"release",
       {{"name", run.release().name()}, {"version", run.release().version()}}},
      {"rules",
       {{"edition", GetEditionNumber(evidence.rules)},
        {"current", BuildCurrentVerdictJson(evidence)}}},
      {"notices", BuildNoticesJson(evidence)},
      {"warnings",
       evidence.rules == Rules::kEdition1 ? json() : json(run.warnings())},
      {"setup", BuildSetupJson(description)},
      {"baseline", evidence.baseline
                       ? BuildBaselineJson(*evidence.baseline, description)
                       : json()},
      {"replaced_reports", BuildReplacedReportsJson(evidence.baseline)},
      {"findings", FindingsJson(assessment.findings)},
      {"policy", {{"name", policy.name}, {"release", policy.release}}},
      {"simulated", IsSimulated(run)},
      {"model",
       {{"name", model.name()},
        {"sha256", model.sha256()},
        {"bytes", model.bytes()},
        {"runner", model.runner().empty() ? kKilnRunner : model.runner()},
        {"source", model.source_name()},
        {"source_sha256", model.source_sha256()},
        {"options", Sorted(model.options())}}},
      {"accuracy", BuildAccuracyJson(run)}};
  for (const Gate& gate : assessment.gates) {
    report["gates"].push_back(GateJson(gate));
  }
  for (int i = 0; i < run.soaks_size(); ++i) {
    report["boards"].push_back(
        BoardJson(run.soaks(i), assessment.summaries[i], evidence.rules));
  }
  MakePrintable(report);
  return report;
}

}  // namespace kiln::farm
