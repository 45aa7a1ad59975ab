#include "farm/report/accuracy_json.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "nlohmann/json.hpp"

namespace kiln::farm {
namespace {

using google::protobuf::RepeatedPtrField;
using nlohmann::json;

json ComputeLossPercent(double drop, double reference) {
  return reference > 0 ? json(100 * drop / reference) : json();
}

json BuildScoreJson(double reference, double candidate) {
  return {
      {"source", reference},
      {"compiled", candidate},
      {"loss_percent", ComputeLossPercent(reference - candidate, reference)}};
}

json BuildScoreJson(const PairedScore& score) {
  json result = BuildScoreJson(score.reference(), score.candidate());
  result["loss_low_percent"] =
      ComputeLossPercent(score.drop_low(), score.reference());
  result["loss_high_percent"] =
      ComputeLossPercent(score.drop_high(), score.reference());
  return result;
}

// `subsets` adds the object count and the interval to the figure of each name.
json BuildFiguresJson(const RepeatedPtrField<Figure>& figures,
                      const RepeatedPtrField<SubsetScore>& subsets,
                      const std::string& name_prefix) {
  json list = json::array();
  for (const Figure& figure : figures) {
    if (figure.source() < 0) continue;
    json entry = BuildScoreJson(figure.source(), figure.compiled());
    // The scores tell apart classes that share a name.
    const auto subset = std::ranges::find_if(subsets, [&](const auto& each) {
      return name_prefix + each.name() == figure.name() &&
             std::abs(each.score().reference() - figure.source()) < 1e-6;
    });
    if (subset != subsets.end()) {
      entry.update(BuildScoreJson(subset->score()));
      entry["objects"] = subset->object_count();
    }
    entry["name"] = figure.name();
    list.push_back(std::move(entry));
  }
  return list;
}

json BuildConfusionJson(const ClassConfusion& confusion) {
  return {{"labelled", confusion.labelled_class()},
          {"predicted", confusion.predicted_class()},
          {"images", confusion.count()},
          {"correct_images", confusion.correct_count()}};
}

void AddAccuracyDetails(const AccuracyDetails& details, json& accuracy) {
  accuracy["at_threshold"] = nullptr;
  if (details.has_at_threshold()) {
    const ThresholdScores& scores = details.at_threshold();
    accuracy["at_threshold"] = {
        {"threshold", scores.threshold()},
        {"precision", BuildScoreJson(scores.precision())},
        {"recall", BuildScoreJson(scores.recall())},
        {"mean_score", BuildScoreJson(scores.mean_score())}};
  }
  accuracy["chance"] =
      details.has_chance() ? json(details.chance().expected()) : json();
  json& outputs = accuracy["outputs"] = json::array();
  for (const OutputScore& output : details.outputs()) {
    outputs.push_back(BuildScoreJson(output.score()));
    outputs.back().update(
        {{"iou_type", output.iou_type()}, {"metric", output.metric()}});
  }
  json& confusions = accuracy["confusions"] = json::array();
  for (const ClassConfusion& confusion : details.confusions())
    confusions.push_back(BuildConfusionJson(confusion));
}

void AddDatasetDescription(const Run& run, json& accuracy) {
  const DatasetDescription& dataset = run.dataset();
  const bool recorded = run.has_dataset();
  accuracy["split"] = recorded ? json(dataset.split()) : json();
  accuracy["class_pairing"] = recorded ? json(dataset.class_pairing()) : json();
  json& pairs = accuracy["class_pairs"] = json::array();
  for (const DatasetDescription::ClassPair& pair : dataset.class_pairs()) {
    pairs.push_back(
        {{"model", pair.model_class()},
         {"data",
          pair.dataset_class().empty() ? json() : json(pair.dataset_class())}});
  }
  json& excluded = accuracy["excluded"] = json::array();
  for (const auto& group : run.accuracy().excluded()) {
    excluded.push_back({{"kind", group.kind()},
                        {"reason", group.reason()},
                        {"images", group.count()},
                        {"examples", group.examples()}});
  }
}

}  // namespace

json BuildAccuracyJson(const Run& run) {
  const Accuracy& accuracy = run.accuracy();
  const AccuracyDetails& details = accuracy.details();
  PairedScore headline;
  headline.set_reference(accuracy.source());
  headline.set_candidate(accuracy.compiled());
  headline.set_drop_low(accuracy.drop_low());
  headline.set_drop_high(accuracy.drop_high());
  json result = BuildScoreJson(headline);
  result.update(
      {{"metric", accuracy.metric()},
       {"iou_type",
        accuracy.iou_type().empty() ? json() : json(accuracy.iou_type())},
       {"drop", accuracy.source() - accuracy.compiled()},
       {"drop_low", accuracy.drop_low()},
       {"drop_high", accuracy.drop_high()},
       {"images", accuracy.images()},
       {"images_left_out", accuracy.images_left_out()},
       {"figures",
        BuildFiguresJson(accuracy.figures(), details.sizes(), "map_")},
       {"classes", BuildFiguresJson(accuracy.classes(), details.classes(), "")},
       {"measured_on", accuracy.measured_on()},
       {"data", accuracy.data_name()},
       {"data_sha256", accuracy.data_sha256()}});
  AddAccuracyDetails(details, result);
  AddDatasetDescription(run, result);
  return result;
}

}  // namespace kiln::farm
