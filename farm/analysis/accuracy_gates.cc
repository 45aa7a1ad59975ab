#include "farm/analysis/accuracy_gates.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "farm/protocol/text.h"
#include "verify/accuracy/checks.h"

namespace kiln::farm {
namespace {

using absl::StrCat;

AccuracyMeasurement LoadMeasurement(const Accuracy& accuracy) {
  AccuracyMeasurement measurement = {
      .drop = {.metric = accuracy.metric(),
               .image_count = accuracy.images(),
               .reference = accuracy.source(),
               .candidate = accuracy.compiled(),
               .drop = accuracy.source() - accuracy.compiled(),
               .low = accuracy.drop_low(),
               .high = accuracy.drop_high()},
      .details = accuracy.details(),
      .preprocessing_mismatches = {accuracy.preprocessing_mismatches().begin(),
                                   accuracy.preprocessing_mismatches().end()}};
  if (!accuracy.iou_type().empty()) {
    measurement.geometry =
        accuracy.iou_type() == "segm" ? Geometry::kMasks : Geometry::kKeypoints;
  }
  return measurement;
}

std::string FormatPercentInterval(double value, double low, double high) {
  return StrCat(NumberText(value), "% (", NumberText(low), " to ",
                NumberText(high), "%)");
}

// Edition 1's wording, which gives the drop in points.
std::string DescribeEdition1Drop(const Drop& drop,
                                 const AccuracyDecision& decision) {
  if (drop.image_count > 0 && drop.reference <= 0) return decision.reason;
  if (decision.verdict != Verdict::kFail && drop.image_count < 20) {
    return absl::StrFormat(
        "A verdict needs at least 20 pictures that the model was not "
        "calibrated on, and the set has %d.",
        drop.image_count);
  }
  const bool undecided = decision.verdict == Verdict::kInconclusive;
  const char* relation = decision.verdict == Verdict::kFail ? "past" : "within";
  return absl::StrFormat(
      "The drop in %s is %.2f points (95%% interval %.2f to %.2f), %s the %.2f "
      "allowed%s.",
      drop.metric, 100 * drop.drop, 100 * drop.low, 100 * drop.high,
      undecided ? "which may be either side of" : relation,
      100 * decision.allowed_drop,
      undecided ? "; more pictures would narrow it" : "");
}

Gate JudgeEdition1Drop(const Accuracy& accuracy, double limit) {
  Drop drop = LoadMeasurement(accuracy).drop;
  drop.metric = MetricTitle(accuracy);
  const bool measured = drop.image_count > 0 && drop.reference > 0;
  const double percent = measured ? 100 / drop.reference : 0;
  Gate gate =
      Compare("accuracy_drop", "Accuracy drop",
              measured ? std::optional(drop.high * percent) : std::nullopt,
              Bound::kAtMost, limit, "%");
  if (measured) {
    gate.value_text = FormatPercentInterval(
        drop.drop * percent, drop.low * percent, drop.high * percent);
  }
  const AccuracyDecision decision = JudgeDrop(drop, limit / 100);
  gate.verdict = decision.verdict;
  gate.cause = DescribeEdition1Drop(drop, decision);
  for (const std::string& mismatch : accuracy.preprocessing_mismatches()) {
    absl::StrAppend(&gate.cause, " In the model's preprocessing, ", mismatch,
                    ".");
  }
  return gate;
}

Gate ConvertToGate(const AccuracyCheck& check) {
  // As in edition 1, this gate's value is the upper end of its interval.
  const std::optional<double> value =
      check.id == "accuracy_drop" && check.interval ? check.interval->second
                                                    : check.value;
  Gate gate = Compare(Printable(check.id), Printable(check.title), value,
                      check.is_lower_limit ? Bound::kAtLeast : Bound::kAtMost,
                      check.limit, check.unit);
  if (check.value && check.interval) {
    gate.value_text = FormatPercentInterval(*check.value, check.interval->first,
                                            check.interval->second);
  }
  // A count has no useful margin, nor has a value that the verdict overrules.
  if ((check.unit.empty() && !check.is_lower_limit) ||
      (gate.verdict == Verdict::kPass) != (check.verdict == Verdict::kPass)) {
    gate.margin.reset();
    gate.margin_text.clear();
  }
  gate.verdict = check.verdict;
  gate.cause = Printable(check.reason);
  return gate;
}

void SetFigure(const std::string& name, double source, double compiled,
               Figure& figure) {
  figure.set_name(Printable(name));
  figure.set_source(source);
  figure.set_compiled(compiled);
}

}  // namespace

void StoreMeasurement(const AccuracyMeasurement& measurement,
                      Accuracy& accuracy) {
  const Drop& drop = measurement.drop;
  accuracy.set_metric(drop.metric);
  accuracy.set_iou_type(
      measurement.geometry == Geometry::kBoxes
          ? ""
          : kGeometryNames[std::to_underlying(measurement.geometry)]);
  accuracy.set_images(static_cast<int>(drop.image_count));
  accuracy.set_source(drop.reference);
  accuracy.set_compiled(drop.candidate);
  accuracy.set_drop_low(drop.low);
  accuracy.set_drop_high(drop.high);
  accuracy.clear_figures();
  for (size_t i = 0; i < measurement.scores.size(); ++i) {
    SetFigure(measurement.scores[i].name, measurement.reference_scores[i].value,
              measurement.scores[i].value, *accuracy.add_figures());
  }
  accuracy.clear_classes();
  for (const SubsetScore& subset : measurement.details.classes()) {
    SetFigure(subset.name(), subset.score().reference(),
              subset.score().candidate(), *accuracy.add_classes());
  }
  *accuracy.mutable_details() = measurement.details;
}

void AdoptBoardAccuracy(const Accuracy& evaluation,
                        const std::string& board_name, Accuracy& accuracy) {
  Accuracy merged = evaluation;
  merged.set_measured_on(board_name);
  merged.set_data_name(accuracy.data_name());
  merged.set_data_sha256(accuracy.data_sha256());
  merged.set_images_left_out(accuracy.images_left_out());
  *merged.mutable_excluded() = accuracy.excluded();
  *merged.mutable_preprocessing_mismatches() =
      accuracy.preprocessing_mismatches();
  merged.set_reference_preprocessing(accuracy.reference_preprocessing());
  accuracy = std::move(merged);
}

AccuracyLimits GetAccuracyLimits(const Policy& policy) {
  const auto to_fraction = [](double percent) { return percent / 100; };
  return {
      .budget = to_fraction(policy.max_accuracy_drop_percent.value_or(0)),
      .max_class_drop = policy.max_class_drop_percent.transform(to_fraction),
      .max_threshold_drop =
          policy.max_threshold_drop_percent.transform(to_fraction),
      .min_score = policy.min_score,
      .min_score_by_class = policy.min_score_by_class,
      .min_score_by_size = policy.min_score_by_size};
}

std::string MetricTitle(const Accuracy& accuracy) {
  return GetMetricTitle(accuracy.metric(), accuracy.iou_type());
}

std::vector<Gate> JudgeModelAccuracy(const Accuracy& accuracy,
                                     const Policy& policy, Rules rules) {
  if (rules == Rules::kEdition1) {
    return {JudgeEdition1Drop(accuracy,
                              policy.max_accuracy_drop_percent.value_or(0))};
  }
  std::vector<Gate> gates;
  for (const AccuracyCheck& check :
       JudgeAccuracy(LoadMeasurement(accuracy), GetAccuracyLimits(policy)))
    gates.push_back(ConvertToGate(check));
  return gates;
}

}  // namespace kiln::farm
