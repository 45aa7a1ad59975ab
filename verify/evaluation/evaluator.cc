#include "verify/evaluation/evaluator.h"

#include <map>
#include <utility>

#include "base/file.h"
#include "base/stage.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "runtime/session.h"
#include "verify/datasets/coco.h"
#include "verify/evaluation/class_map.h"
#include "verify/evaluation/saved_outputs.h"
#include "vision/core/pipeline.h"
#include "vision/io/image_file.h"
#include "vision/presets/contract.h"

namespace kiln {
namespace {

// A candidate that has a model, with what is shared between threads.
struct CandidateState {
  const EvaluationCandidate* candidate;
  Predictions* predictions;
  ResultConverter converter;
  // By image, then by output.
  std::vector<std::vector<OutputError>> output_errors;
};

absl::StatusOr<ResultConverter> CreateConverter(
    const EvaluationCandidate& candidate, const Dataset& dataset,
    bool decode_outlines) {
  const format::Metadata& metadata = candidate.model->metadata();
  KILN_RETURN_IF_ERROR(RequirePreprocess(metadata));
  KILN_RETURN_IF_ERROR(
      About(metadata.name(), CheckContract(candidate.GetPreprocess())));
  if (metadata.has_decoder()) {
    KILN_RETURN_IF_ERROR(About(
        metadata.name(), CheckDecoder(metadata, candidate.model->outputs())));
  }
  const format::Decoder& decoder = metadata.decoder();
  const bool needs_masks = dataset.geometry == Geometry::kMasks;
  KILN_REQUIRE(
      dataset.geometry == Geometry::kBoxes ||
          (needs_masks ? decoder.mask_prototypes() : decoder.keypoints()) > 0,
      metadata.name(), ": gives no ", needs_masks ? "masks" : "keypoints",
      "; drop --iou-type");
  const Dataset unlabelled;
  KILN_ASSIGN_OR_RETURN(
      std::vector<int> labels,
      MapClasses(metadata, dataset.labels == candidate.GetLabelKind()
                               ? dataset
                               : unlabelled));
  return ResultConverter{std::move(labels), decode_outlines
                                                ? GetModelGeometry(metadata)
                                                : dataset.geometry};
}

// Lets candidates that differ only in preprocessing share one session, which
// holds the model's whole arena.
class SharedSessionBackend : public Backend {
 public:
  explicit SharedSessionBackend(std::shared_ptr<Session> session)
      : session_(std::move(session)) {}

  std::string GetDescription() const override {
    return session_->GetDescription();
  }
  absl::Status Run(std::span<const TensorView> inputs) override {
    return session_->Run(inputs);
  }
  std::span<const TensorView> outputs() const override {
    return session_->outputs();
  }
  absl::Status RunForScoresAbove(std::span<const TensorView> inputs,
                                 float threshold) override {
    return session_->RunForScoresAbove(inputs, threshold);
  }
  bool has_sparse_boxes() const override {
    return session_->has_sparse_boxes();
  }

 private:
  std::shared_ptr<Session> session_;
};

// Ignores its inputs, and returns whatever `tensors` holds when it runs.
class ReplayBackend : public Backend {
 public:
  explicit ReplayBackend(const std::vector<Tensor>& tensors)
      : tensors_(tensors) {}

  std::string GetDescription() const override { return "saved outputs"; }
  absl::Status Run(std::span<const TensorView> /*inputs*/) override {
    views_ = Views(tensors_);
    return absl::OkStatus();
  }
  std::span<const TensorView> outputs() const override { return views_; }

 private:
  const std::vector<Tensor>& tensors_;
  std::vector<TensorView> views_;
};

// One thread's pipelines, one for each candidate, created on first use.
class EvaluationWorker {
 public:
  absl::Status EvaluateImage(std::span<CandidateState> states,
                             const Sample& sample, int64_t image_index,
                             const Image& image,
                             const EvaluatorOptions& options) {
    const bool needs_outputs =
        options.measure_output_errors || options.keep_embeddings;
    std::vector<Tensor> first_outputs;
    for (size_t index = 0; index < states.size(); ++index) {
      CandidateState& state = states[index];
      if (index == pipelines_.size()) {
        KILN_ASSIGN_OR_RETURN(Pipeline pipeline, CreatePipeline(state));
        pipelines_.push_back(std::move(pipeline));
      }
      std::span<const TensorView> outputs;
      KILN_ASSIGN_OR_RETURN(
          const Results results,
          RunPipeline(pipelines_[index], *state.candidate, sample, image,
                      needs_outputs ? &outputs : nullptr));
      state.converter.Convert(results, image_index, *state.predictions,
                              image.width, image.height);
      if (options.keep_embeddings) {
        state.predictions->embeddings[image_index].assign_range(
            outputs[0].values<float>());
      }
      for (size_t k = 0; k < first_outputs.size(); ++k) {
        state.output_errors[image_index].emplace_back().Add(
            outputs[k], first_outputs[k].view());
      }
      if (options.measure_output_errors && index == 0 && states.size() > 1)
        first_outputs = {outputs.begin(), outputs.end()};
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Pipeline> CreatePipeline(const CandidateState& state) {
    const EvaluationCandidate& candidate = *state.candidate;
    format::Metadata metadata = candidate.model->metadata();
    *metadata.mutable_preprocess() = candidate.GetPreprocess();
    DecodeOptions decode = kScoringDecode;
    decode.only_boxes = state.converter.geometry == Geometry::kBoxes;
    if (candidate.saved_outputs != nullptr) {
      return Pipeline::Create(std::make_unique<ReplayBackend>(saved_tensors_),
                              std::move(metadata), decode);
    }
    std::shared_ptr<Session>& session = sessions_[candidate.model.get()];
    if (session == nullptr) {
      KILN_ASSIGN_OR_RETURN(session, Session::Create(candidate.model));
    }
    return Pipeline::Create(std::make_unique<SharedSessionBackend>(session),
                            std::move(metadata), decode);
  }

  absl::StatusOr<Results> RunPipeline(Pipeline& pipeline,
                                      const EvaluationCandidate& candidate,
                                      const Sample& sample, const Image& image,
                                      std::span<const TensorView>* outputs) {
    const format::Preprocess& preprocess = candidate.GetPreprocess();
    if (candidate.saved_outputs != nullptr) {
      KILN_ASSIGN_OR_RETURN(saved_tensors_,
                            candidate.saved_outputs->Read(
                                sample.path, candidate.model->outputs()));
      return pipeline.RunPreprocessed(
          {}, Place(preprocess, image.width, image.height), outputs);
    }
    const std::string name = sample.path.string();
    if (!candidate.scaled_decode)
      return About(name, pipeline.Run(image.view(), outputs));
    KILN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(sample.path));
    KILN_ASSIGN_OR_RETURN(const ScaledImage scaled,
                          About(name, DecodeScaledImage(bytes, preprocess)));
    return About(
        name, pipeline.Run(scaled.image.view(),
                           {.outputs = outputs,
                            .full_size = FullSize{scaled.width, scaled.height,
                                                  scaled.shrink}}));
  }

  // ReplayBackend refers to it, so a worker must not move after its first
  // image.
  std::vector<Tensor> saved_tensors_;
  std::map<const Model*, std::shared_ptr<Session>> sessions_;
  std::vector<Pipeline> pipelines_;
};

// Overlap is undefined for masks of different sizes or different skeletons.
absl::Status CheckOutlines(const DatasetPredictions& result,
                           int64_t image_index) {
  const Outline* first = nullptr;
  const auto check = [&](const Predictions& predictions) -> absl::Status {
    for (const LabelledBox& box : predictions.boxes[image_index]) {
      if (first == nullptr) first = box.outline.get();
      const auto& [polygons, mask, keypoints] = *box.outline;
      KILN_REQUIRE(
          mask.width == first->mask.width && mask.height == first->mask.height,
          "has masks of both ", first->mask.width, "x", first->mask.height,
          " and ", mask.width, "x", mask.height);
      KILN_REQUIRE(keypoints.size() == first->keypoints.size(),
                   "has objects of both ", first->keypoints.size() / 3, " and ",
                   keypoints.size() / 3, " keypoints");
    }
    return absl::OkStatus();
  };
  KILN_RETURN_IF_ERROR(check(result.truth));
  for (const Predictions& predictions : result.predictions)
    KILN_RETURN_IF_ERROR(check(predictions));
  return absl::OkStatus();
}

}  // namespace

Dataset::Labels EvaluationCandidate::GetLabelKind() const {
  using enum Dataset::Labels;
  if (model == nullptr) return kBoxes;
  if (!model->metadata().has_decoder()) return kNone;
  return model->metadata().decoder().has_classifier() ? kClasses : kBoxes;
}

absl::StatusOr<DatasetPredictions> RunCandidates(
    std::span<const EvaluationCandidate> candidates, const Dataset& dataset,
    const EvaluatorOptions& options) {
  const size_t image_count = dataset.samples.size();
  DatasetPredictions result = {
      Predictions(image_count),
      std::vector(candidates.size(), Predictions(image_count)),
      std::vector<ImageIdentity>(image_count)};
  std::vector<CandidateState> states;
  for (size_t k = 0; k < candidates.size(); ++k) {
    if (candidates[k].model == nullptr) {
      KILN_ASSIGN_OR_RETURN(result.predictions[k].boxes,
                            ReadCocoResults(candidates[k].detections, dataset));
      continue;
    }
    CandidateState& state =
        states.emplace_back(&candidates[k], &result.predictions[k]);
    KILN_ASSIGN_OR_RETURN(
        state.converter,
        CreateConverter(candidates[k], dataset, options.decode_outlines));
    state.output_errors.resize(image_count);
  }

  const std::span<const int> subset = options.image_indices;
  ThreadPool pool(options.threads);
  std::vector<EvaluationWorker> workers(pool.threads());
  const auto evaluate = [&](int64_t task, int thread) -> absl::Status {
    const int64_t i = subset.empty() ? task : subset[task];
    const Sample& sample = dataset.samples[i];
    Image image = {sample.width, sample.height};
    if (!states.empty() || dataset.relative_boxes ||
        (dataset.geometry == Geometry::kMasks && sample.width == 0)) {
      std::string sha256;
      KILN_ASSIGN_OR_RETURN(image, ReadSample(sample, sha256));
      result.images[i] = IdentifyImage(image, std::move(sha256));
    }
    result.truth.boxes[i] =
        PixelBoxes(dataset, sample, image.width, image.height);
    result.truth.classes[i] = {{sample.label, 1}};
    KILN_RETURN_IF_ERROR(
        workers[thread].EvaluateImage(states, sample, i, image, options));
    if (dataset.geometry == Geometry::kBoxes) return absl::OkStatus();
    return About(sample.path.string(), CheckOutlines(result, i));
  };
  KILN_RETURN_IF_ERROR(RunStage(
      pool, options.stage_name,
      subset.empty() ? std::ssize(dataset.samples) : std::ssize(subset),
      options.progress, evaluate));

  // Summed in image order, so that the totals do not depend on the threads.
  for (const CandidateState& state : states) {
    std::vector<OutputError>& totals = state.predictions->output_errors;
    for (const std::vector<OutputError>& errors : state.output_errors) {
      totals.resize(errors.size());
      for (size_t k = 0; k < errors.size(); ++k) totals[k].Add(errors[k]);
    }
  }
  return result;
}

absl::StatusOr<Image> ReadSample(const Sample& sample, std::string& sha256) {
  KILN_ASSIGN_OR_RETURN(Image image, ReadImage(sample.path, &sha256));
  KILN_REQUIRE(sample.width == 0 || (sample.width == image.width &&
                                     sample.height == image.height),
               sample.path.string(), ": is ", image.width, "x", image.height,
               " once turned as its EXIF orientation says, but the labels say ",
               sample.width, "x", sample.height);
  return image;
}

ImageIdentity IdentifyImage(const Image& image, std::string sha256) {
  return {std::move(sha256), MakeThumbnail(image), image.width, image.height};
}

Geometry GetModelGeometry(const format::Metadata& metadata) {
  if (metadata.decoder().mask_prototypes() > 0) return Geometry::kMasks;
  return metadata.decoder().keypoints() > 0 ? Geometry::kKeypoints
                                            : Geometry::kBoxes;
}

absl::Status CheckLabels(const EvaluationCandidate& candidate,
                         const Dataset& dataset) {
  if (candidate.model != nullptr)
    KILN_RETURN_IF_ERROR(RequireDecoder(candidate.model->metadata()));
  const Dataset::Labels kind = candidate.GetLabelKind();
  KILN_REQUIRE(dataset.labels == kind, dataset.path.string(),
               kind == Dataset::Labels::kBoxes
                   ? ": has no boxes to score detections on; give a COCO JSON "
                     "file or a YOLO dataset"
                   : ": has no classes to score a classifier on; give class "
                     "folders or a label list");
  return absl::OkStatus();
}

}  // namespace kiln
