#include "verify/report/report.h"

#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "npu/toolchain/simulator.h"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kRowsShown = 5;
// Resampling fewer pictures than this gives an interval that is too narrow.
constexpr int kFewestPictures = 10;

template <typename AnyDrop>
Json DropJson(const AnyDrop& drop) {
  return {{"value", drop.drop}, {"low", drop.low}, {"high", drop.high}};
}

Json ScoresJson(std::span<const Score> scores) {
  Json json = Json::object();
  for (const auto& [name, value] : scores) json[name] = value;
  return json;
}

std::vector<std::string> Names(std::span<const std::filesystem::path> paths) {
  return {paths.begin(), paths.end()};
}

std::string PartName(const Verification& result, const Part& part) {
  return part.size.empty() ? result.class_names.at(part.label) : part.size;
}

Json SideJson(const Verification& result, const Disagreement::Side& side) {
  Json json = Json::array();
  const auto add = [&](int label, double score) -> Json& {
    return json.emplace_back(Json{{"class", label},
                                  {"name", result.class_names.at(label)},
                                  {"score", score}});
  };
  for (size_t i = 0; i < side.boxes.size(); ++i) {
    const LabelledBox& box = side.boxes[i];
    add(box.label, box.score)
        .update({{"box", {box.x, box.y, box.x + box.width, box.y + box.height}},
                 {"disputed", side.disputed[i]}});
  }
  for (const auto& [label, score] : side.classes) add(label, score);
  return json;
}

std::vector<const LayerError*> WorstFirst(const Verification& result) {
  std::vector<const LayerError*> layers;
  for (const LayerError& layer : result.layers) layers.push_back(&layer);
  std::ranges::stable_sort(layers, std::greater(), &LayerError::isolated);
  return layers;
}

// The score, then its drop and interval in percent of `reference`.
template <typename AnyDrop>
std::string DropCells(const AnyDrop& drop, double reference) {
  if (reference <= 0) return absl::StrFormat("%8.2f", 100 * drop.candidate);
  const double percent = 100 / reference;
  return absl::StrFormat("%8.2f %7.2f %7.2f to %6.2f", 100 * drop.candidate,
                         percent * drop.drop, percent * drop.low,
                         percent * drop.high);
}

std::string FormatScoreRow(const std::string& name, const Drop& drop) {
  return absl::StrFormat("%-28s %7.2f %s\n", name, 100 * drop.reference,
                         DropCells(drop, drop.reference));
}

std::string PartsText(const Verification& result) {
  const Drop& drop = result.accuracy.drop;
  std::string text = absl::StrFormat(
      "\n%-28s %7s %8s %7s %17s\n%s", drop.metric, "source", "model", "drop %",
      "95% interval", FormatScoreRow("All", drop));
  const auto add = [&](const std::string& name, const PartDrop& part) {
    absl::StrAppendFormat(&text, "%-28s %7.2f %s\n",
                          absl::StrCat(name, " (", part.part.count, ")"),
                          100 * part.reference,
                          DropCells(part, part.reference));
  };
  for (const PartDrop& part : result.accuracy.parts) {
    if (!part.part.size.empty()) add(StageTitle(part.part.size), part);
  }
  for (const PartDrop& part : WorstClasses(result, kRowsShown))
    add("Class " + PartName(result, part.part), part);
  const std::vector<Drop> others = ListOtherScores(result);
  if (!others.empty()) text += "\n";
  for (const Drop& other : others) text += FormatScoreRow(other.metric, other);
  return text;
}

Json ConvertPairedScore(const PairedScore& score) {
  return {{"reference", score.reference()},
          {"score", score.candidate()},
          {"drop", DropJson(ToDrop(score, "", 0))}};
}

void AddChecksToJson(const Verification& result, Json& json) {
  json["checks"] = Json::array();
  for (const AccuracyCheck& check : result.checks) {
    json["checks"].push_back({{"id", check.id},
                              {"title", check.title},
                              {"verdict", VerdictName(check.verdict)},
                              {"reason", check.reason}});
  }
  const AccuracyDetails& details = result.accuracy.details;
  json["outputs"] = Json::array();
  for (const OutputScore& output : details.outputs()) {
    json["outputs"]
        .emplace_back(
            Json{{"iou_type", output.iou_type()}, {"metric", output.metric()}})
        .update(ConvertPairedScore(output.score()));
  }
  json["at_threshold"] = nullptr;
  if (!details.has_at_threshold()) return;
  const ThresholdScores& scores = details.at_threshold();
  json["at_threshold"] = {
      {"threshold", scores.threshold()},
      {"precision", ConvertPairedScore(scores.precision())},
      {"recall", ConvertPairedScore(scores.recall())},
      {"mean_score", ConvertPairedScore(scores.mean_score())}};
}

std::string DiagnosisText(const Verification& result) {
  std::string text;
  if (!result.stages.empty()) {
    text = absl::StrFormat("\n%-36s %8s %7s %17s\n", "Where the loss arises",
                           "after", "drop %", "95% interval");
  }
  for (const auto& [name, change, drop] : result.stages) {
    absl::StrAppendFormat(&text, "%-36s %34s  %s\n", StageTitle(name),
                          drop
                              ? DropCells(*drop, result.accuracy.drop.reference)
                              : "not measured",
                          change);
  }
  if (result.layers.empty()) return text;
  absl::StrAppendFormat(&text, "\n%9s %12s  %s\n", "isolated", "accumulated",
                        absl::StrCat("% error, in the worst of ",
                                     result.layers.size(), " layers"));
  std::vector<const LayerError*> worst = WorstFirst(result);
  worst.resize(std::min(worst.size(), kRowsShown));
  for (const LayerError* layer : worst) {
    absl::StrAppendFormat(&text, "%9.2f %12.2f  %s\n", 100 * layer->isolated,
                          100 * layer->accumulated, layer->name);
  }
  if (!result.cure.empty())
    absl::StrAppend(&text, "To cure the first, ", result.cure, "\n");
  return text;
}

// Zero if more images would not change the verdict.
int64_t EstimateImagesToSettle(const Verification& result) {
  const bool is_near_chance = !result.checks.empty() && !result.checks[0].value;
  if (result.decision.verdict != Verdict::kInconclusive ||
      (is_near_chance && result.accuracy.drop.image_count > 0))
    return 0;
  return EstimateAdditionalImageCount(result.accuracy.drop, result.budget);
}

// Such as "a.jpg, b.jpg and 7 more".
std::string SomeOf(std::span<const std::filesystem::path> paths) {
  std::vector<std::string> names;
  for (const auto& path : paths.first(std::min(paths.size(), kRowsShown)))
    names.push_back(path.filename().string());
  const size_t more = paths.size() - names.size();
  return absl::StrCat(absl::StrJoin(names, ", "),
                      more > 0 ? absl::StrCat(" and ", more, " more") : "");
}

}  // namespace

std::string StageTitle(const std::string& name) {
  std::string title = absl::StrReplaceAll(name, {{"_", " "}, {"nv12", "NV12"}});
  title[0] = absl::ascii_toupper(title[0]);
  return title;
}

std::vector<PartDrop> WorstClasses(const Verification& result, size_t most) {
  std::vector<PartDrop> classes = result.accuracy.parts;
  std::erase_if(classes, [](const PartDrop& drop) {
    return !drop.part.size.empty() || drop.part.pictures < kFewestPictures ||
           drop.low <= 0;
  });
  std::ranges::stable_sort(classes, std::greater(), &PartDrop::low);
  classes.resize(std::min(classes.size(), most));
  return classes;
}

std::vector<Drop> ListOtherScores(const Verification& result) {
  const AccuracyDetails& details = result.accuracy.details;
  std::vector<Drop> drops;
  const auto add = [&](std::string title, const PairedScore& score) {
    drops.push_back(
        ToDrop(score, std::move(title), result.accuracy.drop.image_count));
  };
  for (const OutputScore& output : details.outputs()) {
    add(StageTitle(GetMetricTitle(output.metric(), output.iou_type())),
        output.score());
  }
  if (!details.has_at_threshold()) return drops;
  const ThresholdScores& scores = details.at_threshold();
  const std::string suffix = absl::StrFormat(" at %.3g", scores.threshold());
  add("Precision" + suffix, scores.precision());
  add("Recall" + suffix, scores.recall());
  add("Mean score if correct", scores.mean_score());
  return drops;
}

std::vector<std::string> VerificationNotes(const Verification& result) {
  std::vector<std::string> notes;
  if (result.simulated) notes.emplace_back(npu::kSimulatedNote);
  if (const std::optional<Drop>& vendor = result.vendor_ptq) {
    notes.push_back(absl::StrFormat(
        "Side by side, %s is %.2f in float, %.2f with the vendor's PTQ and "
        "%.2f for this model.",
        vendor->metric, 100 * vendor->reference, 100 * vendor->candidate,
        100 * result.accuracy.drop.candidate));
  }
  for (const AccuracyCheck& check : result.checks) {
    if (check.verdict != Verdict::kPass &&
        !result.decision.reason.contains(check.reason))
      notes.push_back(check.reason);
  }
  if (const int64_t more = EstimateImagesToSettle(result); more > 0) {
    notes.push_back(
        absl::StrCat("About ", more, " more images would settle it."));
  }
  if (result.accuracy.drop.metric == kEmbeddingMetric) {
    notes.emplace_back(
        "The output is judged as an embedding, by its similarity to the float "
        "model's. No labels are used.");
  } else if (!result.labelled) {
    notes.emplace_back(
        "The set has no labels for this model, so the float model's own "
        "results "
        "stand in for them. That is stricter: every change counts as a loss.");
  }
  if (!result.replaced_reference_preprocess.empty()) {
    notes.push_back(absl::StrCat("The reference scores best with ",
                                 result.replaced_reference_preprocess, "."));
  }
  if (const auto& seen = result.calibrated_on; !seen.empty()) {
    notes.push_back(
        absl::StrCat("Left out, as the model was calibrated or tuned on them "
                     "or on near copies: ",
                     SomeOf(seen), "."));
  }
  if (!result.duplicates.empty()) {
    notes.push_back(absl::StrCat("Left out, as duplicates of other images: ",
                                 SomeOf(result.duplicates), "."));
  }
  if (!result.missing_outputs.empty()) {
    notes.push_back(
        absl::StrCat("Left out, as the device saved no outputs for them: ",
                     SomeOf(result.missing_outputs), "."));
  }
  return notes;
}

Json VerificationJson(const Verification& result) {
  const Drop& drop = result.accuracy.drop;
  const int64_t additional_images = EstimateImagesToSettle(result);
  Json json = {
      {"verdict", VerdictName(result.decision.verdict)},
      {"reason", result.decision.reason},
      {"simulated", result.simulated},
      {"findings", Json::array()},
      {"notes", VerificationNotes(result)},
      {"metric", drop.metric},
      {"truth", result.labelled ? "labels" : "float_model"},
      {"images", drop.image_count},
      {"more_images", additional_images > 0 ? Json(additional_images) : Json()},
      {"budget", result.budget},
      {"allowed", result.decision.allowed_drop},
      {"drop", DropJson(drop)},
      {"reference", ScoresJson(result.accuracy.reference_scores)},
      {"scores", ScoresJson(result.accuracy.scores)},
      {"calibrated_on", Names(result.calibrated_on)},
      {"duplicates", Names(result.duplicates)},
      {"missing_outputs", Names(result.missing_outputs)},
      {"cure", result.cure.empty() ? Json() : Json(result.cure)}};
  AddChecksToJson(result, json);
  if (const std::optional<Drop>& vendor = result.vendor_ptq) {
    json["vendor_ptq"] = {{"score", vendor->candidate},
                          {"drop", DropJson(*vendor)}};
  }
  for (const char* list :
       {"stages", "layers", "by_size", "by_class", "pictures"})
    json[list] = Json::array();
  for (const auto& [kind, message, node] : result.findings) {
    Json& finding = json["findings"].emplace_back(
        Json{{"kind", kind}, {"message", message}});
    if (!node.empty()) finding["node"] = node;
  }
  for (const auto& [name, change, step] : result.stages) {
    json["stages"].push_back({{"name", name},
                              {"change", change},
                              {"score", step ? Json(step->candidate) : Json()},
                              {"drop", step ? DropJson(*step) : Json()}});
  }
  for (const LayerError* layer : WorstFirst(result)) {
    json["layers"].push_back({{"name", layer->name},
                              {"op", layer->op},
                              {"type", TypeName(layer->type)},
                              {"position", layer - result.layers.data()},
                              {"isolated", layer->isolated},
                              {"accumulated", layer->accumulated}});
  }
  for (const PartDrop& part : result.accuracy.parts) {
    const bool is_class = part.part.size.empty();
    Json& row = json[is_class ? "by_class" : "by_size"].emplace_back(
        Json{{"name", PartName(result, part.part)},
             {"count", part.part.count},
             {"reference", part.reference},
             {"score", part.candidate},
             {"drop", DropJson(part)}});
    if (is_class) row["class"] = part.part.label;
  }
  for (const auto& [path, difference, source, model] : result.disagreements) {
    json["pictures"].push_back({{"path", path.string()},
                                {"difference", difference},
                                {"source", SideJson(result, source)},
                                {"model", SideJson(result, model)}});
  }
  return json;
}

std::string VerificationText(const Verification& result) {
  const Drop& drop = result.accuracy.drop;
  std::string text =
      absl::StrCat(VerdictName(result.decision.verdict), " on ",
                   drop.image_count, " images: ", result.decision.reason, "\n");
  for (const Cause& finding : result.findings)
    absl::StrAppend(&text, "Found: ", finding.message, "\n");
  for (const std::string& note : VerificationNotes(result))
    absl::StrAppend(&text, note, "\n");
  if (drop.reference < 0) return text;
  return absl::StrCat(text, PartsText(result), DiagnosisText(result));
}

}  // namespace kiln
