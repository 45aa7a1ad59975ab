#include "verify/accuracy/label_consistency.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "verify/accuracy/measurement.h"

namespace kiln {
namespace {

// A score is near chance within this fraction of the range from chance to 1.
constexpr double kChanceMargin = 0.03;
constexpr size_t kMaxConfusionCount = 50;

// Top-1 under a random permutation of the labels: its mean and variance are
// those of the agreement in Cohen's kappa.
AccuracyDetails::Chance MeasureClassifierChance(const EvaluationSet& set,
                                                const Predictions& reference) {
  const std::vector<PictureClasses> images = set.PairClasses(reference);
  const double image_count = std::ssize(images);
  std::map<int, std::pair<double, double>> frequencies;
  for (const auto& [truth, predicted] : images) {
    frequencies[truth].first += 1 / image_count;
    if (!predicted.empty()) frequencies[predicted[0]].second += 1 / image_count;
  }
  double expected = 0;
  double third_moment = 0;
  for (const auto& [label, frequency] : frequencies) {
    const auto [labelled, predicted] = frequency;
    expected += labelled * predicted;
    third_moment += labelled * predicted * (labelled + predicted);
  }
  const double variance =
      std::max(expected * (1 + expected) - third_moment, 0.0) / image_count;
  AccuracyDetails::Chance chance;
  chance.set_expected(expected);
  chance.set_limit(expected + 3 * std::sqrt(variance) +
                   kChanceMargin * (1 - expected));
  return chance;
}

// Box mAP with each image's detections scored on another image's labels.
AccuracyDetails::Chance MeasureDetectorChance(const EvaluationSet& set,
                                              const Predictions& reference) {
  const std::vector<int>& indices = set.image_indices;
  std::vector<BoxesView> images;
  for (size_t i = 0; i < indices.size(); ++i) {
    images.push_back(
        {set.truth.boxes[indices[i]],
         reference.boxes[indices[(i + indices.size() / 2) % indices.size()]]});
  }
  const double expected = std::max(
      ScoreObjects(images, Geometry::kBoxes, set.threads)->Scores()[0].value,
      0.0);
  AccuracyDetails::Chance chance;
  chance.set_expected(expected);
  chance.set_limit(expected + kChanceMargin * (1 - expected));
  return chance;
}

// The true label and the predicted one.
using LabelPair = std::pair<int, int>;

// An image counts once for each pair and each offset, since its objects are not
// independent.
struct ConfusionCounts {
  explicit ConfusionCounts(std::span<const ImageMatches> images) {
    for (const ImageMatches& image : images) {
      std::set<LabelPair> pairs;
      std::set<int> offsets;
      for (const ObjectMatch& object : image.objects) {
        if (!object.predicted_label) continue;
        pairs.emplace(object.label, *object.predicted_label);
        offsets.insert(*object.predicted_label - object.label);
      }
      for (const LabelPair& pair : pairs) ++by_pair[pair];
      for (const int offset : offsets) ++by_offset[offset];
    }
  }

  std::map<LabelPair, int64_t> by_pair;
  std::map<int, int64_t> by_offset;
};

template <typename Key>
int64_t GetCount(const std::map<Key, int64_t>& counts, const Key& key) {
  const auto found = counts.find(key);
  return found == counts.end() ? 0 : found->second;
}

ClassConfusion NameConfusion(const ScoringSettings& settings, LabelPair pair) {
  ClassConfusion confusion;
  confusion.set_labelled_class(GetClassName(settings, pair.first));
  confusion.set_predicted_class(GetClassName(settings, pair.second));
  return confusion;
}

void AddClassOffset(const ConfusionCounts& reference,
                    const ConfusionCounts& candidate,
                    const ScoringSettings& settings, AccuracyDetails& details) {
  const auto most_frequent = std::ranges::max_element(
      candidate.by_offset, {}, [](const auto& entry) { return entry.second; });
  if (most_frequent == candidate.by_offset.end() || most_frequent->first == 0)
    return;
  const auto [offset, count] = *most_frequent;
  std::vector<std::pair<int64_t, LabelPair>> pairs;
  for (const auto& [pair, pair_count] : candidate.by_pair) {
    if (pair.second - pair.first == offset)
      pairs.emplace_back(-pair_count, pair);
  }
  // One pair is a confusion of two classes, whatever their labels.
  if (pairs.size() < 2) return;
  details.mutable_class_offset()->set_offset(offset);
  ClassConfusion& confusion =
      *details.mutable_class_offset()->mutable_confusion() =
          NameConfusion(settings, std::ranges::min(pairs).second);
  confusion.set_count(count);
  confusion.set_correct_count(GetCount(candidate.by_offset, 0));
  confusion.set_reference_count(GetCount(reference.by_offset, offset));
}

}  // namespace

AccuracyDetails::Chance MeasureChance(const EvaluationSet& set,
                                      const Predictions& reference) {
  AccuracyDetails::Chance chance =
      set.kind == Dataset::Labels::kBoxes
          ? MeasureDetectorChance(set, reference)
          : MeasureClassifierChance(set, reference);
  chance.set_reference(
      set.CreateScorer(reference, Geometry::kBoxes)->Scores()[0].value);
  return chance;
}

void MeasureConfusions(std::span<const ImageMatches> reference,
                       std::span<const ImageMatches> candidate,
                       const ScoringSettings& settings,
                       AccuracyDetails& details) {
  const ConfusionCounts reference_counts(reference);
  const ConfusionCounts counts(candidate);
  std::vector<ClassConfusion> confusions;
  for (const auto& [pair, count] : counts.by_pair) {
    const auto [labelled, predicted] = pair;
    const int64_t reverse_count =
        GetCount(counts.by_pair, {predicted, labelled});
    const int64_t correct_count =
        GetCount(counts.by_pair, {labelled, labelled}) +
        GetCount(counts.by_pair, {predicted, predicted});
    // Each unordered pair is listed once, by its more frequent direction.
    if (count < 2 || count + reverse_count <= correct_count ||
        std::pair(count, predicted) <= std::pair(reverse_count, labelled))
      continue;
    ClassConfusion& confusion =
        confusions.emplace_back(NameConfusion(settings, pair));
    confusion.set_count(count);
    confusion.set_reverse_count(reverse_count);
    confusion.set_correct_count(correct_count);
    confusion.set_reference_count(GetCount(reference_counts.by_pair, pair));
  }
  std::ranges::stable_sort(confusions, std::greater(), &ClassConfusion::count);
  confusions.resize(std::min(confusions.size(), kMaxConfusionCount));
  details.mutable_confusions()->Assign(confusions.begin(), confusions.end());
  AddClassOffset(reference_counts, counts, settings, details);
}

}  // namespace kiln
