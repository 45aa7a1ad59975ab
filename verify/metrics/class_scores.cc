#include <algorithm>
#include <map>
#include <utility>

#include "verify/metrics/scores.h"

namespace kiln {
namespace {

class ClassScorer : public Scorer {
 public:
  explicit ClassScorer(std::span<const PictureClasses> pictures) {
    for (const auto& [truth, predicted] : pictures) {
      const auto found = std::ranges::find(predicted, truth);
      ranks_.push_back(found == predicted.end() ? kMissed
                                                : found - predicted.begin());
      members_[truth].push_back(ranks_.size() - 1);
    }
  }

  int64_t pictures() const override { return ranks_.size(); }

  std::vector<Score> Scores() const override {
    const std::vector<int> once(ranks_.size(), 1);
    return {{"top1", Share(once, 1)}, {"top5", Share(once, 5)}};
  }

  double Headline(std::span<const int> copies) const override {
    return Share(copies, 1);
  }

  std::vector<Part> Parts() const override {
    std::vector<Part> parts;
    for (const auto& [label, members] : members_)
      parts.push_back({"", label, std::ssize(members), std::ssize(members)});
    return parts;
  }

  std::vector<double> PartScores(std::span<const int> copies) const override {
    std::vector<double> scores;
    for (const auto& [label, members] : members_) {
      double right = 0;
      double all = 0;
      for (const int i : members) {
        all += copies[i];
        if (ranks_[i] == 0) right += copies[i];
      }
      scores.push_back(all == 0 ? -1 : right / all);
    }
    return scores;
  }

  // The rule of three.
  double BlindSpot() const override {
    return 3.0 / std::max<int64_t>(pictures(), 3);
  }

 private:
  static constexpr int kMissed = 1 << 30;

  double Share(std::span<const int> copies, int top) const {
    double right = 0;
    double all = 0;
    for (size_t i = 0; i < ranks_.size(); ++i) {
      all += copies[i];
      if (ranks_[i] < top) right += copies[i];
    }
    return all == 0 ? -1 : right / all;
  }

  // Where each picture's true class came among those predicted.
  std::vector<int> ranks_;
  // The pictures of each true class.
  std::map<int, std::vector<int>> members_;
};

}  // namespace

std::unique_ptr<Scorer> ScoreClasses(std::span<const PictureClasses> pictures) {
  return std::make_unique<ClassScorer>(pictures);
}

std::vector<Confusion> ConfusionMatrix(
    std::span<const PictureClasses> pictures) {
  std::map<std::pair<int, int>, int64_t> counts;
  for (const auto& [truth, predicted] : pictures)
    ++counts[{truth, predicted.empty() ? -1 : predicted[0]}];
  std::vector<Confusion> cells;
  for (const auto& [cell, count] : counts)
    cells.push_back({cell.first, cell.second, count});
  return cells;
}

}  // namespace kiln
