// COCO's metrics, following pycocotools in every tie and tolerance.

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/thread_pool.h"
#include "verify/metrics/matching.h"
#include "verify/metrics/scores.h"

namespace kiln {
namespace coco {
namespace {

constexpr int kRecallSteps = 100;
constexpr std::array kSizeNames = {"", "small", "medium", "large"};

// Measures average precision, keeping its memory from call to call.
class PrecisionMeter {
 public:
  explicit PrecisionMeter(std::span<const int> copies) : copies_(copies) {}

  // Averaged over thresholds [first, last). -1 if nothing is true.
  double operator()(const Ranking& ranking, int first = 0,
                    int last = kThresholds) {
    double truths = 0;
    for (const int picture : ranking.truths) truths += copies_[picture];
    if (truths == 0) return -1;
    drawn_.clear();
    int so_far = 0;
    int next = 0;
    for (const auto& [position, rank, right, ignored] : ranking.notable) {
      for (; next <= position; ++next)
        so_far += copies_[ranking.pictures[next]];
      if (const int weight = copies_[ranking.pictures[position]]; weight > 0)
        drawn_.push_back({so_far, weight, right, ignored});
    }
    curve_.resize(drawn_.size() + 1);
    double sum = 0;
    for (int level = first; level < last; ++level) {
      int right = 0;
      int ignored = 0;
      size_t points = 0;
      // No branches: they would go either way at random.
      for (const Drawn& detection : drawn_) {
        const int is_right = detection.right >> level & 1;
        ignored += detection.weight * (detection.ignored >> level & 1);
        right += detection.weight * is_right;
        curve_[points] = {right, detection.so_far - ignored};
        points += is_right;
      }
      sum += AreaUnder(points, truths);
    }
    return sum / (last - first);
  }

 private:
  struct Drawn {
    int so_far, weight;
    uint16_t right, ignored;
  };
  struct Point {
    int right, counted;
  };

  // The mean, over 101 recalls, of the best precision at that recall or more.
  double AreaUnder(size_t points, double truths) const {
    double sum = 0;
    double best = 0;
    for (; points > 0; --points) {
      const auto [right, counted] = curve_[points - 1];
      best = std::max(best, 1.0 * right / counted);
      const int before = points > 1 ? curve_[points - 2].right : -1;
      sum += best * (StepsUpTo(right / truths) - StepsUpTo(before / truths));
    }
    return sum / (kRecallSteps + 1);
  }

  // How many of numpy.linspace(0, 1, 101) are at most `recall`.
  static int StepsUpTo(double recall) {
    if (recall < 0) return 0;
    const int near = static_cast<int>(recall * kRecallSteps);
    return near + (near * 0.01 <= recall) + ((near + 1) * 0.01 <= recall);
  }

  std::span<const int> copies_;
  std::vector<Drawn> drawn_;
  std::vector<Point> curve_;
};

class ObjectScorer : public Scorer {
 public:
  ObjectScorer(std::span<const BoxesView> pictures, Geometry geometry,
               int threads)
      : once_(pictures.size(), 1), geometry_(geometry) {
    // A class with no true object is not scored.
    absl::flat_hash_map<int, ClassObjects> by_class;
    for (int i = 0; i < pictures.size(); ++i) {
      for (const LabelledBox& box : pictures[i].truth)
        by_class[box.label].truth.push_back({&box, i});
    }
    for (int i = 0; i < pictures.size(); ++i) {
      for (const LabelledBox& box : pictures[i].detected) {
        if (const auto found = by_class.find(box.label);
            found != by_class.end())
          found->second.detected.push_back({&box, i, box.score});
      }
    }
    for (const auto& entry : by_class) labels_.push_back(entry.first);
    std::ranges::sort(labels_);
    classes_.resize(labels_.size());
    ThreadPool(threads).Run(labels_.size(), [&](int64_t k, int) {
      classes_[k] = Rank(std::move(by_class.at(labels_[k])), geometry);
    });
  }

  int64_t pictures() const override { return once_.size(); }

  std::vector<Score> Scores() const override {
    std::vector<Score> scores = {{"map50_95", Precision(once_, kAll)},
                                 {"map50", Precision(once_, kAll, 0, 1)},
                                 {"map75", Precision(once_, kAll, 5, 6)}};
    for (const Size size : Sizes()) {
      scores.push_back(
          {absl::StrCat("map_", kSizeNames[size]), Precision(once_, size)});
    }
    const int most = MaxDetections(geometry_);
    if (geometry_ == Geometry::kKeypoints) {
      scores.insert(scores.end(), {{"ar50_95", Recall(kAll, most)},
                                   {"ar50", Recall(kAll, most, 1 << 0)},
                                   {"ar75", Recall(kAll, most, 1 << 5)}});
    } else {
      for (const int detections : {1, 10, most}) {
        scores.push_back(
            {absl::StrCat("ar", detections), Recall(kAll, detections)});
      }
    }
    for (const Size size : Sizes()) {
      scores.push_back(
          {absl::StrCat("ar_", kSizeNames[size]), Recall(size, most)});
    }
    return scores;
  }

  double Headline(std::span<const int> copies) const override {
    return Precision(copies, kAll);
  }

  std::vector<Part> Parts() const override {
    std::vector<Part> parts;
    for (const Size size : Sizes()) {
      if (const int64_t count = Count(size); count > 0)
        parts.push_back({.size = kSizeNames[size], .count = count});
    }
    for (size_t k = 0; k < classes_.size(); ++k) {
      const std::vector<int>& truths = classes_[k][kAll].truths;
      if (truths.empty()) continue;
      parts.push_back({"", labels_[k], std::ssize(truths),
                       std::ssize(std::set(truths.begin(), truths.end()))});
    }
    return parts;
  }

  std::vector<double> PartScores(std::span<const int> copies) const override {
    std::vector<double> scores;
    for (const Size size : Sizes()) {
      if (Count(size) > 0) scores.push_back(Precision(copies, size));
    }
    PrecisionMeter meter(copies);
    for (const auto& rankings : classes_) {
      if (!rankings[kAll].truths.empty())
        scores.push_back(meter(rankings[kAll]));
    }
    return scores;
  }

 private:
  // COCO labels no small person's keypoints.
  std::span<const Size> Sizes() const {
    static constexpr std::array kEach = {kSmall, kMedium, kLarge};
    return std::span(kEach).subspan(geometry_ == Geometry::kKeypoints ? 1 : 0);
  }

  int64_t Count(Size size) const {
    int64_t count = 0;
    for (const auto& rankings : classes_) count += rankings[size].truths.size();
    return count;
  }

  // Averaged over the classes for which `measure` is not negative.
  template <typename Measure>
  double Mean(Size size, Measure measure) const {
    double sum = 0;
    int terms = 0;
    for (const auto& rankings : classes_) {
      const double value = measure(rankings[size]);
      if (value < 0) continue;
      sum += value;
      ++terms;
    }
    return terms == 0 ? -1 : sum / terms;
  }

  double Precision(std::span<const int> copies, Size size, int first = 0,
                   int last = kThresholds) const {
    PrecisionMeter meter(copies);
    return Mean(size, [&](const Ranking& ranking) {
      return meter(ranking, first, last);
    });
  }

  double Recall(Size size, int detections,
                unsigned thresholds = kEveryThreshold) const {
    return Mean(size, [&](const Ranking& ranking) -> double {
      if (ranking.truths.empty()) return -1;
      double right = 0;
      for (const Ranking::Notable& detection : ranking.notable) {
        if (detection.rank < detections)
          right += std::popcount(detection.right & thresholds);
      }
      return right / ranking.truths.size() / std::popcount(thresholds);
    });
  }

  std::vector<int> once_;
  Geometry geometry_;
  std::vector<int> labels_;
  std::vector<std::array<Ranking, kSizes>> classes_;
};

}  // namespace
}  // namespace coco

std::unique_ptr<Scorer> ScoreBoxes(std::span<const PictureBoxes> pictures) {
  std::vector<BoxesView> views;
  for (const auto& [truth, detected] : pictures)
    views.push_back({truth, detected});
  return ScoreObjects(views, Geometry::kBoxes);
}

std::unique_ptr<Scorer> ScoreObjects(std::span<const BoxesView> pictures,
                                     Geometry geometry, int threads) {
  return std::make_unique<coco::ObjectScorer>(pictures, geometry, threads);
}

}  // namespace kiln
