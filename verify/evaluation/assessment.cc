#include "verify/evaluation/assessment.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "base/stage.h"
#include "base/status.h"
#include "verify/evaluation/class_map.h"
#include "verify/evaluation/preprocessing_search.h"
#include "verify/evaluation/suspects.h"
#include "verify/models/open_model.h"

namespace kiln {
namespace {

constexpr size_t kEmbeddingProbeImageCount = 8;
constexpr double kMaxNormVariation = 0.005;
// A classifier has no deployed threshold. Over this, its top-1 outweighs all
// other classes.
constexpr double kClassifierScoreThreshold = 0.5;

void RemoveLabels(Dataset& dataset) {
  dataset.labels = Dataset::Labels::kNone;
  dataset.class_names.clear();
  for (Sample& sample : dataset.samples) {
    sample.label = -1;
    sample.boxes.clear();
  }
}

// Any vector output gets a classifier's decoder, so only its values can tell.
absl::StatusOr<bool> IsEmbeddingModel(const EvaluationCandidate& reference,
                                      const Dataset& dataset) {
  const format::Metadata& metadata = reference.model->metadata();
  if (!metadata.has_decoder()) return true;
  if (!metadata.decoder().classifier().logits() ||
      !metadata.class_names().empty())
    return false;
  Dataset probe = {.samples =
                       Spread(dataset.samples, kEmbeddingProbeImageCount)};
  RemoveLabels(probe);
  KILN_ASSIGN_OR_RETURN(const DatasetPredictions run,
                        RunCandidates({&reference, 1}, probe,
                                      {.threads = 1, .keep_embeddings = true}));
  std::set<std::vector<float>> distinct;
  std::vector<double> norms;
  for (const std::vector<float>& values : run.predictions[0].embeddings) {
    const double norm = std::sqrt(
        std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
    if (!std::isfinite(norm)) return false;
    norms.push_back(norm);
    distinct.insert(values);
  }
  // Too few vectors could have equal norms by chance.
  const double expected =
      distinct.size() == kEmbeddingProbeImageCount ? norms[0] : 1;
  return std::ranges::all_of(norms, [&](double norm) {
    return std::abs(norm - expected) <= kMaxNormVariation * expected;
  });
}

// Labels without names are numbered as the source's classes are. Pairing those
// by name exposes a model whose names are in another order.
void AdoptSourceClassNames(const Reference& reference, Dataset& dataset) {
  const std::vector<std::string>& stated = reference.source_class_names;
  const auto& own = reference.nominal.model->metadata().class_names();
  if (dataset.class_names.empty() && !std::ranges::equal(stated, own) &&
      std::ranges::is_permutation(stated, own))
    dataset.class_names = stated;
}

std::vector<std::string> ListClassNames(const format::Metadata& metadata,
                                        const Dataset& dataset,
                                        std::span<const int> labels) {
  std::vector<std::string> names(dataset.class_names.size());
  for (int label = 0; label < std::ssize(names); ++label)
    names[label] = LabelName(label, dataset, nullptr);
  for (int i = 0; i < std::ssize(labels); ++i) {
    if (labels[i] < std::ssize(dataset.class_names)) continue;
    names.resize(std::max<size_t>(names.size(), labels[i] + 1));
    names[labels[i]] = i < metadata.class_names_size() ? metadata.class_names(i)
                                                       : absl::StrCat(i);
  }
  for (std::string& name : names) name = EscapeNonUtf8(name);
  return names;
}

// The names of the sizes or of the classes that the labels use.
std::set<std::string> ListLabelledSubsets(const AccuracyTask& task,
                                          std::span<const std::string> names,
                                          std::span<const ImageIdentity> images,
                                          bool sizes) {
  const Dataset& dataset = task.dataset;
  Predictions truth(dataset.samples.size());
  for (size_t i = 0; i < dataset.samples.size(); ++i) {
    const Sample& sample = dataset.samples[i];
    truth.classes[i] = {{sample.label, 1}};
    truth.boxes[i] =
        sizes ? PixelBoxes(dataset, sample, images[i].width, images[i].height)
              : sample.boxes;
  }
  const EvaluationSet set = {dataset.labels, task.headline_geometry,
                             std::move(truth), 1};
  std::set<std::string> subsets;
  for (const Part& part :
       set.CreateScorer(Predictions(dataset.samples.size()))->Parts()) {
    if (sizes == part.size.empty()) continue;
    subsets.insert(sizes ? part.size : names[part.label]);
  }
  return subsets;
}

}  // namespace

absl::StatusOr<AccuracyTask> LoadAccuracyTask(const std::filesystem::path& path,
                                              Geometry headline_geometry,
                                              const Reference& reference) {
  const EvaluationCandidate& source = reference.nominal;
  AccuracyTask task = {.headline_geometry = headline_geometry};
  KILN_ASSIGN_OR_RETURN(task.dataset, LoadDataset(path, headline_geometry));
  if (const Geometry geometry = GetModelGeometry(source.model->metadata());
      geometry != Geometry::kBoxes && headline_geometry == Geometry::kBoxes) {
    // The labels have just loaded, so an error means that they lack outlines.
    if (absl::StatusOr<Dataset> outlined = LoadDataset(path, geometry);
        outlined.ok())
      task.dataset = *std::move(outlined);
  }
  KILN_ASSIGN_OR_RETURN(task.is_embedding,
                        IsEmbeddingModel(source, task.dataset));
  if (task.is_embedding) {
    RemoveLabels(task.dataset);
    return task;
  }
  // Any directory of directories loads as classes, but boxes are deliberate.
  if (task.dataset.labels == Dataset::Labels::kBoxes)
    KILN_RETURN_IF_ERROR(CheckLabels(source, task.dataset));
  AdoptSourceClassNames(reference, task.dataset);
  return task;
}

absl::Status CheckMinScoresMeasurable(const AccuracyLimits& limits,
                                      const AccuracyTask& task,
                                      const EvaluationCandidate& model,
                                      std::span<const ImageIdentity> images) {
  if (!limits.HasMinScore()) return absl::OkStatus();
  const Dataset& dataset = task.dataset;
  const std::string path = dataset.path.string();
  KILN_REQUIRE(!task.is_embedding && dataset.labels == model.GetLabelKind(),
               path,
               ": has no labels for this model, so no minimum score can "
               "be checked");
  const format::Metadata& metadata = model.model->metadata();
  KILN_ASSIGN_OR_RETURN(const std::vector<int> labels,
                        MapClasses(metadata, dataset));
  const std::vector<std::string> names =
      ListClassNames(metadata, dataset, labels);
  const auto classes = ListLabelledSubsets(task, names, {}, /*sizes=*/false);
  for (const auto& [name, score] : limits.min_score_by_class) {
    KILN_REQUIRE(classes.contains(name), path, ": has no labels of class '",
                 name,
                 "', for which a minimum score is set; correct the name "
                 "or add images of that class");
  }
  if (limits.min_score_by_size.empty()) return absl::OkStatus();
  KILN_REQUIRE(dataset.labels == Dataset::Labels::kBoxes, path,
               ": has no boxes, so no minimum score by object size can be "
               "checked");
  if (images.empty()) return absl::OkStatus();
  const auto sizes = ListLabelledSubsets(task, names, images, /*sizes=*/true);
  for (const auto& [name, score] : limits.min_score_by_size) {
    KILN_REQUIRE(sizes.contains(name), path, ": has no ", name,
                 " objects, for which a minimum score is set; remove it or add "
                 "such objects");
  }
  return absl::OkStatus();
}

absl::StatusOr<AccuracyAssessment> AssessAccuracy(
    const EvaluationCandidate& candidate, const Reference& reference,
    const AccuracyTask& task, EvaluatorOptions options,
    CalibrationImages calibration) {
  const Dataset& dataset = task.dataset;
  options.decode_outlines = true;
  options.keep_embeddings = task.is_embedding;
  options.match_geometry = task.headline_geometry;
  KILN_ASSIGN_OR_RETURN(CandidateComparison compared,
                        CompareWithReference(candidate, reference, dataset,
                                             options, std::move(calibration)));
  AccuracyAssessment result = {std::move(compared)};
  CandidateComparison& comparison = result.comparison;
  if (comparison.labelled) {
    KILN_RETURN_IF_ERROR(
        SearchReferencePreprocessing(dataset, options, comparison));
  }

  const format::Metadata& metadata = candidate.model->metadata();
  const Dataset unlabelled;
  const Dataset& labelled = comparison.labelled ? dataset : unlabelled;
  KILN_ASSIGN_OR_RETURN(result.labels, MapClasses(metadata, labelled));
  ScoringSettings& scoring = result.scoring;
  scoring.set_score_threshold(
      metadata.decoder().has_suppression()
          ? metadata.decoder().suppression().score_threshold()
          : kClassifierScoreThreshold);
  scoring.set_headline_geometry(std::to_underlying(task.headline_geometry));
  scoring.set_model_geometry(std::to_underlying(GetModelGeometry(metadata)));
  scoring.set_pseudo_labels(!comparison.labelled);
  for (std::string& name : ListClassNames(metadata, labelled, result.labels))
    scoring.add_class_names(std::move(name));

  const Predictions& expected = comparison.GetReferencePredictions();
  const Predictions& actual = comparison.GetCandidatePredictions();
  result.measurement =
      task.is_embedding
          ? MeasureEmbeddingAccuracy(comparison.set, expected, actual)
          : MeasureAccuracy(comparison.set, scoring, expected, actual);
  for (const Mistake& mistake : FindMistakes(
           candidate.GetPreprocess(), comparison.reference.GetPreprocess()))
    result.measurement.preprocessing_mismatches.push_back(mistake.text);
  return result;
}

}  // namespace kiln
