#include "farm/report/page.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/page_template.h"
#include "farm/protocol/text.h"
#include "farm/report/report_json.h"
#include "nlohmann/json.hpp"

namespace kiln::farm {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Mark, at, label)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Shade, at, width, kind)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Series, name, style, path)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Chart, title, levels, ticks,
                                                  series, shades, events)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(SoakCharts, timeline, others,
                                                  not_measured)

namespace {

using nlohmann::json;

// In the order of PageKind.
constexpr std::array kPages = {
#include "farm/report/pages/report.html.inc"
    ,
#include "farm/report/pages/junit.xml.inc"
    ,
#include "farm/report/pages/report.md.inc"
    ,
#include "farm/report/pages/lab.html.inc"
    ,
#include "farm/report/pages/job.html.inc"
    ,
};

// Each name, and then its text.
constexpr std::array kParts = {
    "head",
#include "farm/report/pages/head.html.inc"
    ,       "chart",
#include "farm/report/pages/chart.html.inc"
    ,       "score_row",
#include "farm/report/pages/score_row.html.inc"
    ,       "accuracy",
#include "farm/report/pages/accuracy.html.inc"
    ,       "setup",
#include "farm/report/pages/setup.html.inc"
    ,       "soak",
#include "farm/report/pages/soak.html.inc"
    ,
};

// Markdown takes a backslash before any punctuation. Some mean nothing inside a
// line, and a full stop or a colon only where it could make a link.
std::string ForMarkdown(const std::string& text) {
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    const bool links = absl::ascii_isalpha(text[i + 1]) || text[i + 1] == '/';
    if (absl::ascii_ispunct(letter) &&
        !absl::StrContains(links ? "%(),-;'/" : "%(),-;'/.:", letter))
      escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string Grouped(double count) {
  std::string digits = absl::StrFormat("%.0f", count);
  for (int at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

void EscapeForMarkdown(json& value) {
  if (value.is_string()) value = ForMarkdown(value);
  if (!value.is_structured()) return;
  for (json& child : value) EscapeForMarkdown(child);
}

}  // namespace

std::string Fill(PageKind page, json data) {
  MakePrintable(data);
  if (page == PageKind::kMarkdown) EscapeForMarkdown(data);
  TemplateOptions options = {.escape = page != PageKind::kMarkdown};
  const auto add = [&](const char* name, std::string (*write)(double)) {
    options.functions.emplace_back(name, [write](const json& value) {
      return value.is_number() ? write(value.get<double>()) : "not measured";
    });
  };
  add("number", NumberText);
  add("duration", DurationText);
  add("grouped", Grouped);
  add("points",
      [](double share) { return absl::StrFormat("%.2f", 100 * share); });
  options.functions.emplace_back("words", [](const json& value) {
    return absl::StrReplaceAll(value.get<std::string>(), {{"_", " "}});
  });
  for (size_t i = 0; i < kParts.size(); i += 2)
    options.parts.emplace_back(kParts[i], kParts[i + 1]);
  return FillTemplate(kPages[static_cast<int>(page)], data, options);
}

json ChartsJson(const SoakCharts& charts) { return charts; }

}  // namespace kiln::farm
