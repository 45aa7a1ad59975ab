#include "farm/report/render.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "farm/protocol/text.h"
#include "farm/report/page.h"
#include "farm/report/report_json.h"
#include "farm/report/setup.h"
#include "nlohmann/json.hpp"

namespace kiln::farm {
namespace {

using nlohmann::json;

// How many boards' charts start unfolded, how many are drawn in full, and how
// many at all.
constexpr int kMostOpen = 3;
constexpr int kMostInFull = 20;
constexpr int kMostDrawn = 40;
constexpr size_t kWorstClasses = 8;
constexpr size_t kMaxTerminalWarningCount = 10;

// A row for each gate, with the board that did worst on it.
json GateRows(const Assessment& assessment, const json& gates) {
  std::vector<std::string> ids;
  std::map<std::string, std::vector<int>> groups;
  for (int i = 0; i < assessment.gates.size(); ++i) {
    const std::string& id = assessment.gates[i].id;
    if (!groups.contains(id)) ids.push_back(id);
    groups[id].push_back(i);
  }
  json rows = json::array();
  for (const std::string& id : ids) {
    const auto verdict = [&](int i) { return assessment.gates[i].verdict; };
    const int worst = std::ranges::max(groups[id], {}, [&](int i) {
      return std::tuple(verdict(i), -assessment.gates[i].margin.value_or(0));
    });
    rows.push_back(gates[worst]);
    rows.back()["alike"] =
        std::ranges::count(groups[id], verdict(worst), verdict);
    rows.back()["rank"] = verdict(worst);
  }
  std::stable_sort(rows.begin(), rows.end(), [](const json& a, const json& b) {
    return a["rank"] > b["rank"];
  });
  return rows;
}

// Boards with something to show come first in line for charts.
void AddBoards(const Evidence& evidence, json& boards) {
  const Assessment& assessment = evidence.assessment;
  std::map<std::string, Verdict> verdicts;
  std::map<std::string, int> interest;
  for (const Gate& gate : assessment.gates) {
    verdicts[gate.board] = std::max(verdicts[gate.board], gate.verdict);
    if (gate.verdict == Verdict::kFail) interest[gate.board] = 2;
  }
  for (const Finding& finding : assessment.findings)
    interest.emplace(finding.board, 1);
  const auto& soaks = evidence.run.soaks();
  std::vector<int> order;
  order.reserve(soaks.size());
  for (int i = 0; i < soaks.size(); ++i) order.push_back(i);
  std::ranges::stable_sort(
      order, {}, [&](int i) { return -interest[soaks[i].board().name()]; });
  json sorted = json::array();
  for (const int i : order) {
    const std::string& name = soaks[i].board().name();
    const int place = sorted.size();
    sorted.push_back(boards[i]);
    sorted.back().update(
        {{"verdict", VerdictName(verdicts[name])},
         {"open", place == 0 || (place < kMostOpen && interest[name] > 0)},
         {"charts", ChartsJson(place < kMostDrawn
                                   ? DrawSoak(soaks[i], assessment.summaries[i],
                                              place >= kMostInFull)
                                   : SoakCharts())}});
  }
  boards = std::move(sorted);
}

json WithName(json score, const std::string& name) {
  score["name"] = name;
  return score;
}

// The headline score, the other outputs', and those at the score threshold.
json BuildScoreRows(const json& accuracy, const std::string& metric) {
  json rows = json::array();
  if (accuracy["images"] == 0) return rows;
  json headline;
  for (const char* key : {"source", "compiled", "loss_percent",
                          "loss_low_percent", "loss_high_percent"})
    headline[key] = accuracy[key];
  rows.push_back(WithName(headline, metric));
  for (const json& output : accuracy["outputs"]) {
    const char* subject = output["iou_type"] == "bbox"   ? "box"
                          : output["iou_type"] == "segm" ? "mask"
                                                         : "keypoint";
    rows.push_back(WithName(
        output, absl::StrCat(subject, output["metric"] == "overlap"
                                          ? " overlap with the reference"
                                          : " mAP50-95")));
  }
  const json& scores = accuracy["at_threshold"];
  if (scores.is_null()) return rows;
  const std::string threshold = NumberText(scores["threshold"]);
  rows.push_back(
      WithName(scores["precision"], "Precision at score ≥ " + threshold));
  rows.push_back(WithName(scores["recall"], "Recall at score ≥ " + threshold));
  rows.push_back(WithName(scores["mean_score"], "Mean score when correct"));
  return rows;
}

// Adds `loss_text`, such as "0.5% (-0.1 to 1%)", to each of a list of scores.
json WithLossText(json scores) {
  for (json& score : scores) {
    std::string text;
    if (score["loss_percent"].is_number()) {
      text = NumberText(score["loss_percent"]) + "%";
      if (score.contains("loss_low_percent")) {
        absl::StrAppend(&text, " (", NumberText(score["loss_low_percent"]),
                        " to ", NumberText(score["loss_high_percent"]), "%)");
      }
    }
    score["loss_text"] = text;
  }
  return scores;
}

void AddAccuracyTables(json& data) {
  const json accuracy = data["accuracy"];
  data["scores"] = WithLossText(BuildScoreRows(accuracy, data["metric"]));
  json sizes = json::array();
  for (const char* size : {"small", "medium", "large"}) {
    for (const json& figure : accuracy["figures"]) {
      if (figure["name"] == absl::StrCat("map_", size))
        sizes.push_back(WithName(figure, size));
    }
  }
  data["sizes"] = WithLossText(sizes);
  std::vector<json> classes = WithLossText(accuracy["classes"]);
  std::ranges::stable_sort(classes, {}, [](const json& each) {
    const json& loss = each["loss_percent"];
    return loss.is_number() ? -loss.get<double>() : 0;
  });
  const auto rest = classes.begin() + std::min(classes.size(), kWorstClasses);
  data["worst_classes"] = std::vector(classes.begin(), rest);
  data["other_classes"] = std::vector(rest, classes.end());
}

// Adds `before_text`, `now_text` and `change_text` to the baseline's figures.
void AddFigureTexts(json& figures) {
  for (json& figure : figures) {
    const std::string unit = figure["unit"];
    for (const std::string key : {"before", "now"}) {
      const double value = figure[key];
      figure[key + "_text"] = unit == "score"
                                  ? absl::StrFormat("%.2f", 100 * value)
                                  : Quantity(value, unit);
    }
    const bool relative = figure["change_percent"].is_number();
    const double change =
        relative ? figure["change_percent"].get<double>()
                 : figure["now"].get<double>() - figure["before"].get<double>();
    figure["change_text"] =
        !relative && unit == "score"
            ? ""
            : (change > 0 ? "+" : "") + Quantity(change, relative ? "%" : unit);
  }
}

std::string TerminalText(const json& data) {
  const auto text_of = [](const json& object, const char* key) {
    return object[key].get<std::string>();
  };
  const bool several = data["boards"].size() > 1;
  std::string text;
  for (const json& row : data["rows"]) {
    absl::StrAppendFormat(
        &text, "  %-12s  %s: %s%s%s\n", text_of(row, "verdict"),
        text_of(row, "title"), text_of(row, "value_text"),
        several && row["board"] != "" ? " on " + text_of(row, "board") : "",
        row["limit"].is_null() ? "" : "; limit " + text_of(row, "limit_text"));
  }
  for (const json& finding : data["findings"]) {
    absl::StrAppend(&text, text_of(finding, "title"), " on ",
                    text_of(finding, "board"), ": ", text_of(finding, "cause"),
                    ".\n");
  }
  const json& warnings = data["warnings"];
  for (size_t i = 0; i < std::min(warnings.size(), kMaxTerminalWarningCount);
       ++i)
    absl::StrAppend(&text, "Warning: ", warnings[i].get<std::string>(), "\n");
  if (warnings.size() > kMaxTerminalWarningCount) {
    absl::StrAppend(&text, "The report has ",
                    warnings.size() - kMaxTerminalWarningCount,
                    " more warnings.\n");
  }
  if (data["release_text"] != "")
    absl::StrAppend(&text, "Release: ", text_of(data, "release_text"), "\n");
  absl::StrAppend(
      &text, text_of(data, "verdict"), " under the ",
      text_of(data["policy"], "name"), " policy",
      data["policy"]["release"] == true ? "" : " (not a release qualification)",
      data["simulated"] == true ? ", on simulated evidence." : ".",
      data["cause"] == "" ? "" : " ", text_of(data, "cause"), "\n");
  for (const json& notice : data["notices"])
    absl::StrAppend(&text, notice.get<std::string>(), "\n");
  return text;
}

}  // namespace

Rendering Render(const Evidence& evidence) {
  const Assessment& assessment = evidence.assessment;
  json data = ReportJson(evidence);
  Rendering rendering = {.json = data.dump(2) + "\n"};
  const auto [shortest, longest] = std::ranges::minmax_element(
      assessment.summaries, {},
      [](const SoakSummary& each) { return each.all.seconds; });
  data.update(
      {{"rows", GateRows(assessment, data["gates"])},
       {"metric", MetricTitle(evidence.run.accuracy())},
       {"release_text", Printable(FormatRelease(evidence.run.release()))},
       {"shortest_s", shortest->all.seconds},
       {"longest_s", longest->all.seconds},
       {"failures",
        std::ranges::count(assessment.gates, Verdict::kFail, &Gate::verdict)},
       {"undecided",
        std::ranges::count(assessment.gates, Verdict::kInconclusive,
                           &Gate::verdict)}});
  AddAccuracyTables(data);
  if (evidence.baseline) AddFigureTexts(data["baseline"]["figures"]);
  rendering.text = TerminalText(data);
  rendering.junit = Fill(PageKind::kJunit, data);
  rendering.markdown = Fill(PageKind::kMarkdown, data);
  AddBoards(evidence, data["boards"]);
  data["failed_boards"] = std::ranges::count_if(
      data["boards"],
      [](const json& board) { return board["verdict"] == "FAIL"; });
  rendering.html = Fill(PageKind::kReport, std::move(data));
  return rendering;
}

bool StatesVerdicts(std::string_view text, const Evidence& evidence) {
  const Assessment& assessment = evidence.assessment;
  const json report = json::parse(text, nullptr, /*allow_exceptions=*/false);
  const json::json_pointer edition("/rules/edition");
  if ((report.contains(edition) ? report.at(edition) : json(1)) !=
      GetEditionNumber(evidence.rules)) {
    return false;
  }
  const auto states = [&](const std::string& key, Verdict verdict) {
    const json::json_pointer pointer(key + "/verdict");
    return report.contains(pointer) &&
           report.at(pointer) == json(VerdictName(verdict));
  };
  for (int i = 0; i < assessment.gates.size(); ++i) {
    if (!states(absl::StrCat("/gates/", i), assessment.gates[i].verdict)) {
      return false;
    }
  }
  return states("", assessment.verdict);
}

}  // namespace kiln::farm
