#include "farm/analysis/gates.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "farm/analysis/accuracy_gates.h"
#include "farm/analysis/baseline.h"
#include "farm/analysis/board_gates.h"
#include "farm/analysis/diagnosis.h"
#include "farm/analysis/output_gates.h"

namespace kiln::farm {
namespace {

using absl::StrCat;

bool Explains(Finding::Kind kind, std::string_view gate) {
  if (gate == "throttling" || gate == "temperature" || gate == "overheating")
    return kind == Finding::kThrottling || kind == Finding::kPower;
  if (gate == "memory_growth" || gate == "system_memory_growth" ||
      gate == "crashes")
    return kind == Finding::kLeak;
  if (gate == "drift") return kind <= Finding::kDrift;
  const bool timing = gate == "fps" || gate == "stated_fps" ||
                      gate == "jitter" || gate == "deadline_misses" ||
                      gate.starts_with("p99");
  return timing && (kind <= Finding::kStalls && kind != Finding::kLeak);
}

void AddExplanation(std::span<const Finding> findings, Gate& gate) {
  // A leak slows a board only at the very end, so any other cause is likelier.
  const Finding* best = nullptr;
  for (const Finding& finding : findings) {
    if (finding.board == gate.board && Explains(finding.kind, gate.id) &&
        (best == nullptr || best->kind == Finding::kLeak))
      best = &finding;
  }
  if (best == nullptr) return;
  gate.cause.pop_back();
  absl::StrAppend(&gate.cause, "; ", best->cause, ".");
}

Gate MakeLegacySubmissionGate() {
  return {.id = "submission",
          .title = "Host's accuracy checks",
          .limit_text = "all made",
          .value_text = "some missing",
          .cause =
              "An earlier Kiln submitted this job, and did not make the "
              "accuracy checks that today's rules need; submit or schedule it "
              "again with this version."};
}

// A fault at a lower rank can trip the gates at a higher one, never the
// reverse. `is_model_gate` is for the gates on the run's Accuracy and its
// submission.
int GetCauseRank(const Gate& gate, bool is_model_gate,
                 const Accuracy& accuracy) {
  const std::string& id = gate.id;
  if (is_model_gate) {
    // A board's measurement, or its absence, may reflect the board's fault.
    return accuracy.measured_on().empty() && accuracy.images() > 0 ? 0 : 4;
  }
  if (id == "self_test") return 1;
  if (id == "records" || id == "real_clock") return 2;
  if (id == "coverage" || id == "continuity" || id.ends_with("_mismatches") ||
      id == "crashes" || id == "reboots" || id == "overheating") {
    return 3;
  }
  if (id == "evaluations" || id == "score_over_time") return 5;
  return id == "real_hardware" ? 6 : 7;
}

// The gate that says most about the cause, where one fault trips several. The
// first `model_gate_count` gates are on the model alone.
const Gate& FindHeadlineGate(const Assessment& result, size_t model_gate_count,
                             const Accuracy& accuracy, Rules rules) {
  const auto get_order = [&](const Gate& gate) {
    const bool is_model_gate = &gate < result.gates.data() + model_gate_count;
    return std::pair(gate.verdict != result.verdict,
                     rules == Rules::kEdition1
                         ? 0
                         : GetCauseRank(gate, is_model_gate, accuracy));
  };
  const Gate& first = *std::ranges::min_element(result.gates, {}, get_order);
  if (result.verdict != Verdict::kFail ||
      (first.id != "fps" && !first.id.starts_with("p99")))
    return first;
  for (const char* id : {"drift", "deadline_misses"}) {
    for (const Gate& gate : result.gates) {
      if (gate.id == id && gate.board == first.board &&
          gate.verdict == Verdict::kFail)
        return gate;
    }
  }
  return first;
}

}  // namespace

Assessment Assess(const Run& run, const Policy& policy,
                  std::vector<SoakSummary> summaries,
                  const std::optional<Baseline>& baseline, Rules rules) {
  Assessment result = {.findings = Diagnose(run, summaries, rules)};
  std::vector<Gate>& gates = result.gates;
  gates = JudgeModelAccuracy(run.accuracy(), policy, rules);
  if (run.legacy_submission()) gates.push_back(MakeLegacySubmissionGate());
  const size_t model_gate_count = gates.size();
  gates.append_range(JudgeAcrossBoards(run, summaries, policy, rules));
  for (int i = 0; i < run.soaks_size(); ++i) {
    for (Gate& gate : JudgeBoard(run.soaks(i), summaries[i], policy, rules)) {
      gate.board = run.soaks(i).board().name();
      if (gate.verdict == Verdict::kFail) AddExplanation(result.findings, gate);
      gates.push_back(std::move(gate));
    }
  }
  if (baseline) {
    std::ranges::move(JudgeRegressions(*baseline, MakeBaseline(run, summaries),
                                       policy, rules),
                      std::back_inserter(gates));
  }
  result.summaries = std::move(summaries);
  for (Gate& gate : gates) {
    if (gate.verdict == Verdict::kPass) gate.cause.clear();
    result.verdict = std::max(result.verdict, gate.verdict);
  }
  if (result.verdict == Verdict::kPass) return result;
  const Gate& headline =
      FindHeadlineGate(result, model_gate_count, run.accuracy(), rules);
  result.cause = run.soaks_size() > 1 && !headline.board.empty()
                     ? StrCat(headline.board, ": ", headline.cause)
                     : headline.cause;
  return result;
}

}  // namespace kiln::farm
