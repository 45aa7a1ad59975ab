#include "verify/accuracy/checks.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "verify/accuracy/class_checks.h"

namespace kiln {
namespace {

// No useful model scores less, whatever chance is.
constexpr double kMinReferenceScore = 0.01;
// Precision and recall may always lose this much, however low they are.
constexpr double kMinAllowedThresholdDrop = 0.01;

std::string Capitalize(std::string text) {
  if (!text.empty() && !text.starts_with("mAP"))
    text[0] = absl::ascii_toupper(text[0]);
  return text;
}

std::string GetHeadlineTitle(const AccuracyMeasurement& measurement) {
  return GetMetricTitle(
      measurement.drop.metric,
      measurement.geometry == Geometry::kBoxes
          ? ""
          : kGeometryNames[std::to_underlying(measurement.geometry)]);
}

// Has no verdict yet.
AccuracyCheck CreateLossCheck(std::string id, std::string title,
                              const Drop& drop, double max_drop) {
  AccuracyCheck check = {.id = std::move(id),
                         .title = std::move(title),
                         .unit = "%",
                         .limit = 100 * max_drop};
  if (drop.image_count > 0 && drop.reference > 0) {
    const double percent = 100 / drop.reference;
    check.value = drop.drop * percent;
    check.interval = {drop.low * percent, drop.high * percent};
  }
  return check;
}

// Empty unless the reference is too poor for its drop to mean anything.
std::string DescribeChanceLevel(const Drop& drop,
                                const AccuracyDetails& details) {
  const AccuracyDetails::Chance& chance = details.chance();
  if (drop.image_count < 2 || drop.reference <= 0) return "";
  const bool is_near_chance =
      chance.limit() > 0 && chance.reference() <= chance.limit();
  if (!is_near_chance && drop.reference >= kMinReferenceScore) return "";
  if (details.pseudo_labels()) {
    return "The float model predicts one class for nearly every image, so "
           "agreement with it shows nothing. Use a labelled set, or --decoder "
           "none if the output is an embedding.";
  }
  return absl::StrFormat(
      "The float model is near chance: its %s is %.3g%s. Check that the labels "
      "belong to these images and classes, and the preprocessing.",
      drop.metric, 100 * drop.reference,
      is_near_chance ? absl::StrFormat(", and shuffled labels give %.3g",
                                       100 * chance.expected())
                     : "");
}

AccuracyCheck JudgeScoreDrop(std::string id, std::string title,
                             const Drop& drop, double budget,
                             std::string chance_reason) {
  AccuracyCheck check =
      CreateLossCheck(std::move(id), std::move(title), drop, budget);
  if (!chance_reason.empty()) {
    check.value.reset();
    check.interval.reset();
    check.reason = std::move(chance_reason);
    return check;
  }
  AccuracyDecision decision = JudgeDrop(drop, budget);
  check.verdict = decision.verdict;
  check.reason = std::move(decision.reason);
  return check;
}

AccuracyCheck JudgeOutput(const OutputScore& output, int64_t image_count,
                          const AccuracyLimits& limits) {
  const Drop drop =
      ToDrop(output.score(), GetMetricTitle(output.metric(), output.iou_type()),
             image_count);
  // Agreement counts every change as a loss, even one toward the truth.
  const double budget = output.metric() != "map50_95"
                            ? 2 * limits.GetMaxThresholdDrop()
                            : limits.budget;
  return JudgeScoreDrop(
      (output.metric() == "visibility" ? output.metric() : output.iou_type()) +
          "_drop",
      "Drop in " + drop.metric, drop, budget, DescribeChanceLevel(drop, {}));
}

// These scores are noisier than the headline, which already requires enough
// images. So a loss must be measured to count: FAIL if its interval is past the
// limit, and INCONCLUSIVE if its value is and its interval excludes zero.
AccuracyCheck JudgeThresholdLoss(std::string id, std::string title,
                                 const Drop& drop, double max_drop,
                                 std::string_view verb) {
  AccuracyCheck check =
      CreateLossCheck(std::move(id), std::move(title), drop, max_drop);
  const double allowed =
      std::max(max_drop * drop.reference, kMinAllowedThresholdDrop);
  check.verdict = Verdict::kPass;
  if (!check.value || drop.drop <= allowed || drop.low <= 0) return check;
  const bool is_certain = drop.low > allowed;
  check.verdict = is_certain ? Verdict::kFail : Verdict::kInconclusive;
  check.reason = absl::StrFormat(
      "%s %s from %.2f to %.2f, by %s, %s the %g%% allowed.",
      Capitalize(drop.metric), verb, 100 * drop.reference, 100 * drop.candidate,
      FormatLoss(drop.drop, drop.low, drop.high, drop.reference),
      is_certain ? "past" : "which may be past", 100 * max_drop);
  return check;
}

std::vector<AccuracyCheck> JudgeThresholdScores(
    const AccuracyMeasurement& measurement, double max_drop) {
  const ThresholdScores& scores = measurement.details.at_threshold();
  const int64_t image_count = measurement.drop.image_count;
  const auto judge = [&](std::string_view name, const PairedScore& score) {
    const std::string metric = absl::StrFormat("%s at the score threshold %.3g",
                                               name, scores.threshold());
    return JudgeThresholdLoss(absl::StrCat(name, "_drop"), "Drop in " + metric,
                              ToDrop(score, metric, image_count), max_drop,
                              "falls");
  };
  std::vector<AccuracyCheck> checks = {judge("recall", scores.recall()),
                                       judge("precision", scores.precision())};
  // A classifier is deployed without a threshold.
  if (scores.recall().reference() <= 0 && measurement.drop.metric != "top1") {
    checks[0].verdict = Verdict::kInconclusive;
    checks[0].reason = absl::StrFormat(
        "The float model finds no object at the score threshold %.3g; check "
        "the decoder.",
        scores.threshold());
  }
  Drop shift = ToDrop(scores.mean_score(),
                      "the mean score of correct predictions", image_count);
  const bool rises = shift.drop < 0;
  if (rises) {
    shift.drop = -shift.drop;
    shift.high = -std::exchange(shift.low, -shift.high);
  }
  checks.push_back(JudgeThresholdLoss("score_shift", "Shift in mean score",
                                      shift, 2 * max_drop,
                                      rises ? "rises" : "falls"));
  return checks;
}

// `subject` follows the metric's name, such as " of class 'cat'".
AccuracyCheck JudgeMinScore(std::string id, std::string_view subject,
                            const AccuracyMeasurement& measurement,
                            double score, double min_score) {
  AccuracyCheck check = {
      .id = std::move(id),
      .title = absl::StrCat(Capitalize(GetHeadlineTitle(measurement)), subject),
      .limit = 100 * min_score,
      .is_lower_limit = true};
  if (measurement.drop.image_count == 0 || !(score >= 0) ||
      measurement.details.pseudo_labels()) {
    check.reason = check.title + " was not measured on labels.";
    return check;
  }
  check.value = 100 * score;
  check.verdict = score >= min_score ? Verdict::kPass : Verdict::kFail;
  if (check.verdict == Verdict::kFail) {
    check.reason = absl::StrFormat("%s is %.2f, under the minimum of %g.",
                                   check.title, 100 * score, 100 * min_score);
  }
  return check;
}

// The lowest, if several have the name. -1 if none has.
double FindSubsetScore(
    const google::protobuf::RepeatedPtrField<SubsetScore>& subsets,
    std::string_view name) {
  double lowest = -1;
  for (const SubsetScore& subset : subsets) {
    const double score = subset.score().candidate();
    if (subset.name() == name && (lowest < 0 || score < lowest)) lowest = score;
  }
  return lowest;
}

std::vector<AccuracyCheck> JudgeMinScores(
    const AccuracyMeasurement& measurement, const AccuracyLimits& limits) {
  std::vector<AccuracyCheck> checks;
  if (limits.min_score) {
    checks.push_back(JudgeMinScore("min_score", "", measurement,
                                   measurement.drop.candidate,
                                   *limits.min_score));
  }
  for (const auto& [name, min_score] : limits.min_score_by_class) {
    checks.push_back(JudgeMinScore(
        "min_score_class_" + name, absl::StrCat(" of class '", name, "'"),
        measurement, FindSubsetScore(measurement.details.classes(), name),
        min_score));
  }
  for (const auto& [name, min_score] : limits.min_score_by_size) {
    checks.push_back(JudgeMinScore(
        "min_score_size_" + name, absl::StrCat(" of ", name, " objects"),
        measurement, FindSubsetScore(measurement.details.sizes(), name),
        min_score));
  }
  return checks;
}

AccuracyCheck JudgeMissingOutputs(int64_t missing_count) {
  return {.id = "missing_outputs",
          .title = "Images without device outputs",
          .reason = absl::StrFormat(
              "The device saved no outputs for %d of the set's images; run it "
              "on those too, or remove them from --data.",
              missing_count),
          .value = missing_count};
}

}  // namespace

std::vector<AccuracyCheck> JudgeAccuracy(const AccuracyMeasurement& measurement,
                                         const AccuracyLimits& limits) {
  const AccuracyDetails& details = measurement.details;
  Drop drop = measurement.drop;
  drop.metric = GetHeadlineTitle(measurement);
  const std::string chance_reason = DescribeChanceLevel(drop, details);
  std::vector<AccuracyCheck> checks = {JudgeScoreDrop(
      "accuracy_drop", "Accuracy drop", drop, limits.budget, chance_reason)};
  if (checks[0].verdict != Verdict::kPass) {
    for (const std::string& mismatch : measurement.preprocessing_mismatches) {
      absl::StrAppend(&checks[0].reason, " In the model's preprocessing, ",
                      mismatch, ".");
    }
  }
  if (details.missing_output_count() > 0)
    checks.push_back(JudgeMissingOutputs(details.missing_output_count()));

  const bool is_comparable = chance_reason.empty() && drop.reference > 0;
  if (!details.classes().empty()) {
    checks.push_back(JudgeClassPairing(details));
    if (is_comparable)
      checks.push_back(JudgeClassDrops(details, limits.GetMaxClassDrop()));
  }
  if (is_comparable && !details.sizes().empty())
    checks.push_back(JudgeSizeDrops(details, limits.GetMaxClassDrop()));
  // Reports quote one reason, so the first includes the most specific cause.
  const auto cause = std::ranges::find_if(
      checks.begin() + 1, checks.end(),
      [](const auto& check) { return !check.reason.empty(); });
  if (checks[0].verdict != Verdict::kPass && cause != checks.end())
    absl::StrAppend(&checks[0].reason, " ", cause->reason);

  if (is_comparable) {
    for (const OutputScore& output : details.outputs())
      checks.push_back(JudgeOutput(output, drop.image_count, limits));
    if (details.has_at_threshold()) {
      checks.append_range(
          JudgeThresholdScores(measurement, limits.GetMaxThresholdDrop()));
    }
  }
  checks.append_range(JudgeMinScores(measurement, limits));
  return checks;
}

const AccuracyCheck& GetDecidingCheck(std::span<const AccuracyCheck> checks) {
  return *std::ranges::max_element(checks, {}, &AccuracyCheck::verdict);
}

std::string GetMetricTitle(std::string_view metric, std::string_view iou_type) {
  if (metric == "top1") return "top-1";
  if (metric == kEmbeddingMetric) return "embedding similarity";
  std::string_view prefix;
  if (!iou_type.empty()) prefix = iou_type == "segm" ? "mask " : "keypoint ";
  if (iou_type == "bbox") prefix = "box ";
  if (metric == "visibility") return "keypoint visibility agreement";
  if (metric == "overlap")
    return absl::StrCat(prefix, "overlap with the float model");
  return metric == "map50_95" ? absl::StrCat(prefix, "mAP50-95")
                              : std::string(metric);
}

}  // namespace kiln
