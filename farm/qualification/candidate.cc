#include "farm/qualification/candidate.h"

#include <algorithm>
#include <memory>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/sha256.h"
#include "base/stage.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "farm/analysis/accuracy_gates.h"
#include "farm/analysis/policy.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"
#include "farm/runners/library.h"
#include "npu/target.h"
#include "npu/toolchain/toolchain.h"
#include "runtime/format/file.h"
#include "verify/evaluation/assessment.h"
#include "verify/evaluation/class_map.h"
#include "verify/evaluation/evaluation.h"
#include "verify/evaluation/model_pair.h"
#include "vision/core/decode.h"
#include "vision/io/image_file.h"
#include "vision/presets/contract.h"
#include "vision/presets/contract_text.h"

namespace kiln::farm {
namespace {

constexpr size_t kMaxExampleCount = 10;

// Ignores a trailing slash.
std::string GetDatasetName(const std::filesystem::path& path) {
  return (path / "").parent_path().filename().string();
}

void AppendOutline(const Outline& outline, std::string& text) {
  const auto append_values = [&](const std::vector<double>& values) {
    text += " |";
    for (const double value : values)
      absl::StrAppendFormat(&text, " %a", value);
  };
  for (const std::vector<double>& polygon : outline.polygons)
    append_values(polygon);
  append_values(outline.keypoints);
  absl::StrAppend(&text, " | ", absl::StrJoin(outline.mask.edges, " "));
}

std::string HashSample(const Sample& sample, const ImageIdentity& image,
                       bool with_outlines) {
  std::string text = absl::StrCat(image.sha256, " ", sample.label);
  for (const LabelledBox& box : sample.boxes) {
    absl::StrAppendFormat(&text, " %a %a %a %a %a %d %d", box.x, box.y,
                          box.width, box.height, box.area, box.label,
                          box.crowd);
    if (with_outlines && box.outline != nullptr)
      AppendOutline(*box.outline, text);
  }
  return Sha256(text);
}

// Covers what the headline score depends on, and no file name. Stored baselines
// are compared by it.
std::string HashDataset(const AccuracyTask& task,
                        std::span<const ImageIdentity> images) {
  std::string text;
  for (size_t i = 0; i < images.size(); ++i) {
    text += HashSample(task.dataset.samples[i], images[i],
                       task.headline_geometry != Geometry::kBoxes);
  }
  return Sha256(text + absl::StrJoin(task.dataset.class_names, "\n"));
}

// Decodes every image, so that a broken one is found before compiling.
absl::StatusOr<std::vector<ImageIdentity>> IdentifyImages(
    const Dataset& dataset, const CompileOptions& options) {
  std::vector<ImageIdentity> images(dataset.samples.size());
  const auto identify = [&](int64_t i, int) -> absl::Status {
    std::string sha256;
    KILN_ASSIGN_OR_RETURN(const Image image,
                          ReadSample(dataset.samples[i], sha256));
    images[i] = IdentifyImage(image, std::move(sha256));
    return absl::OkStatus();
  };
  ThreadPool pool(options.threads);
  KILN_RETURN_IF_ERROR(RunStage(pool, "Checking pictures", std::ssize(images),
                                options.progress, identify));
  return images;
}

// The images of --calib and --tune-data, unless nothing is calibrated on them.
absl::StatusOr<CalibrationImages> ReadCalibrationImages(
    const QualificationRequest& request) {
  const CompileRequest& compile = request.compile;
  CalibrationImages images;
  if (compile.calibration.empty() || compile.raw_calibration ||
      (request.artifact.empty() &&
       compile.options.precision == Precision::kFloat))
    return images;
  KILN_ASSIGN_OR_RETURN(auto paths,
                        ListFiles(compile.calibration, IsImageName));
  if (compile.calibration_count > 0)
    paths = Spread(paths, compile.calibration_count);
  if (!compile.tuning_set.empty()) {
    KILN_ASSIGN_OR_RETURN(const Dataset tuning,
                          LoadDataset(compile.tuning_set));
    for (const Sample& sample : tuning.samples) paths.push_back(sample.path);
  }
  KILN_RETURN_IF_ERROR(images.AddFiles(paths, compile.options.threads));
  return images;
}

absl::Status CheckImageCount(const QualificationRequest& request,
                             const ImageSelection& selection,
                             bool is_classifier, double budget) {
  const int64_t required = GetMinImageCount(is_classifier, budget);
  const std::string requirement = absl::StrFormat(
      "a PASS within %g%% needs at least %d", 100 * budget, required);
  KILN_REQUIRE(std::ssize(selection.scored) >= required, request.data.string(),
               ": has ", selection.scored.size(),
               " images that count, without ", selection.duplicates.size(),
               " duplicates and ", selection.calibration.size(),
               " calibration images, and ", requirement, "; add images");
  KILN_REQUIRE(request.runner == kKilnRunner ||
                   request.soak.GetEvaluationImageCount() >= required,
               "--runner ", Printable(request.runner), " is scored on ",
               request.soak.GetEvaluationImageCount(), " images, and ",
               requirement, "; raise --eval-pictures");
  return absl::OkStatus();
}

// An embedding is scored against the float model, on the host only.
absl::Status CheckEmbedding(const QualificationRequest& request,
                            const Model& model) {
  const std::string path = request.compile.model.path.string();
  KILN_REQUIRE(request.runner == kKilnRunner, path,
               ": gives an embedding, which only Kiln's runner can qualify; "
               "judge another runner's with kiln verify --device-outputs");
  return RequireDecoder(model.metadata());
}

// Scoring one picture finds labels or a contract that do not suit the model.
absl::Status CheckOneImage(std::shared_ptr<const Model> model,
                           Dataset dataset) {
  dataset.samples.resize(1);
  return EvaluateCandidate({std::move(model)}, {}, dataset, {.threads = 1})
      .status();
}

absl::Status CheckBuiltFrom(const QualificationRequest& request,
                            const Model& model) {
  const std::filesystem::path& path = request.compile.model.path;
  KILN_ASSIGN_OR_RETURN(const SourceModel source,
                        ImportAsFor(request.compile.model, model));
  const format::Provenance& provenance = model.metadata().provenance();
  KILN_REQUIRE(provenance.source_sha256() == source.sha256,
               request.artifact.string(), ": was built from another ",
               Printable(provenance.source_name()), ", not from ",
               path.string(), "; give its own source, or compile it again");
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Model>> OpenArtifact(
    const QualificationRequest& request, std::string& bytes) {
  KILN_ASSIGN_OR_RETURN(bytes, ReadFile(request.artifact));
  // A board gets only the model that is qualified.
  if (const std::string& name = request.compile.model.name; !name.empty()) {
    KILN_ASSIGN_OR_RETURN(
        const format::File one,
        About(request.artifact.string(), ParseFile(bytes, name)));
    KILN_ASSIGN_OR_RETURN(bytes, SerializeFile(one));
  }
  KILN_ASSIGN_OR_RETURN(
      auto model, About(request.artifact.string(), Model::FromBytes(bytes)));
  KILN_RETURN_IF_ERROR(CheckBuiltFrom(request, *model));
  request.Notify(absl::StrCat("Qualifying ", request.artifact.string(),
                              " as it is; flags for compiling do not apply."));
  return model;
}

absl::StatusOr<std::string> CompileArtifact(
    const QualificationRequest& request) {
  CompileRequest compile = request.compile;
  compile.evaluation_set = request.data;
  KILN_ASSIGN_OR_RETURN(CompiledModel compiled, CompileModel(compile));
  for (const Finding& finding : compiled.findings) {
    request.Notify("Calibration set: " + finding.message);
  }
  return std::move(compiled.bytes);
}

void DescribeArtifact(const format::Metadata& metadata, Artifact& artifact) {
  artifact.set_name(metadata.name());
  artifact.set_source_name(metadata.provenance().source_name());
  artifact.set_source_sha256(metadata.provenance().source_sha256());
  *artifact.mutable_options() = metadata.provenance().options();
}

void DescribeExclusion(std::string kind, std::string reason,
                       std::span<const int> indices, const Dataset& dataset,
                       Accuracy& accuracy) {
  if (indices.empty()) return;
  ExcludedImages& excluded = *accuracy.add_excluded();
  excluded.set_kind(std::move(kind));
  excluded.set_reason(std::move(reason));
  excluded.set_count(static_cast<int>(indices.size()));
  for (const auto& path : GetSamplePaths(
           dataset, indices.first(std::min(indices.size(), kMaxExampleCount))))
    excluded.add_examples(Printable(path.filename().string()));
}

// What the host knows whichever runner is scored.
void DescribeSetup(const AccuracyAssessment& assessment, const Dataset& dataset,
                   Accuracy& accuracy) {
  const CandidateComparison& comparison = assessment.comparison;
  const ImageSelection& selection = comparison.selection;
  accuracy.set_images_left_out(static_cast<int>(selection.calibration.size()));
  DescribeExclusion("calibration",
                    "calibration or tuning images, or near copies of them",
                    selection.calibration, dataset, accuracy);
  DescribeExclusion("duplicate", "duplicates of other images of the set",
                    selection.duplicates, dataset, accuracy);
  const auto& mismatches = assessment.measurement.preprocessing_mismatches;
  accuracy.mutable_preprocessing_mismatches()->Assign(mismatches.begin(),
                                                      mismatches.end());
  if (mismatches.empty()) return;
  accuracy.set_reference_preprocessing(
      FormatPreprocess(comparison.reference.GetPreprocess()));
}

void DescribeDataset(const Dataset& dataset, const format::Metadata& model,
                     std::span<const int> labels,
                     DatasetDescription& description) {
  description.set_split(Printable(
      dataset.split.empty() ? GetDatasetName(dataset.path) : dataset.split));
  description.set_image_count(static_cast<int>(dataset.samples.size()));
  if (dataset.labels == Dataset::Labels::kNone) return;
  const std::vector<std::string>& names = dataset.class_names;
  bool by_name = !names.empty() && !model.class_names().empty();
  for (int i = 0; i < std::ssize(labels); ++i) {
    DatasetDescription::ClassPair& pair = *description.add_class_pairs();
    pair.set_model_class(Printable(ClassName(model, i)));
    if (!names.empty() && labels[i] >= std::ssize(names)) continue;
    pair.set_dataset_class(Printable(LabelName(labels[i], dataset, nullptr)));
    by_name &= pair.model_class() == pair.dataset_class();
  }
  description.set_class_pairing(by_name ? "name" : "index");
}

// Keeps what a board is scored on and against.
void KeepScoredImages(const AccuracyTask& task,
                      const AccuracyAssessment& assessment,
                      ReleaseCandidate& candidate) {
  const CandidateComparison& comparison = assessment.comparison;
  const std::vector<int>& scored = comparison.selection.scored;
  // A board returns no embeddings. Its largest elements must be the host's.
  const Predictions& reference = task.is_embedding
                                     ? comparison.GetCandidatePredictions()
                                     : comparison.GetReferencePredictions();
  const Predictions& truth =
      task.is_embedding ? reference : comparison.set.truth;
  candidate.scoring = assessment.scoring;
  candidate.labels = assessment.labels;
  candidate.dataset = task.dataset;
  candidate.dataset.samples.clear();
  candidate.truth = candidate.reference_predictions =
      Predictions(scored.size());
  for (size_t i = 0; i < scored.size(); ++i) {
    candidate.dataset.samples.push_back(task.dataset.samples[scored[i]]);
    candidate.truth.CopyImage(i, truth, scored[i]);
    candidate.reference_predictions.CopyImage(i, reference, scored[i]);
  }
}

absl::StatusOr<ModelBytes> OpenCompanion(const std::filesystem::path& path) {
  KILN_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  KILN_ASSIGN_OR_RETURN(const auto model,
                        About(path.string(), Model::FromBytes(bytes)));
  KILN_RETURN_IF_ERROR(
      About(path.string(), RequirePreprocess(model->metadata())));
  return ModelBytes{std::move(bytes), model->metadata()};
}

// It takes the source's contract and decoder. Only a board can score it.
absl::Status AddOpaqueArtifact(const QualificationRequest& request,
                               const Model& source,
                               ReleaseCandidate& candidate) {
  KILN_ASSIGN_OR_RETURN(candidate.model.bytes, ReadFile(request.artifact));
  KILN_REQUIRE(!candidate.model.bytes.empty(), request.artifact.string(),
               ": is empty");
  Artifact& artifact = *candidate.run.mutable_artifact();
  DescribeArtifact(source.metadata(), artifact);
  artifact.set_name(Printable(request.artifact.filename().string()));
  artifact.clear_options();
  return absl::OkStatus();
}

// The rest of the accuracy comes from a board.
void DescribeMetric(const QualificationRequest& request, const Model& model,
                    Accuracy& accuracy) {
  accuracy.set_metric(model.metadata().decoder().has_classifier() ? "top1"
                                                                  : "map50_95");
  if (request.geometry != Geometry::kBoxes)
    accuracy.set_iou_type(kGeometryNames[std::to_underlying(request.geometry)]);
}

// What the host runs to choose the images and the reference. It cannot run a
// delegated subgraph, so the float source replaces a model that has one.
EvaluationCandidate ChooseHostCandidate(std::shared_ptr<const Model> model,
                                        const Reference& reference) {
  if (!HasDelegate(model->graph())) return {std::move(model)};
  return {.model = reference.nominal.model,
          .preprocess = model->metadata().preprocess()};
}

// `model` is the float source, or else a .kiln file built from it.
absl::StatusOr<Reference> OpenFloatReference(
    const QualificationRequest& request,
    const std::shared_ptr<const Model>& model) {
  KILN_ASSIGN_OR_RETURN(
      ModelPair pair,
      PairWithSource(model,
                     request.artifact.empty() ? model->metadata().name()
                                              : request.artifact.string(),
                     request.compile.model));
  return std::move(pair.reference);
}

struct CheckedImages {
  // By sample.
  std::vector<ImageIdentity> samples;
  CalibrationImages calibration;
};

// Refuses whatever would make a PASS impossible.
absl::StatusOr<CheckedImages> CheckAccuracyTask(
    const QualificationRequest& request, const AccuracyTask& task,
    const std::shared_ptr<const Model>& model,
    const format::Provenance& provenance) {
  KILN_RETURN_IF_ERROR(task.is_embedding ? CheckEmbedding(request, *model)
                                         : CheckOneImage(model, task.dataset));
  KILN_ASSIGN_OR_RETURN(std::vector<ImageIdentity> images,
                        IdentifyImages(task.dataset, request.compile.options));
  KILN_ASSIGN_OR_RETURN(const Policy policy,
                        ChoosePolicy(request.policy, request.duration.value_or(
                                                         absl::Duration())));
  const AccuracyLimits limits = GetAccuracyLimits(policy);
  KILN_RETURN_IF_ERROR(CheckMinScoresMeasurable(limits, task, {model}, images));
  KILN_ASSIGN_OR_RETURN(CalibrationImages calibration,
                        ReadCalibrationImages(request));
  calibration.AddRecorded(provenance);
  KILN_RETURN_IF_ERROR(CheckImageCount(
      request, SelectImages(task.dataset, images, calibration),
      task.dataset.labels == Dataset::Labels::kClasses, limits.budget));
  return CheckedImages{std::move(images), std::move(calibration)};
}

std::string HashScoredImages(std::span<const ImageIdentity> images,
                             std::span<const int> indices) {
  std::string hashes;
  for (const int i : indices) hashes += images[i].sha256;
  return Sha256(hashes);
}

// Checks --toolchain before the slow steps, and returns its target's name.
// `runners` are those of the artifact's subgraphs.
absl::StatusOr<std::string> CheckToolchain(
    const QualificationRequest& request, const std::set<std::string>& runners) {
  std::string name = request.compile.options.target;
  if (!request.artifact.empty()) {
    KILN_RETURN_IF_ERROR(ReadFile(request.artifact).status());
    KILN_REQUIRE(
        !runners.empty(), request.artifact.string(),
        ": --toolchain simulates only a .kiln file that was compiled with it");
    KILN_REQUIRE(request.SimulatesNpu(),
                 "a lab's boards run --artifact as it is; drop --toolchain, or "
                 "drop --farm to simulate");
    name = *runners.begin();
  }
  KILN_ASSIGN_OR_RETURN(const Target target, npu::FindNpuTarget(name));
  KILN_RETURN_IF_ERROR(npu::Toolchain::Start(request.compile.model.toolchain,
                                             npu::DescribeToolchain(target),
                                             request.compile.options.progress)
                           .status());
  return name;
}

}  // namespace

absl::StatusOr<QualificationRequest> ResolveRunner(
    QualificationRequest request) {
  const std::filesystem::path& toolchain = request.compile.model.toolchain;
  // PrepareCandidate reports an artifact that cannot be read.
  std::set<std::string> runners = ListSubgraphRunners(
      ReadFile(request.artifact).value_or(""), request.compile.model.name);
  if (!toolchain.empty()) {
    KILN_ASSIGN_OR_RETURN(const std::string target,
                          CheckToolchain(request, runners));
    runners.insert(target);
  }
  if (runners.empty()) return request;
  const std::string& runner = *runners.begin();
  KILN_REQUIRE(
      runners.size() == 1, request.artifact.string(), ": needs the runners ",
      Printable(absl::StrJoin(runners, " and ")), ", but a soak has one");
  KILN_REQUIRE(request.runner == kKilnRunner || request.runner == runner,
               "the model needs the runner ", Printable(runner),
               "; drop --runner ", request.runner);
  request.runner = runner;
  request.is_delegated = true;
  return request;
}

absl::StatusOr<ReleaseCandidate> PrepareCandidate(
    const QualificationRequest& request) {
  const ModelRequest& source = request.compile.model;
  KILN_REQUIRE(Ending(source.path) != ".kiln", source.path.string(),
               ": give the source as the model, and this file to --artifact");
  ReleaseCandidate candidate;
  for (const std::filesystem::path& path : request.soak.companions) {
    KILN_ASSIGN_OR_RETURN(candidate.companions.emplace_back(),
                          OpenCompanion(path));
  }
  const bool needs_plugin = request.runner != kKilnRunner;
  const bool opaque = needs_plugin && !request.is_delegated;
  const bool is_compiled = !request.artifact.empty() && !opaque;
  KILN_ASSIGN_OR_RETURN(
      auto model, is_compiled ? OpenArtifact(request, candidate.model.bytes)
                              : OpenModel(source));
  KILN_ASSIGN_OR_RETURN(Reference reference,
                        OpenFloatReference(request, model));
  KILN_ASSIGN_OR_RETURN(
      const AccuracyTask task,
      LoadAccuracyTask(request.data, request.geometry, reference));
  KILN_ASSIGN_OR_RETURN(
      CheckedImages checked,
      CheckAccuracyTask(request, task,
                        ChooseHostCandidate(model, reference).model,
                        model->metadata().provenance()));
  auto& [images, calibration] = checked;

  if (request.artifact.empty()) {
    reference = {};
    KILN_ASSIGN_OR_RETURN(candidate.model.bytes, CompileArtifact(request));
    KILN_ASSIGN_OR_RETURN(model, Model::FromBytes(candidate.model.bytes));
    KILN_ASSIGN_OR_RETURN(reference, OpenFloatReference(request, model));
    // The file records them, which is all that `kiln verify` knows.
    calibration = {};
  }
  if (opaque)
    KILN_RETURN_IF_ERROR(AddOpaqueArtifact(request, *model, candidate));
  // No labels rank the choices, so flags must not override the source's own.
  if (task.is_embedding)
    reference.nominal.preprocess = reference.preprocess_choices.front();
  const CompileOptions& options = request.compile.options;
  KILN_ASSIGN_OR_RETURN(
      const AccuracyAssessment assessment,
      AssessAccuracy(
          opaque ? reference.nominal : ChooseHostCandidate(model, reference),
          reference, task, {options.threads, options.progress},
          std::move(calibration)));
  const std::vector<int>& scored = assessment.comparison.selection.scored;
  Run& run = candidate.run;
  Accuracy& accuracy = *run.mutable_accuracy();
  if (!opaque) DescribeArtifact(model->metadata(), *run.mutable_artifact());
  if (needs_plugin) {
    DescribeMetric(request, *model, accuracy);
    candidate.reference = assessment.comparison.reference;
  } else {
    StoreMeasurement(assessment.measurement, accuracy);
    accuracy.set_scored_images_sha256(HashScoredImages(images, scored));
  }
  run.mutable_artifact()->set_runner(request.runner);
  run.mutable_artifact()->set_delegated(request.is_delegated);
  accuracy.set_data_name(Printable(GetDatasetName(request.data)));
  accuracy.set_data_sha256(HashDataset(task, images));
  DescribeSetup(assessment, task.dataset, accuracy);
  DescribeDataset(task.dataset, model->metadata(), assessment.labels,
                  *run.mutable_dataset());
  candidate.model.contract = model->metadata();
  KeepScoredImages(task, assessment, candidate);
  return candidate;
}

}  // namespace kiln::farm
