#include "verify/diagnose/preprocessing_mismatch.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/stage.h"
#include "base/status.h"
#include "verify/evaluation/suspects.h"

namespace kiln {
namespace {

using format::Preprocess;

constexpr std::string_view kTrialStageName = "Trying preprocessing";

// A suspect explains outputs if it leaves under this share of their error.
constexpr double kExplained = 0.6;
constexpr size_t kPicturesToExplain = 2;

Dataset SampleDataset(const Dataset& dataset, size_t image_count) {
  Dataset subset = dataset;
  subset.samples = Spread(dataset.samples, image_count);
  return subset;
}

// `first`, then `base` with each suspect.
std::vector<EvaluationCandidate> ListTrialCandidates(
    const EvaluationCandidate& first, EvaluationCandidate base,
    const std::vector<Preprocess>& suspects) {
  std::vector<EvaluationCandidate> candidates = {first};
  for (const Preprocess& suspect : suspects) {
    base.preprocess = suspect;
    candidates.push_back(base);
  }
  return candidates;
}

// The mean over the outputs. NaN if any is.
double GetMeanOutputError(const Predictions& predictions) {
  double sum = 0;
  for (const OutputError& error : predictions.output_errors)
    sum += error.relative_rms();
  return sum / predictions.output_errors.size();
}

}  // namespace

std::vector<Cause> DescribeMismatches(std::string_view location,
                                      const Preprocess& actual,
                                      const Preprocess& expected,
                                      std::string_view suffix) {
  std::vector<Cause> findings;
  for (const auto& [kind, text] : FindMistakes(actual, expected))
    findings.push_back({kind, absl::StrCat(location, ", ", text, suffix)});
  return findings;
}

absl::StatusOr<std::vector<Cause>> ExplainOutputs(
    const EvaluationCandidate& actual, const EvaluationCandidate& expected,
    const Dataset& dataset, EvaluatorOptions options) {
  options.stage_name = kTrialStageName;
  options.measure_output_errors = true;
  const Preprocess& right = expected.GetPreprocess();
  std::vector<Preprocess> suspects = OtherNormalizations(right);
  suspects.insert(suspects.begin(), right);
  for (size_t k = 0, count = suspects.size(); k < count; ++k)
    suspects.push_back(WithSwappedColor(suspects[k]));
  Dataset subset = SampleDataset(dataset, kPicturesToExplain);
  KILN_ASSIGN_OR_RETURN(
      const DatasetPredictions run,
      RunCandidates(ListTrialCandidates(actual, expected, suspects), subset,
                    options));
  const auto tried = std::span(run.predictions).subspan(1);
  const auto best = std::ranges::min_element(tried, {}, GetMeanOutputError);
  // Outputs that are noise lie nearest to whatever says least.
  if (!(GetMeanOutputError(*best) <
        kExplained * std::min(GetMeanOutputError(tried[0]), 1.0)))
    return std::vector<Cause>();
  return DescribeMismatches(
      actual.saved_outputs != nullptr ? "on the device" : "inside the model",
      suspects[best - tried.begin()], right,
      absl::StrFormat(": its outputs lie %.3g%% from the right ones, and "
                      "%.3g%% from those that this would give",
                      100 * GetMeanOutputError(tried[0]),
                      100 * GetMeanOutputError(*best)));
}

}  // namespace kiln
