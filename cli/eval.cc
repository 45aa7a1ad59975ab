#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "cli/subcommands.h"
#include "npu/toolchain/simulator.h"
#include "verify/accuracy/accuracy.h"
#include "workflow/evaluate.h"

namespace kiln::cli {
namespace {

// A column for each kind of score that was measured.
std::string FormatScoreTable(const Evaluation& result) {
  std::vector<std::pair<const char*, std::span<const Score>>> columns;
  if (!result.scores.empty()) columns.emplace_back("labels", result.scores);
  if (!result.agreement.empty())
    columns.emplace_back("reference", result.agreement);
  if (columns.empty()) return "";
  std::string text = absl::StrFormat("%-12s", "% against");
  for (const auto& column : columns)
    absl::StrAppendFormat(&text, "%11s", column.first);
  for (size_t row = 0; row < columns[0].second.size(); ++row) {
    absl::StrAppendFormat(&text, "\n%-12s", columns[0].second[row].name);
    for (const auto& column : columns) {
      const double value = column.second[row].value;
      text += value < 0 ? absl::StrFormat("%11s", "-")
                        : absl::StrFormat("%11.2f", 100 * value);
    }
  }
  return text + "\n";
}

// The whole matrix if it fits on a screen, and otherwise its largest mistakes.
std::string FormatConfusion(std::vector<Confusion> cells,
                            const std::map<int, std::string>& names) {
  constexpr size_t kMostShown = 16;
  std::map<int, std::map<int, int64_t>> rows;
  std::set<int> labels;
  for (const auto& [truth, predicted, count] : cells) {
    rows[truth][predicted] = count;
    labels.insert({truth, predicted});
  }
  if (labels.size() > kMostShown) {
    std::erase_if(cells,
                  [](const Confusion& c) { return c.truth == c.predicted; });
    std::ranges::stable_sort(cells, std::greater(), &Confusion::count);
    cells.resize(std::min(cells.size(), kMostShown));
    std::string text = "\nThe commonest confusions\n";
    for (const auto& [truth, predicted, count] : cells) {
      absl::StrAppendFormat(&text, "%6d  %s taken for %s\n", count,
                            names.at(truth), names.at(predicted));
    }
    return text;
  }
  std::string text = absl::StrFormat("\n%-24s", "true class, taken for");
  for (const int label : labels) absl::StrAppendFormat(&text, "%6d", label);
  for (auto& [truth, row] : rows) {
    absl::StrAppendFormat(&text, "\n%4d %-19s", truth, names.at(truth));
    for (const int label : labels)
      absl::StrAppendFormat(&text, "%6d", row[label]);
  }
  return text + "\n";
}

std::string FormatClassScores(const EvaluateResult& result) {
  const Evaluation& evaluation = result.evaluation;
  if (evaluation.scores.empty()) return "";
  std::string text = absl::StrFormat(
      "\n%10s %7s  %s\n", "% " + evaluation.scores[0].name, "count", "class");
  for (const auto& [label, count, score] : evaluation.classes) {
    absl::StrAppendFormat(&text, "%10.2f %7d  %s\n", 100 * score, count,
                          result.class_names.at(label));
  }
  if (evaluation.confusion.empty()) return text;
  return text + FormatConfusion(evaluation.confusion, result.class_names);
}

Summary SummarizeEvaluation(const EvaluateRequest& request,
                            const EvaluateResult& result) {
  const Evaluation& evaluation = result.evaluation;
  std::string text = absl::StrCat(evaluation.image_count, " images\n",
                                  FormatScoreTable(evaluation));
  for (size_t i = 0; i < evaluation.output_errors.size(); ++i) {
    const OutputError& error = evaluation.output_errors[i];
    absl::StrAppendFormat(&text, "Error of %s: %.4g%% RMS, at most %.4g\n",
                          result.output_names[i], 100 * error.relative_rms(),
                          error.max_abs());
  }
  if (evaluation.accuracy && evaluation.accuracy->drop.reference > 0) {
    const Drop& drop = evaluation.accuracy->drop;
    absl::StrAppendFormat(
        &text, "Drop in %s from the reference's %.2f, on %d images: %s\n",
        drop.metric, 100 * drop.reference, drop.image_count,
        FormatLoss(drop.drop, drop.low, drop.high, drop.reference));
  }
  if (request.per_class) text += FormatClassScores(result);
  if (result.simulated) text += npu::kSimulatedNote;
  return {text};
}

}  // namespace

Command MakeEval() { return MakeCommand(Evaluate, SummarizeEvaluation); }

}  // namespace kiln::cli
