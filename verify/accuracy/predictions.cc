#include "verify/accuracy/predictions.h"

#include <numeric>
#include <utility>

namespace kiln {
namespace {

Outline ConvertOutline(const Results& results, size_t detection_index,
                       Geometry geometry, int image_width, int image_height) {
  if (geometry == Geometry::kMasks) {
    const Mask& mask = results.masks[detection_index];
    return {.mask = MaskOfPixels(mask.pixels, mask.left, mask.top, mask.width,
                                 image_width, image_height)};
  }
  Outline outline;
  for (const auto& [x, y, score] : results.keypoints[detection_index])
    outline.keypoints.insert(outline.keypoints.end(), {x, y, score});
  return outline;
}

}  // namespace

void Predictions::CopyImage(size_t image_index, const Predictions& other,
                            size_t other_index) {
  boxes[image_index] = other.boxes[other_index];
  classes[image_index] = other.classes[other_index];
  embeddings[image_index] = other.embeddings[other_index];
}

void ResultConverter::Convert(const Results& results, int64_t image_index,
                              Predictions& output, int image_width,
                              int image_height) const {
  std::vector<LabelledBox>& boxes = output.boxes[image_index];
  boxes.reserve(results.detections.size());
  for (const auto& [box, score, label] : results.detections) {
    boxes.push_back({box.left, box.top, box.width(), box.height(),
                     labels[label], double{box.width()} * box.height(), false,
                     score});
    if (geometry == Geometry::kBoxes) continue;
    boxes.back().outline = std::make_shared<Outline>(ConvertOutline(
        results, boxes.size() - 1, geometry, image_width, image_height));
  }
  for (const auto& [label, score] : results.classes)
    output.classes[image_index].push_back({labels[label], score});
}

Predictions CreatePseudoLabels(const Predictions& reference) {
  Predictions truth;
  truth.classes = reference.classes;
  truth.embeddings.resize(reference.embeddings.size());
  for (const std::vector<LabelledBox>& boxes : reference.boxes) {
    std::vector<LabelledBox>& kept = truth.boxes.emplace_back();
    for (const LabelledBox& box : boxes) {
      // An empty box or mask could never be matched.
      if (box.score < kConfidentScore || box.area <= 0 ||
          (box.outline && box.outline->keypoints.empty() &&
           box.outline->mask.edges.empty()))
        continue;
      kept.push_back(box);
      if (!box.outline || box.outline->keypoints.empty()) continue;
      Outline outline = *box.outline;
      for (size_t i = 2; i < outline.keypoints.size(); i += 3)
        outline.keypoints[i] = outline.keypoints[i] >= kVisibleScore ? 2 : 0;
      kept.back().outline = std::make_shared<Outline>(std::move(outline));
    }
  }
  return truth;
}

EvaluationSet::EvaluationSet(Dataset::Labels kind, Geometry geometry,
                             Predictions truth, int threads)
    : kind(kind),
      geometry(geometry),
      truth(std::move(truth)),
      image_indices(this->truth.boxes.size()),
      threads(threads) {
  std::ranges::iota(image_indices, 0);
}

std::vector<PictureClasses> EvaluationSet::PairClasses(
    const Predictions& predictions) const {
  std::vector<PictureClasses> pairs;
  for (const int i : image_indices) {
    pairs.push_back(
        {truth.classes[i].empty() ? -1 : truth.classes[i][0].label});
    for (const ClassScore& entry : predictions.classes[i])
      pairs.back().predicted.push_back(entry.label);
  }
  return pairs;
}

std::unique_ptr<Scorer> EvaluationSet::CreateScorer(
    const Predictions& predictions, Geometry match_geometry) const {
  if (kind != Dataset::Labels::kBoxes)
    return ScoreClasses(PairClasses(predictions));
  std::vector<BoxesView> boxes;
  for (const int i : image_indices)
    boxes.push_back({truth.boxes[i], predictions.boxes[i]});
  return ScoreObjects(boxes, match_geometry, threads);
}

AccuracyReport CompareScores(const Scorer& reference, const Scorer& candidate,
                             int threads) {
  return {MeasureDrop(reference, candidate, {.threads = threads}),
          reference.Scores(), candidate.Scores()};
}

}  // namespace kiln
