#include <algorithm>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "base/page_template.h"
#include "base/status.h"
#include "nlohmann/json.hpp"
#include "verify/report/report.h"
#include "vision/core/preprocess.h"
#include "vision/io/image_file.h"

namespace kiln {
namespace {

using nlohmann::json;

constexpr std::string_view kVerifyPage =
#include "verify/report/page.html.inc"
    ;

constexpr size_t kClassesCharted = 8;
constexpr int kLongestSide = 640;
constexpr int kJpegQuality = 80;

// An image to embed in the page.
struct InlineImage {
  // Of the original.
  int width = 0;
  int height = 0;
  // A small JPEG, in base 64.
  std::string jpeg;
};

absl::StatusOr<InlineImage> EncodeInlineImage(
    const std::filesystem::path& path) {
  KILN_ASSIGN_OR_RETURN(const Image image, ReadImage(path));
  const double shrink =
      std::max(1.0, 1.0 * std::max(image.width, image.height) / kLongestSide);
  format::Preprocess small;
  small.set_width(std::max(1.0, image.width / shrink));
  small.set_height(std::max(1.0, image.height / shrink));
  small.set_color(format::Preprocess::RGB);
  small.set_layout(format::Preprocess::NHWC);
  small.set_resize(format::Preprocess::STRETCH);
  small.set_filter(format::Preprocess::PILLOW_BILINEAR);
  small.mutable_mean()->Resize(3, 0);
  small.mutable_std()->Resize(3, 1);
  KILN_ASSIGN_OR_RETURN(Preprocessor resizer, Preprocessor::Create(small));
  KILN_RETURN_IF_ERROR(resizer.Run(image.view()).status());
  const std::span<const float> levels = resizer.tensor().values<float>();
  Image shown = NewImage(small.width(), small.height(), PixelFormat::kRgb);
  std::ranges::copy(levels, shown.pixels.begin());
  KILN_ASSIGN_OR_RETURN(const std::string jpeg,
                        EncodeImage(shown.view(), ".jpg", kJpegQuality));
  return InlineImage{image.width, image.height, absl::Base64Escape(jpeg)};
}

// Rows of drops with their intervals, and the span of their common axis.
class DropChart {
 public:
  DropChart(std::string title, std::string note, double budget)
      : chart_{{"title", title}, {"note", note}, {"rows", json::array()}},
        high_(std::max(budget, 1e-4)) {}

  // The drop is charted as a fraction of `reference`.
  template <typename AnyDrop>
  void Add(const std::string& name, const std::string& detail,
           const AnyDrop& drop, double reference) {
    json& row = Add(name, detail);
    if (reference <= 0) return;
    row.update({{"before", drop.reference},
                {"after", drop.candidate},
                {"drop", drop.drop / reference},
                {"low", drop.low / reference},
                {"high", drop.high / reference}});
    low_ = std::min(low_, drop.low / reference);
    high_ = std::max(high_, drop.high / reference);
  }
  json& Add(const std::string& name, const std::string& detail) {
    return chart_["rows"].emplace_back(
        json{{"name", name}, {"detail", detail}});
  }

  json Finish() {
    const double margin = (high_ - low_) / 25;
    chart_["start"] = low_ - margin;
    chart_["span"] = high_ - low_ + 2 * margin;
    return chart_;
  }

 private:
  json chart_;
  double low_ = 0;
  double high_;
};

json DropCharts(const Verification& result) {
  const Drop& drop = result.accuracy.drop;
  if (drop.reference < 0) return json::array();
  DropChart parts(
      "The drop",
      "A drop is a percentage of the source's score. Bars are 95% intervals, "
      "the solid line is no loss and the "
      "dashed one is the budget for All. A class is shown if it is in ten "
      "pictures and its whole interval is a loss; among many "
      "classes, a few are by chance.",
      result.budget);
  parts.Add("All", absl::StrCat(drop.image_count, " images"), drop,
            drop.reference);
  for (const PartDrop& part : result.accuracy.parts) {
    if (part.part.size.empty()) continue;
    parts.Add(StageTitle(part.part.size),
              absl::StrCat(part.part.count, " objects"), part, part.reference);
  }
  for (const PartDrop& part : WorstClasses(result, kClassesCharted)) {
    parts.Add(result.class_names.at(part.part.label),
              absl::StrCat(part.part.count, " of this class"), part,
              part.reference);
  }
  for (const Drop& other : ListOtherScores(result))
    parts.Add(other.metric, "", other, other.reference);
  json charts = json::array({parts.Finish()});
  if (result.stages.empty()) return charts;
  DropChart stages("Where the loss arises",
                   "Each row adds one change to those above it, so the drops "
                   "add up to the whole.",
                   result.budget);
  for (const auto& [name, change, step] : result.stages) {
    if (step) {
      stages.Add(StageTitle(name), change, *step, drop.reference);
    } else {
      stages.Add(StageTitle(name), change);
    }
  }
  charts.push_back(stages.Finish());
  return charts;
}

// The top of the layers' axis: a power of ten, or twice or five times one.
double AxisTop(const Verification& result) {
  double largest = 1e-3;
  for (const LayerError& layer : result.layers)
    largest = std::max({largest, layer.accumulated, layer.isolated});
  const double power = std::pow(10, std::floor(std::log10(largest)));
  for (const double step : {1, 2, 5}) {
    if (largest <= step * power) return step * power;
  }
  return 10 * power;
}

}  // namespace

absl::StatusOr<std::string> VerificationPage(const Verification& result) {
  json page(VerificationJson(result));
  page.update({{"model", result.model_name},
               {"source", result.source_name},
               {"data", result.data_name},
               {"charts", DropCharts(result)},
               {"top", AxisTop(result)}});
  for (size_t i = 0; i < result.disagreements.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const InlineImage image,
                          EncodeInlineImage(result.disagreements[i].path));
    page["pictures"][i].update(
        {{"name", result.disagreements[i].path.filename().string()},
         {"width", image.width},
         {"height", image.height},
         {"jpeg", image.jpeg}});
  }
  const auto percent = [](const json& share) {
    return absl::StrFormat("%.2f", 100 * share.get<double>());
  };
  return FillTemplate(kVerifyPage, page, {.functions = {{"percent", percent}}});
}

}  // namespace kiln
