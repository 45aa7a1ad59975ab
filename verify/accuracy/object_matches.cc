#include "verify/accuracy/object_matches.h"

#include <algorithm>
#include <functional>
#include <span>

#include "verify/metrics/overlap.h"

namespace kiln {
namespace {

constexpr double kMinMatchIou = 0.5;

ImageMatches MatchClasses(std::span<const ClassScore> truth,
                          std::span<const ClassScore> predicted,
                          double score_threshold) {
  ImageMatches matches;
  if (truth.empty()) return matches;
  ObjectMatch& object = matches.objects.emplace_back(truth[0].label);
  if (predicted.empty()) return matches;
  object.predicted_label = predicted[0].label;
  object.found = predicted[0].label == object.label;
  if (object.found) object.score = predicted[0].score;
  if (predicted[0].score >= score_threshold)
    ++(object.found ? matches.true_positive_count
                    : matches.false_positive_count);
  return matches;
}

ImageMatches MatchBoxes(std::span<const LabelledBox> truth,
                        std::span<const LabelledBox> detected,
                        double score_threshold) {
  std::vector<const LabelledBox*> objects, crowds, detections;
  ImageMatches matches;
  for (const LabelledBox& box : truth) {
    (box.crowd ? crowds : objects).push_back(&box);
    if (!box.crowd) matches.objects.emplace_back(box.label);
  }
  for (const LabelledBox& box : detected) detections.push_back(&box);
  std::ranges::stable_sort(detections, std::greater(), &LabelledBox::score);
  for (const LabelledBox* detection : detections) {
    const bool is_reported = detection->score >= score_threshold;
    ObjectMatch* best = nullptr;
    double best_iou = 0;
    for (size_t i = 0; i < objects.size(); ++i) {
      ObjectMatch& object = matches.objects[i];
      if (!is_reported && object.label != detection->label) continue;
      const double iou = Overlap(*detection, *objects[i]);
      if (!(iou >= kMinMatchIou)) continue;
      if (is_reported && !object.predicted_label)
        object.predicted_label = detection->label;
      if (object.label == detection->label && !object.score && iou > best_iou) {
        best = &object;
        best_iou = iou;
      }
    }
    if (best != nullptr) {
      best->score = detection->score;
      best->detection = detection;
      best->found = is_reported;
      if (is_reported) ++matches.true_positive_count;
    } else if (is_reported &&
               std::ranges::none_of(crowds, [&](const LabelledBox* crowd) {
                 return crowd->label == detection->label &&
                        Overlap(*detection, *crowd) >= kMinMatchIou;
               })) {
      ++matches.false_positive_count;
    }
  }
  return matches;
}

}  // namespace

std::vector<ImageMatches> MatchObjects(const EvaluationSet& set,
                                       const Predictions& predictions,
                                       double score_threshold) {
  std::vector<ImageMatches> matches;
  matches.reserve(set.image_indices.size());
  for (const int i : set.image_indices) {
    matches.push_back(set.kind == Dataset::Labels::kBoxes
                          ? MatchBoxes(set.truth.boxes[i], predictions.boxes[i],
                                       score_threshold)
                          : MatchClasses(set.truth.classes[i],
                                         predictions.classes[i],
                                         score_threshold));
  }
  return matches;
}

}  // namespace kiln
