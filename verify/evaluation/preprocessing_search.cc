#include "verify/evaluation/preprocessing_search.h"

#include <algorithm>
#include <functional>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "base/status.h"
#include "verify/evaluation/suspects.h"

namespace kiln {
namespace {

// A wrong normalization shows on a few images. Trials that score under this
// fraction of the reference there are dropped.
constexpr size_t kScreeningImageCount = 4;
constexpr double kMinScreeningRatio = 0.6;
constexpr size_t kScreeningSurvivorCount = 6;

struct TrialRound {
  size_t image_count;
  size_t survivor_count;
};
constexpr TrialRound kTrialRounds[] = {
    {24, 3}, {96, 2}, {384, 1}, {SIZE_MAX / 8, 1}};
// A classifier's image has less information, and costs less.
constexpr size_t kClassifierImageFactor = 3;

// The gain that counts, as a fraction of the reference's score. Another resize
// mode can suit a set slightly better than the one that the model was trained
// with.
constexpr double kMinGain = 0.01;
constexpr double kMinResizeGain = 0.05;
// One-sided 0.5%.
constexpr double kMinGainZScore = 2.6;
// An earlier round drops a trial that is this far under the gain that counts.
constexpr double kEliminationZScore = 1.5;
constexpr int kTrialResampleCount = 200;

struct Trial {
  format::Preprocess preprocess;
  double min_gain = kMinGain;
  // Has the first `image_count` images of the search's order.
  Predictions predictions;
  size_t image_count = 0;
  // Against the reference on those images.
  double gain = 0;
  double standard_error = 0;
  // `gain` less the gain that counts.
  double excess = 0;
};

class PreprocessingSearch {
 public:
  PreprocessingSearch(const Dataset& dataset, const EvaluatorOptions& options,
                      const CandidateComparison& comparison)
      : dataset_(dataset),
        options_(options),
        comparison_(comparison),
        subset_(comparison.set),
        order_(comparison.set.image_indices) {
    // Sets are often sorted by class. std::shuffle differs between libraries.
    std::mt19937_64 random(1);
    for (size_t count = order_.size(); count > 1; --count)
      std::swap(order_[count - 1], order_[random() % count]);
  }

  // Returns at most one trial, with predictions for every scored image.
  absl::StatusOr<std::vector<Trial>> Run() {
    const size_t factor =
        subset_.kind == Dataset::Labels::kClasses ? kClassifierImageFactor : 1;
    KILN_RETURN_IF_ERROR(ScreenNormalizations(kScreeningImageCount * factor));
    AddSubtleTrials();
    for (const auto& [image_count, survivor_count] : kTrialRounds) {
      if (trials_.empty()) break;
      KILN_RETURN_IF_ERROR(MeasureTrials(image_count * factor).status());
      const bool is_last = subset_.image_indices.size() == order_.size();
      std::erase_if(trials_, [&](const Trial& trial) {
        return is_last
                   ? trial.excess <= 0 ||
                         trial.gain <= kMinGainZScore * trial.standard_error
                   : trial.excess + kEliminationZScore * trial.standard_error <=
                         0;
      });
      KeepBestTrials(is_last ? 1 : survivor_count);
      if (is_last) break;
    }
    return std::move(trials_);
  }

 private:
  void AddTrial(format::Preprocess preprocess, double min_gain = kMinGain) {
    trials_.push_back({std::move(preprocess), min_gain,
                       Predictions(dataset_.samples.size())});
  }

  void KeepBestTrials(size_t count) {
    std::ranges::stable_sort(trials_, std::greater(), &Trial::excess);
    trials_.resize(std::min(trials_.size(), count));
  }

  absl::Status ScreenNormalizations(size_t image_count) {
    for (const format::Preprocess& other :
         OtherNormalizations(comparison_.reference.GetPreprocess()))
      AddTrial(other);
    KILN_ASSIGN_OR_RETURN(const double reference, MeasureTrials(image_count));
    std::erase_if(trials_, [&](const Trial& trial) {
      return reference + trial.gain <= kMinScreeningRatio * reference;
    });
    KeepBestTrials(kScreeningSurvivorCount);
    return absl::OkStatus();
  }

  // These cost too little to show on a few images.
  void AddSubtleTrials() {
    const format::Preprocess& own = comparison_.reference.GetPreprocess();
    if (own.color() != format::Preprocess::GRAY) {
      if (!trials_.empty() && trials_[0].gain > 0)
        AddTrial(WithSwappedColor(trials_[0].preprocess));
      AddTrial(WithSwappedColor(own));
    }
    for (const format::Preprocess& other :
         ListOtherResizeModes(own, subset_.kind == Dataset::Labels::kClasses))
      AddTrial(other, kMinResizeGain);
  }

  // Runs each trial on those of the first `image_count` images that it lacks.
  absl::Status ExtendTrials(size_t image_count) {
    while (true) {
      const size_t first =
          std::ranges::min_element(trials_, {}, &Trial::image_count)
              ->image_count;
      if (first == image_count) return absl::OkStatus();
      std::vector<Trial*> batch;
      std::vector<EvaluationCandidate> candidates;
      for (Trial& trial : trials_) {
        if (trial.image_count != first) continue;
        batch.push_back(&trial);
        candidates.emplace_back(comparison_.reference).preprocess =
            trial.preprocess;
      }
      const auto indices =
          std::span(order_).subspan(first, image_count - first);
      options_.image_indices = indices;
      KILN_ASSIGN_OR_RETURN(const DatasetPredictions run,
                            RunCandidates(candidates, dataset_, options_));
      for (size_t k = 0; k < batch.size(); ++k) {
        for (const int i : indices)
          batch[k]->predictions.CopyImage(i, run.predictions[k], i);
        batch[k]->image_count = image_count;
      }
    }
  }

  // Returns the reference's score on the same images.
  absl::StatusOr<double> MeasureTrials(size_t image_count) {
    image_count = std::min(image_count, order_.size());
    KILN_RETURN_IF_ERROR(ExtendTrials(image_count));
    subset_.image_indices.assign_range(std::span(order_).first(image_count));
    const std::unique_ptr<Scorer> reference =
        subset_.CreateScorer(comparison_.GetReferencePredictions());
    for (Trial& trial : trials_) {
      const Drop gain = MeasureDrop(
          *subset_.CreateScorer(trial.predictions), *reference,
          {.resample_count = kTrialResampleCount, .threads = subset_.threads});
      trial.gain = gain.drop;
      trial.standard_error = (gain.bootstrap_high - gain.low) / 3.92;
      trial.excess = gain.drop - trial.min_gain * std::max(gain.candidate, 0.0);
    }
    return reference->Scores()[0].value;
  }

  const Dataset& dataset_;
  EvaluatorOptions options_;
  const CandidateComparison& comparison_;
  EvaluationSet subset_;
  std::vector<int> order_;
  std::vector<Trial> trials_;
};

}  // namespace

absl::Status SearchReferencePreprocessing(const Dataset& dataset,
                                          EvaluatorOptions options,
                                          CandidateComparison& comparison) {
  // Resampling fewer images cannot confirm a gain.
  if (comparison.set.image_indices.size() <= kScreeningImageCount)
    return absl::OkStatus();
  options.stage_name = "Trying preprocessing";
  KILN_ASSIGN_OR_RETURN(
      std::vector<Trial> better,
      PreprocessingSearch(dataset, options, comparison).Run());
  if (better.empty()) return absl::OkStatus();
  comparison.reference.preprocess = std::move(better[0].preprocess);
  comparison.reference_scorer =
      comparison.set.CreateScorer(better[0].predictions);
  comparison.reference_index = comparison.predictions.size() - 1;
  comparison.predictions.insert(comparison.predictions.end() - 1,
                                std::move(better[0].predictions));
  return absl::OkStatus();
}

}  // namespace kiln
