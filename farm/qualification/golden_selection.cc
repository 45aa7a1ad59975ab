#include "farm/qualification/golden_selection.h"

#include <algorithm>
#include <map>
#include <set>

namespace kiln::farm {
namespace {

// By label, the best confident score in one image.
std::map<int, double> GetConfidentScores(const Predictions& predictions,
                                         int image_index) {
  std::map<int, double> scores;
  const auto add_score = [&](int label, double score) {
    if (score >= kConfidentScore)
      scores[label] = std::max(scores[label], score);
  };
  for (const LabelledBox& box : predictions.boxes[image_index])
    add_score(box.label, box.score);
  for (const auto& [label, score] : predictions.classes[image_index])
    add_score(label, score);
  return scores;
}

}  // namespace

std::vector<int> SelectGoldenImages(const Predictions& reference,
                                    std::vector<int> image_indices,
                                    size_t count) {
  std::map<int, std::map<int, double>> scores_by_image;
  for (const int index : image_indices)
    scores_by_image[index] = GetConfidentScores(reference, index);
  std::set<int> covered_labels;
  const auto compute_gain = [&](int index) {
    double gain = 0;
    for (const auto& [label, score] : scores_by_image[index]) {
      if (!covered_labels.contains(label)) gain += score;
    }
    return gain;
  };
  std::vector<int> selected;
  while (selected.size() < count && !image_indices.empty()) {
    const auto best = std::ranges::max_element(image_indices, {}, compute_gain);
    if (compute_gain(*best) == 0 && !covered_labels.empty()) {
      covered_labels.clear();
      continue;
    }
    for (const auto& [label, score] : scores_by_image[*best])
      covered_labels.insert(label);
    selected.push_back(*best);
    image_indices.erase(best);
  }
  return selected;
}

}  // namespace kiln::farm
