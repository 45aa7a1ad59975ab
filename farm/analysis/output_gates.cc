#include "farm/analysis/output_gates.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "farm/analysis/accuracy_gates.h"
#include "farm/analysis/diagnosis.h"
#include "farm/analysis/evaluation_accuracy.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

using absl::StrCat;

Gate JudgeMismatches(std::string id, std::string title, const Checks& checks,
                     double tolerance) {
  Gate gate = Compare(std::move(id), std::move(title), checks.mismatches,
                      Bound::kAtMost, 0, "");
  gate.limit_text = "0";
  gate.margin_text = "";
  gate.value_text =
      StrCat(checks.mismatches, " of ", checks.checked, " frames");
  gate.cause =
      FirstMismatchText(checks) +
      (tolerance > 0
           ? StrCat(", differed from the source model by more than ",
                    Quantity(100 * tolerance, "%"), ".")
           : ", gave other output than the host did for the same picture.");
  if (const std::string& detail = checks.first_mismatch.detail();
      !detail.empty()) {
    gate.cause = StrCat(FirstMismatchText(checks),
                        ", gave wrong output: ", Printable(detail), ".");
  }
  if (checks.checked == 0) Undecide(gate, "No frame was checked.");
  return gate;
}

// The board can lose an evaluation's results before the controller has them.
bool IsScored(const Evaluation& evaluation) {
  return evaluation.score() != 0 || !evaluation.metric().empty();
}

std::vector<double> GetEvaluationScores(const SoakSummary& summary,
                                        Rules rules) {
  std::vector<double> scores;
  for (const Evaluation& evaluation : summary.evaluations) {
    if (rules == Rules::kEdition1 || IsScored(evaluation))
      scores.push_back(evaluation.score());
  }
  return scores;
}

struct EvaluationDecision {
  Verdict verdict = Verdict::kPass;
  // Completes "Evaluation N, at TIME, ".
  std::string reason;
};

EvaluationDecision JudgeExactEvaluation(const Evaluation& evaluation,
                                        const SoakSpec& spec,
                                        const Evaluation& first) {
  // Older jobs do not have the host's results.
  const bool has_expected = !spec.expected_answers_sha256().empty();
  if (evaluation.answers_sha256() == (has_expected
                                          ? spec.expected_answers_sha256()
                                          : first.answers_sha256())) {
    return {};
  }
  return {Verdict::kFail,
          StrCat("gave other results than ",
                 has_expected ? "the host" : "the first evaluation",
                 " did for the same images.")};
}

EvaluationDecision JudgeInexactEvaluation(const Evaluation& evaluation,
                                          const Policy& policy, Rules rules) {
  if (!IsScored(evaluation)) {
    return {Verdict::kInconclusive,
            "was not scored, because the board's disk lost its results."};
  }
  const std::optional<Accuracy> accuracy = GetEvaluationAccuracy(evaluation);
  if (!accuracy) {
    return {Verdict::kInconclusive, "was not compared with the source model."};
  }
  EvaluationDecision decision;
  for (const Gate& gate : JudgeModelAccuracy(*accuracy, policy, rules)) {
    if (gate.verdict > decision.verdict)
      decision = {gate.verdict, "did not pass. " + gate.cause};
  }
  return decision;
}

Gate JudgeEveryEvaluation(const SoakSpec& spec,
                          std::span<const Evaluation> evaluations,
                          const Policy& policy, Rules rules) {
  Gate gate = {.id = "evaluations",
               .title = "Evaluations that did not pass",
               .verdict = Verdict::kPass,
               .limit = 0,
               .limit_text = "0"};
  int failure_count = 0;
  for (size_t i = 0; i < evaluations.size(); ++i) {
    const auto [verdict, reason] =
        spec.tolerance() == 0
            ? JudgeExactEvaluation(evaluations[i], spec, evaluations[0])
            : JudgeInexactEvaluation(evaluations[i], policy, rules);
    failure_count += verdict != Verdict::kPass;
    if (verdict <= gate.verdict) continue;
    gate.verdict = verdict;
    gate.cause =
        StrCat("Evaluation ", i + 1, ", at ",
               DurationText(evaluations[i].start_us() / 1e6), ", ", reason);
  }
  gate.value = failure_count;
  gate.margin = -failure_count;
  gate.value_text = StrCat(failure_count, " of ", evaluations.size());
  return gate;
}

Gate JudgeScoreOverTime(std::span<const double> scores, double limit) {
  std::optional<double> spread;
  if (scores.size() >= 2) {
    const auto [low, high] = std::ranges::minmax(scores);
    if (high > 0) spread = 100 * (1 - low / high);
  }
  Gate gate = Compare("score_over_time", "Change in score over time", spread,
                      Bound::kAtMost, limit, "%");
  if (!spread) {
    gate.cause =
        "The board must score the evaluation set twice, and above zero.";
  }
  return gate;
}

// By each board's first evaluation, since a later change is the other gate's to
// find.
Gate BetweenBoardsGate(const Run& run, std::span<const SoakSummary> summaries,
                       double limit, Rules rules) {
  std::vector<std::pair<double, std::string>> scores;
  for (int i = 0; i < run.soaks_size(); ++i) {
    const std::vector<double> own = GetEvaluationScores(summaries[i], rules);
    if (!own.empty()) scores.emplace_back(own[0], run.soaks(i).board().name());
  }
  std::ranges::sort(scores);
  std::optional<double> spread;
  if (scores.size() >= 2 && scores.back().first > 0)
    spread = 100 * (1 - scores[0].first / scores.back().first);
  Gate gate =
      Compare("score_between_boards", "Difference in score between boards",
              spread, Bound::kAtMost, limit, "%");
  if (gate.verdict == Verdict::kFail) {
    gate.cause.pop_back();
    absl::StrAppend(&gate.cause, ", from ", scores.back().second, " down to ",
                    scores[0].second, ".");
  } else if (scores.size() < summaries.size()) {
    Undecide(gate, "Not every board scored the evaluation set.");
  }
  return gate;
}

}  // namespace

std::vector<Gate> JudgeFrameOutputs(const Soak& soak,
                                    const SoakSummary& summary,
                                    Rules /*rules*/) {
  std::vector<Gate> gates = {JudgeMismatches("output_mismatches",
                                             "Wrong outputs", summary.checks,
                                             soak.spec().tolerance())};
  if (const SelfTest& test = soak.self_test();
      gates[0].verdict == Verdict::kPass && test.has_result_count() &&
      test.result_count() == 0) {
    Undecide(gates[0],
             "The model detects nothing in the golden frames, so a runner that "
             "stopped detecting would go unnoticed; give --data with objects "
             "that it detects.");
  }
  for (int i = 0; i < summary.companions.size(); ++i) {
    gates.push_back(
        JudgeMismatches(StrCat("companion_", i + 1, "_mismatches"),
                        "Wrong outputs of " + soak.spec().companions(i).name(),
                        summary.companions[i].checks, /*tolerance=*/0));
  }
  return gates;
}

std::vector<Gate> JudgeEvaluations(const Soak& soak, const SoakSummary& summary,
                                   const Policy& policy, Rules rules) {
  std::vector<Gate> gates;
  if (rules != Rules::kEdition1 && !summary.evaluations.empty()) {
    gates.push_back(
        JudgeEveryEvaluation(soak.spec(), summary.evaluations, policy, rules));
  }
  if (policy.max_score_spread_percent) {
    gates.push_back(JudgeScoreOverTime(GetEvaluationScores(summary, rules),
                                       *policy.max_score_spread_percent));
  }
  return gates;
}

std::vector<Gate> JudgeAcrossBoards(const Run& run,
                                    std::span<const SoakSummary> summaries,
                                    const Policy& policy, Rules rules) {
  if (!policy.max_score_spread_percent || run.soaks_size() < 2) return {};
  return {BetweenBoardsGate(run, summaries, *policy.max_score_spread_percent,
                            rules)};
}

}  // namespace kiln::farm
