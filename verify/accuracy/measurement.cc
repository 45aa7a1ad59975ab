#include "verify/accuracy/measurement.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "verify/accuracy/label_consistency.h"
#include "verify/accuracy/object_matches.h"
#include "verify/metrics/overlap.h"

namespace kiln {
namespace {

// A score that is one sum over the images divided by another, or 0 if that is.
class RatioScorer : public Scorer {
 public:
  explicit RatioScorer(size_t image_count) : terms_(image_count) {}

  void Add(size_t image_index, double numerator, double denominator) {
    terms_[image_index].first += numerator;
    terms_[image_index].second += denominator;
  }

  int64_t pictures() const override { return std::ssize(terms_); }
  std::vector<Score> Scores() const override {
    return {{"ratio", Headline(std::vector(terms_.size(), 1))}};
  }
  double Headline(std::span<const int> copies) const override {
    double numerator = 0;
    double denominator = 0;
    for (size_t i = 0; i < terms_.size(); ++i) {
      numerator += copies[i] * terms_[i].first;
      denominator += copies[i] * terms_[i].second;
    }
    return denominator > 0 ? numerator / denominator : 0;
  }
  std::vector<Part> Parts() const override { return {}; }
  std::vector<double> PartScores(
      std::span<const int> /*copies*/) const override {
    return {};
  }

 private:
  std::vector<std::pair<double, double>> terms_;
};

template <typename AnyDrop>
PairedScore ToPairedScore(const AnyDrop& drop) {
  PairedScore score;
  score.set_reference(drop.reference);
  score.set_candidate(drop.candidate);
  score.set_drop_low(drop.low);
  score.set_drop_high(drop.high);
  return score;
}

PairedScore MeasurePairedScore(const Scorer& reference, const Scorer& candidate,
                               int threads) {
  return ToPairedScore(MeasureDrop(reference, candidate, {.threads = threads}));
}

struct ThresholdScorers {
  // `other` is the other model's, on the same truth.
  ThresholdScorers(std::span<const ImageMatches> images,
                   std::span<const ImageMatches> other)
      : precision(images.size()),
        recall(images.size()),
        mean_score(images.size()) {
    for (size_t i = 0; i < images.size(); ++i) {
      const auto& [objects, true_positives, false_positives] = images[i];
      precision.Add(i, true_positives, true_positives + false_positives);
      recall.Add(i, true_positives, static_cast<double>(objects.size()));
      for (size_t k = 0; k < objects.size(); ++k) {
        const std::optional<double>& score = objects[k].score;
        if (score && other[i].objects[k].score) mean_score.Add(i, *score, 1);
      }
    }
  }

  RatioScorer precision, recall, mean_score;
};

ThresholdScores MeasureThresholdScores(std::span<const ImageMatches> reference,
                                       std::span<const ImageMatches> candidate,
                                       double threshold, int threads) {
  const ThresholdScorers before(reference, candidate);
  const ThresholdScorers after(candidate, reference);
  ThresholdScores scores;
  scores.set_threshold(threshold);
  *scores.mutable_precision() =
      MeasurePairedScore(before.precision, after.precision, threads);
  *scores.mutable_recall() =
      MeasurePairedScore(before.recall, after.recall, threads);
  *scores.mutable_mean_score() =
      MeasurePairedScore(before.mean_score, after.mean_score, threads);
  return scores;
}

// Returns, by label, SubsetScores with only the found and lost counts set.
std::map<int, SubsetScore> CountLostImages(
    std::span<const ImageMatches> reference,
    std::span<const ImageMatches> candidate) {
  std::map<int, SubsetScore> by_label;
  for (size_t i = 0; i < reference.size(); ++i) {
    std::map<int, std::pair<int, int>> found_counts;
    for (size_t k = 0; k < reference[i].objects.size(); ++k) {
      auto& [before, after] = found_counts[reference[i].objects[k].label];
      if (reference[i].objects[k].found) ++before;
      if (candidate[i].objects[k].found) ++after;
    }
    for (const auto& [label, counts] : found_counts) {
      const auto [before, after] = counts;
      SubsetScore& subset = by_label[label];
      if (before > 0)
        subset.set_found_image_count(subset.found_image_count() + 1);
      if (before == after) continue;
      subset.set_lost_image_count(subset.lost_image_count() +
                                  1.0 * (before - after) /
                                      std::max(before, after));
    }
  }
  return by_label;
}

void AddSubsetScores(std::span<const PartDrop> parts,
                     std::map<int, SubsetScore> by_label,
                     const ScoringSettings& settings,
                     AccuracyDetails& details) {
  for (const PartDrop& drop : parts) {
    const Part& part = drop.part;
    const bool is_class = part.size.empty();
    SubsetScore& subset =
        is_class ? *details.add_classes() : *details.add_sizes();
    if (is_class) subset = by_label[part.label];
    subset.set_name(is_class ? GetClassName(settings, part.label) : part.size);
    subset.set_object_count(part.count);
    subset.set_image_count(part.pictures);
    *subset.mutable_score() = ToPairedScore(drop);
  }
}

bool HasOutlineLabels(const EvaluationSet& set) {
  for (const int i : set.image_indices) {
    for (const LabelledBox& box : set.truth.boxes[i]) {
      if (box.outline != nullptr) return true;
    }
  }
  return false;
}

// Compares the outlines of the objects that both models detect. The candidate's
// misses are left to the box scores.
PairedScore MeasureOutlineAgreement(
    const EvaluationSet& set, Geometry geometry,
    absl::FunctionRef<double(const LabelledBox& detection,
                             const LabelledBox& truth)>
        compare,
    const Predictions& reference, const Predictions& candidate) {
  EvaluationSet pseudo_set = {set.kind, geometry, CreatePseudoLabels(reference),
                              set.threads};
  pseudo_set.image_indices = set.image_indices;
  const std::vector<ImageMatches> images =
      MatchObjects(pseudo_set, candidate, kConfidentScore);
  RatioScorer before(images.size());
  RatioScorer after(images.size());
  for (size_t i = 0; i < images.size(); ++i) {
    for (size_t k = 0; k < images[i].objects.size(); ++k) {
      const LabelledBox* detection = images[i].objects[k].detection;
      const LabelledBox& truth =
          pseudo_set.truth.boxes[set.image_indices[i]][k];
      if (detection == nullptr ||
          (geometry == Geometry::kKeypoints && !ShowsKeypoints(truth)))
        continue;
      before.Add(i, 1, 1);
      after.Add(i, compare(*detection, truth), 1);
    }
  }
  return MeasurePairedScore(before, after, set.threads);
}

// The boxes if the headline score is of the outlines, or else the outlines.
OutputScore MeasureOtherOutput(const EvaluationSet& set,
                               const ScoringSettings& settings,
                               const Predictions& reference,
                               const Predictions& candidate) {
  const bool is_outline =
      static_cast<Geometry>(settings.headline_geometry()) == Geometry::kBoxes;
  const Geometry geometry =
      is_outline ? static_cast<Geometry>(settings.model_geometry())
                 : Geometry::kBoxes;
  OutputScore output;
  output.set_iou_type(kGeometryNames[std::to_underlying(geometry)]);
  if (is_outline && (settings.pseudo_labels() || !HasOutlineLabels(set))) {
    output.set_metric("overlap");
    *output.mutable_score() = MeasureOutlineAgreement(
        set, geometry,
        [&](const LabelledBox& detection, const LabelledBox& truth) {
          return Overlap(detection, truth, geometry);
        },
        reference, candidate);
  } else {
    output.set_metric("map50_95");
    *output.mutable_score() =
        MeasurePairedScore(*set.CreateScorer(reference, geometry),
                           *set.CreateScorer(candidate, geometry), set.threads);
  }
  return output;
}

// OKS reads only positions, so the keypoints' scores need their own measure.
OutputScore MeasureKeypointVisibility(const EvaluationSet& set,
                                      const Predictions& reference,
                                      const Predictions& candidate) {
  const auto compare = [](const LabelledBox& detection,
                          const LabelledBox& truth) {
    const std::vector<double>& actual = detection.outline->keypoints;
    const std::vector<double>& expected = truth.outline->keypoints;
    double equal_count = 0;
    for (size_t i = 2; i < expected.size(); i += 3) {
      if ((actual[i] >= kVisibleScore) == (expected[i] > 0)) ++equal_count;
    }
    return 3 * equal_count / static_cast<double>(expected.size());
  };
  OutputScore output;
  output.set_iou_type("keypoints");
  output.set_metric("visibility");
  *output.mutable_score() = MeasureOutlineAgreement(
      set, Geometry::kKeypoints, compare, reference, candidate);
  return output;
}

std::vector<double> ComputeMeanEmbedding(const EvaluationSet& set,
                                         const Predictions& predictions) {
  std::vector<double> mean;
  for (const int i : set.image_indices) {
    const std::vector<float>& embedding = predictions.embeddings[i];
    mean.resize(embedding.size());
    for (size_t k = 0; k < mean.size(); ++k) mean[k] += embedding[k];
  }
  for (double& value : mean)
    value /= static_cast<double>(set.image_indices.size());
  return mean;
}

// From 0 to 1. It is 0 if a value is not finite, or both equal `mean`.
double ComputeSimilarity(std::span<const float> a, std::span<const float> b,
                         std::span<const double> mean) {
  double product = 0;
  double squares = 0;
  for (size_t k = 0; k < mean.size(); ++k) {
    const double x = a[k] - mean[k];
    const double y = b[k] - mean[k];
    product += x * y;
    squares += x * x + y * y;
  }
  const double similarity = 2 * product / squares;
  return similarity > 0 ? similarity : 0;
}

}  // namespace

AccuracyMeasurement MeasureAccuracy(const EvaluationSet& set,
                                    const ScoringSettings& settings,
                                    const Predictions& reference,
                                    const Predictions& candidate) {
  const auto geometry = static_cast<Geometry>(settings.headline_geometry());
  const std::unique_ptr<Scorer> before = set.CreateScorer(reference, geometry);
  const std::unique_ptr<Scorer> after = set.CreateScorer(candidate, geometry);
  const BootstrapOptions bootstrap = {.threads = set.threads};
  AccuracyMeasurement result = {
      .drop = MeasureDrop(*before, *after, bootstrap),
      .geometry = geometry,
      .reference_scores = before->Scores(),
      .scores = after->Scores(),
      .parts = MeasurePartDrops(*before, *after, bootstrap)};
  AccuracyDetails& details = result.details;
  details.set_pseudo_labels(settings.pseudo_labels());
  if (set.image_indices.empty()) return result;

  const double threshold = settings.score_threshold();
  const auto reference_matches = MatchObjects(set, reference, threshold);
  const auto candidate_matches = MatchObjects(set, candidate, threshold);
  *details.mutable_at_threshold() = MeasureThresholdScores(
      reference_matches, candidate_matches, threshold, set.threads);
  AddSubsetScores(result.parts,
                  CountLostImages(reference_matches, candidate_matches),
                  settings, details);
  MeasureConfusions(reference_matches, candidate_matches, settings, details);
  if (!settings.pseudo_labels() || set.kind == Dataset::Labels::kClasses)
    *details.mutable_chance() = MeasureChance(set, reference);
  if (static_cast<Geometry>(settings.model_geometry()) != Geometry::kBoxes) {
    *details.add_outputs() =
        MeasureOtherOutput(set, settings, reference, candidate);
  }
  if (static_cast<Geometry>(settings.model_geometry()) ==
      Geometry::kKeypoints) {
    OutputScore visibility =
        MeasureKeypointVisibility(set, reference, candidate);
    // It is zero if the reference shows no keypoint to compare.
    if (visibility.score().reference() > 0)
      *details.add_outputs() = std::move(visibility);
  }
  return result;
}

AccuracyMeasurement MeasureEmbeddingAccuracy(const EvaluationSet& set,
                                             const Predictions& reference,
                                             const Predictions& candidate) {
  // Without centering, a component that all images share would hide the loss of
  // what distinguishes them.
  const std::vector<double> mean = ComputeMeanEmbedding(set, reference);
  RatioScorer before(set.image_indices.size());
  RatioScorer after(set.image_indices.size());
  for (size_t i = 0; i < set.image_indices.size(); ++i) {
    const auto& expected = reference.embeddings[set.image_indices[i]];
    const auto& actual = candidate.embeddings[set.image_indices[i]];
    before.Add(i, ComputeSimilarity(expected, expected, mean), 1);
    after.Add(i, ComputeSimilarity(actual, expected, mean), 1);
  }
  AccuracyMeasurement result = {
      MeasureDrop(before, after, {.threads = set.threads})};
  result.drop.metric = kEmbeddingMetric;
  result.reference_scores = {{kEmbeddingMetric, result.drop.reference}};
  result.scores = {{kEmbeddingMetric, result.drop.candidate}};
  result.details.set_pseudo_labels(true);
  return result;
}

Drop ToDrop(const PairedScore& score, std::string metric, int64_t image_count) {
  return {.metric = std::move(metric),
          .image_count = image_count,
          .reference = score.reference(),
          .candidate = score.candidate(),
          .drop = score.reference() - score.candidate(),
          .low = score.drop_low(),
          .high = score.drop_high()};
}

std::string GetClassName(const ScoringSettings& settings, int label) {
  return label >= 0 && label < settings.class_names_size()
             ? settings.class_names(label)
             : absl::StrCat(label);
}

}  // namespace kiln
