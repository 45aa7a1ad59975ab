#include "verify/metrics/matching.h"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "verify/metrics/overlap.h"

namespace kiln::coco {
namespace {

bool HasSize(double area, int size) {
  static constexpr std::array<double, kSizes> kLeast = {0, 0, 32 * 32, 96 * 96};
  static constexpr std::array<double, kSizes> kMost = {1e10, 32 * 32, 96 * 96,
                                                       1e10};
  return area >= kLeast[size] && area <= kMost[size];
}

// numpy.linspace(0.5, 0.95, 10), to the last bit.
double Threshold(int index) {
  return index == kThresholds - 1 ? 0.95 : index * ((0.95 - 0.5) / 9) + 0.5;
}

// What became of one detection. The masks have a bit for each threshold.
struct Outcome {
  double score = 0;
  int picture = 0;
  // Among its picture's detections of its class.
  int rank = 0;
  std::array<uint16_t, kSizes> right = {};
  std::array<uint16_t, kSizes> ignored = {};
};

class Matcher {
 public:
  explicit Matcher(Geometry geometry) : geometry_(geometry) {}

  std::array<Ranking, kSizes> Rank(ClassObjects objects) {
    std::span<Object> truth = objects.truth;
    std::span<Object> detected = objects.detected;
    outcomes_.reserve(detected.size());
    while (!detected.empty()) {
      const int picture = detected[0].picture;
      TakeBefore(picture, truth);
      Match(TakeBefore(picture + 1, truth), TakeBefore(picture + 1, detected));
    }
    std::ranges::stable_sort(outcomes_, std::greater(), &Outcome::score);
    std::array<Ranking, kSizes> rankings;
    for (int size = 0; size < kSizes; ++size) {
      auto& [truths, pictures, notable] = rankings[size];
      for (const Object& object : objects.truth) {
        if (!IsIgnored(*object.box, size)) truths.push_back(object.picture);
      }
      for (const auto& [score, picture, rank, right, ignored] : outcomes_) {
        if (ignored[size] == kEveryThreshold) continue;
        if ((right[size] | ignored[size]) != 0) {
          notable.push_back({static_cast<int>(pictures.size()), rank,
                             right[size], ignored[size]});
        }
        pictures.push_back(picture);
      }
    }
    return rankings;
  }

 private:
  static std::span<Object> TakeBefore(int picture, std::span<Object>& objects) {
    size_t count = 0;
    while (count < objects.size() && objects[count].picture < picture) ++count;
    return std::exchange(objects, objects.subspan(count)).first(count);
  }

  bool IsIgnored(const LabelledBox& truth, int size) const {
    return truth.crowd || !HasSize(truth.area, size) ||
           (geometry_ == Geometry::kKeypoints && !ShowsKeypoints(truth));
  }

  // The free true object that a detection overlaps most, or -1. One that counts
  // wins over any that is ignored.
  int BestMatch(std::span<const Object> truth, int size, int level) const {
    for (const bool among_ignored : {false, true}) {
      int best = -1;
      double most = Threshold(level);
      for (const auto& [t, overlap] : near_) {
        if (overlap < most || (taken_[t][size] >> level & 1) != 0 ||
            IsIgnored(*truth[t].box, size) != among_ignored)
          continue;
        most = overlap;
        best = t;
      }
      if (best >= 0) return best;
    }
    return -1;
  }

  // Matches the objects of one picture.
  void Match(std::span<const Object> truth, std::span<Object> detected) {
    if (!std::ranges::is_sorted(detected, std::greater(), &Object::score))
      std::ranges::stable_sort(detected, std::greater(), &Object::score);
    taken_.assign(truth.size(), {});
    const int count =
        std::min<size_t>(detected.size(), MaxDetections(geometry_));
    for (int d = 0; d < count; ++d) {
      const LabelledBox& box = *detected[d].box;
      near_.clear();
      for (int t = 0; t < truth.size(); ++t) {
        const double overlap = Overlap(box, *truth[t].box, geometry_);
        if (overlap >= Threshold(0)) near_.emplace_back(t, overlap);
      }
      Outcome& outcome =
          outcomes_.emplace_back(box.score, detected[d].picture, d);
      const double area = box.outline ? box.area : box.width * box.height;
      for (int size = 0; size < kSizes; ++size) {
        uint16_t unmatched = kEveryThreshold;
        for (int level = 0; level < kThresholds && !near_.empty(); ++level) {
          const int t = BestMatch(truth, size, level);
          if (t < 0) continue;
          unmatched ^= 1 << level;
          if (!truth[t].box->crowd) taken_[t][size] |= 1 << level;
          (IsIgnored(*truth[t].box, size) ? outcome.ignored
                                          : outcome.right)[size] |= 1 << level;
        }
        if (!HasSize(area, size)) outcome.ignored[size] |= unmatched;
      }
    }
  }

  Geometry geometry_;
  std::vector<Outcome> outcomes_;
  // The true objects that one detection could match, and by how much.
  std::vector<std::pair<int, double>> near_;
  // For each true object and size, the thresholds at which it has a match.
  std::vector<std::array<uint16_t, kSizes>> taken_;
};

}  // namespace

std::array<Ranking, kSizes> Rank(ClassObjects objects, Geometry geometry) {
  return Matcher(geometry).Rank(std::move(objects));
}

}  // namespace kiln::coco
