#include "farm/report/baseline_json.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "farm/analysis/accuracy_gates.h"
#include "farm/analysis/baseline.h"
#include "farm/report/setup.h"
#include "nlohmann/json.hpp"

namespace kiln::farm {
namespace {

using absl::StrCat;
using nlohmann::json;
using BoardFigures = Baseline::Figures;

// Of a hash, in hexadecimal digits.
constexpr size_t kHashPrefixLength = 12;

void AddChange(const std::string& id, const std::string& title,
               const std::string& before, const std::string& now,
               json& changes) {
  if (before == now) return;
  changes.push_back({{"id", id},
                     {"title", title},
                     {"before", before.empty() ? "none" : before},
                     {"now", now.empty() ? "none" : now}});
}

void AddSetupChanges(const Baseline& before, const Baseline& now,
                     json& result) {
  const std::vector<SetupItem> old_items = DescribeSetup(before);
  const std::vector<SetupItem> new_items = DescribeSetup(now);
  for (size_t i = 0; i < new_items.size(); ++i) {
    const SetupItem& old_item = old_items[i];
    const SetupItem& item = new_items[i];
    if (!old_item.text || !item.text) {
      result["not_compared"].push_back(item.title);
      continue;
    }
    const bool hash_changed = old_item.sha256 != item.sha256;
    const auto with_hash = [&](const std::string& text,
                               const std::string& hash) {
      if (!hash_changed || hash.empty()) return text;
      return StrCat(text, text.empty() ? "" : ", ", "SHA-256 ",
                    hash.substr(0, kHashPrefixLength));
    };
    AddChange(item.id, item.title, with_hash(*old_item.text, old_item.sha256),
              with_hash(*item.text, item.sha256), result["changes"]);
  }
}

// The pairing's summary is the same for any order of the same classes.
void AddClassChanges(const DatasetDescription& before,
                     const DatasetDescription& now, json& changes) {
  const int count = std::min(before.class_pairs_size(), now.class_pairs_size());
  std::vector<std::string> old_classes, new_classes;
  for (int i = 0; i < count; ++i) {
    const std::string& old_name = before.class_pairs(i).model_class();
    const std::string& name = now.class_pairs(i).model_class();
    if (old_name == name) continue;
    old_classes.push_back(StrCat(i, ": ", old_name));
    new_classes.push_back(StrCat(i, ": ", name));
  }
  AddChange("classes", "Model's classes", absl::StrJoin(old_classes, ", "),
            absl::StrJoin(new_classes, ", "), changes);
}

void AddPolicyChanges(const Baseline& before, const Baseline& now,
                      json& changes) {
  if (before.policy_name().empty()) return;
  const auto join_unique_lines = [](const Baseline& run,
                                    const Baseline& other) {
    std::vector<std::string> lines;
    for (const std::string& line : run.policy_lines()) {
      if (!std::ranges::contains(other.policy_lines(), line))
        lines.push_back(line);
    }
    return absl::StrJoin(lines, "; ");
  };
  AddChange("policy_limits", "Policy's limits", join_unique_lines(before, now),
            join_unique_lines(now, before), changes);
}

// Lists each fact's distinct values, so that twenty boards take one row.
void AddBoardChanges(const Baseline& before, const Baseline& now,
                     json& result) {
  using Values = std::map<std::string, std::set<std::string>>;
  const auto collect = [](const Baseline& run) {
    std::set<std::string> names;
    Values facts;
    for (const BoardFigures& board : run.boards()) {
      names.insert(board.name());
      for (const auto& [key, value] : board.facts()) facts[key].insert(value);
    }
    return std::pair(absl::StrJoin(names, ", "), facts);
  };
  auto [old_names, old_facts] = collect(before);
  auto [names, facts] = collect(now);
  AddChange("boards", "Boards", old_names, names, result["changes"]);
  if (before.format_version() == 1) {
    result["not_compared"].push_back("Board facts");
    return;
  }
  for (const auto& entry : old_facts) facts.try_emplace(entry.first);
  // The setup has it.
  facts.erase("excluded_sensors");
  for (const auto& [key, values] : facts) {
    AddChange("board_" + key, "Board's " + key,
              absl::StrJoin(old_facts[key], ", "), absl::StrJoin(values, ", "),
              result["changes"]);
  }
}

// `unit` is "score" for a fraction that pages show out of 100.
void AddFigure(const std::string& id, const std::string& title,
               const std::string& board, const char* unit, double before,
               double now, json& figures) {
  figures.push_back({{"id", id},
                     {"title", title},
                     {"board", board},
                     {"unit", unit},
                     {"before", before},
                     {"now", now},
                     {"change_percent",
                      before > 0 ? json(100 * (now / before - 1)) : json()}});
}

void AddScoreFigures(const Baseline& before, const Baseline& now,
                     json& result) {
  const std::optional<ScorePair> scores = FindComparableScores(before, now);
  if (!scores) {
    result["not_compared"].push_back("Scores");
    return;
  }
  json& figures = result["figures"];
  AddFigure(
      "score",
      StrCat(MetricTitle(now.accuracy()), " on ", scores->image_count,
             " images", scores->from_board_scores ? ", on the board" : ""),
      "", "score", scores->before, scores->now, figures);
  const AccuracyDetails& old_details = before.accuracy().details();
  const AccuracyDetails& details = now.accuracy().details();
  if (scores->from_board_scores || !old_details.has_at_threshold() ||
      !details.has_at_threshold()) {
    return;
  }
  AddFigure("precision", "Precision", "", "score",
            old_details.at_threshold().precision().candidate(),
            details.at_threshold().precision().candidate(), figures);
  AddFigure("recall", "Recall", "", "score",
            old_details.at_threshold().recall().candidate(),
            details.at_threshold().recall().candidate(), figures);
}

// For each figure, the board on which it changed most for the worse.
void AddBoardFigures(const Baseline& before, const Baseline& now,
                     json& figures) {
  const auto add = [&](const char* id, const char* title, const char* unit,
                       double (BoardFigures::*figure)() const, int worse_sign) {
    std::optional<std::tuple<double, double, const BoardFigures*>> worst;
    for (const BoardFigures& board : now.boards()) {
      const double from = GetBaselineFigure(before, board, figure);
      const double to = (board.*figure)();
      if (from <= 0 || to <= 0) continue;
      const double regression = worse_sign * to / from;
      if (!worst || regression > std::get<0>(*worst))
        worst = {regression, from, &board};
    }
    if (!worst) return;
    const auto [regression, from, board] = *worst;
    AddFigure(id, title, board->name(), unit, from, (board->*figure)(),
              figures);
  };
  add("fps", "Frame rate", "fps", &BoardFigures::fps, -1);
  add("median_ms", "Median latency", "ms", &BoardFigures::median_ms, 1);
  add("p99_ms", "Latency p99", "ms", &BoardFigures::p99_ms, 1);
  add("peak_memory_mib", "Peak memory", "MiB", &BoardFigures::peak_memory_mib,
      1);
  const size_t count = figures.size();
  add("peak_celsius", "Peak temperature", "°C", &BoardFigures::peak_celsius, 1);
  // A ratio of Celsius temperatures has no meaning.
  if (figures.size() > count) figures.back()["change_percent"] = nullptr;
}

}  // namespace

json BuildBaselineJson(const Baseline& before, const Baseline& now) {
  json result = {
      {"name", before.artifact().name()},
      {"sha256", before.artifact().sha256()},
      {"started", before.started()},
      {"seal_sha256", before.seal_sha256()},
      {"release", FormatRelease(before.release())},
      {"verdict", before.verdict().empty() ? json() : json(before.verdict())},
      {"changes", json::array()},
      {"figures", json::array()},
      {"not_compared", json::array()}};
  AddSetupChanges(before, now, result);
  AddPolicyChanges(before, now, result["changes"]);
  AddClassChanges(before.dataset(), now.dataset(), result["changes"]);
  AddBoardChanges(before, now, result);
  AddScoreFigures(before, now, result);
  AddBoardFigures(before, now, result["figures"]);
  return result;
}

}  // namespace kiln::farm
