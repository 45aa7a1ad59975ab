#include "vision/core/pipeline.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/crc/crc32c.h"
#include "base/status.h"
#include "runtime/format/sparse_boxes.h"
#include "vision/core/loops.h"

namespace kiln {
namespace {

class StageTimer {
 public:
  // Returns the microseconds since construction or the previous call.
  int64_t Restart() {
    const auto previous = std::exchange(start_, ReadClock());
    return (start_ - previous).count();
  }

 private:
  static std::chrono::microseconds ReadClock() {
    return std::chrono::duration_cast<std::chrono::microseconds>(
        std::chrono::steady_clock::now().time_since_epoch());
  }

  std::chrono::microseconds start_ = ReadClock();
};

static_assert(sizeof(Detection) == 24 && sizeof(ClassScore) == 8,
              "The digest reads their bytes, so they must have no padding.");

template <typename Values>
absl::crc32c_t ExtendDigest(absl::crc32c_t digest, const Values& values) {
  return absl::ExtendCrc32c(digest,
                            {reinterpret_cast<const char*>(values.data()),
                             values.size() * sizeof(*values.data())});
}

uint32_t AddResultsToDigest(absl::crc32c_t digest, const Results& results) {
  for (const Mask& mask : results.masks)
    digest = ExtendDigest(digest, mask.pixels);
  for (const auto& keypoints : results.keypoints)
    digest = ExtendDigest(digest, keypoints);
  digest = ExtendDigest(digest, results.detections);
  return static_cast<uint32_t>(ExtendDigest(digest, results.classes));
}

}  // namespace

absl::StatusOr<Pipeline> Pipeline::Create(std::shared_ptr<const Model> model,
                                          const PipelineOptions& options) {
  format::Metadata metadata = model->metadata();
  if (options.preprocess) *metadata.mutable_preprocess() = *options.preprocess;
  KILN_ASSIGN_OR_RETURN(auto session, Session::Create(model, options.session));
  KILN_ASSIGN_OR_RETURN(
      Pipeline pipeline,
      Create(std::move(session), std::move(metadata), options.decode));
  if (pipeline.metadata_.has_decoder()) {
    KILN_RETURN_IF_ERROR(
        About(pipeline.metadata_.name(),
              CheckDecoder(pipeline.metadata_, model->outputs())));
  }
  pipeline.model_ = std::move(model);
  return pipeline;
}

absl::StatusOr<Pipeline> Pipeline::Create(std::unique_ptr<Backend> backend,
                                          format::Metadata metadata,
                                          const DecodeOptions& decode) {
  KILN_REQUIRE(metadata.has_preprocess(), metadata.name(),
               ": the model has no preprocessing, so it takes only tensors");
  KILN_ASSIGN_OR_RETURN(
      Preprocessor preprocessor,
      About(metadata.name(), Preprocessor::Create(metadata.preprocess(),
                                                  backend->GetImageInput())));
  return Pipeline(std::move(preprocessor), std::move(backend),
                  std::move(metadata), decode);
}

Pipeline::Pipeline(Preprocessor preprocessor, std::unique_ptr<Backend> backend,
                   format::Metadata metadata, const DecodeOptions& decode)
    : preprocessor_(std::move(preprocessor)),
      backend_(std::move(backend)),
      metadata_(std::move(metadata)),
      decode_(decode) {}

absl::StatusOr<Results> Pipeline::Run(const ImageView& frame,
                                      const FrameOptions& options) {
  StageTimer timer;
  KILN_ASSIGN_OR_RETURN(Placement placement,
                        preprocessor_.Run(frame, backend_->pool()));
  if (options.full_size)
    placement = ScaleToFullSize(placement, *options.full_size);
  times_.preprocess_us = timer.Restart();
  return InferAndDecode(preprocessor_.tensor().view(), placement, options);
}

absl::StatusOr<Results> Pipeline::Run(const ImageView& frame,
                                      std::span<const TensorView>* outputs) {
  return Run(frame, FrameOptions{.outputs = outputs});
}

absl::StatusOr<Results> Pipeline::RunPreprocessed(
    const TensorView& input, const Placement& placement,
    std::span<const TensorView>* outputs) {
  times_.preprocess_us = 0;
  return InferAndDecode(input, placement, {.outputs = outputs});
}

absl::StatusOr<Results> Pipeline::InferAndDecode(const TensorView& input,
                                                 const Placement& placement,
                                                 const FrameOptions& options) {
  const DecodeOptions decode = options.decode.value_or(decode_);
  score_threshold_ = decode.score_threshold.value_or(
      metadata_.decoder().suppression().score_threshold());
  StageTimer timer;
  KILN_RETURN_IF_ERROR(
      options.outputs == nullptr && has_sparse_boxes()
          ? backend_->RunForScoresAbove({&input, 1}, score_threshold_)
          : backend_->Run({&input, 1}));
  times_.inference_us = timer.Restart();
  const std::span<const TensorView> outputs = backend_->outputs();
  KILN_RETURN_IF_ERROR(CheckOutputs(outputs));
  if (options.outputs != nullptr) *options.outputs = outputs;
  Results results = Decode(metadata_, outputs, placement, decode);
  times_.decode_us = timer.Restart();
  return results;
}

// A plug-in's shapes may change from one frame to the next.
absl::Status Pipeline::CheckOutputs(std::span<const TensorView> outputs) {
  const auto matches = [](const TensorView& output, const TensorInfo& info) {
    return output.type == info.type &&
           std::ranges::equal(output.shape, info.shape);
  };
  if (!metadata_.has_decoder() ||
      (!outputs.empty() &&
       std::ranges::equal(outputs, checked_outputs_, matches)))
    return absl::OkStatus();
  std::vector<TensorInfo> infos;
  for (const TensorView& output : outputs) {
    infos.push_back({absl::StrCat(infos.size()),
                     output.type,
                     {output.shape.begin(), output.shape.end()}});
  }
  KILN_RETURN_IF_ERROR(CheckDecoder(metadata_, infos));
  checked_outputs_ = std::move(infos);
  return absl::OkStatus();
}

bool Pipeline::has_sparse_boxes() const {
  const format::Decoder& decoder = metadata_.decoder();
  return decoder.has_yolo() && ExtraNumbers(decoder) == 0 &&
         backend_->has_sparse_boxes();
}

uint32_t Pipeline::ComputeDigest(const Results& results) const {
  return AddResultsToDigest(absl::crc32c_t{Digest(backend_->outputs())},
                            results);
}

uint32_t Pipeline::ComputeSparseDigest(const Results& results) const {
  const TensorView& output = backend_->outputs()[0];
  const std::span<const float> values = output.values<float>();
  const int64_t anchor_count = output.shape[2];
  const auto scores = values.subspan(kBoxRowCount * anchor_count);
  std::vector<int> score_indices;
  loops::FindAbove(scores.data(), scores.size(), score_threshold_,
                   score_indices);
  absl::crc32c_t digest = ExtendDigest(absl::crc32c_t{0}, scores);
  for (const int index : score_indices) {
    for (int row = 0; row < kBoxRowCount; ++row) {
      digest = ExtendDigest(
          digest, values.subspan(row * anchor_count + index % anchor_count, 1));
    }
  }
  return AddResultsToDigest(digest, results);
}

}  // namespace kiln
