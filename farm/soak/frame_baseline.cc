#include "farm/soak/frame_baseline.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "farm/protocol/text.h"
#include "farm/runners/stored_results.h"
#include "runtime/format/digest.h"

namespace kiln::farm {

FrameBaseline::FrameBaseline(const SoakSpec& spec, Blobs& blobs,
                             format::Metadata contract)
    : spec_(spec), blobs_(blobs), contract_(std::move(contract)) {}

absl::Status FrameBaseline::Record(FrameRunner run_frame, SelfTest& result) {
  stored_.Clear();
  stored_.set_soak_id(spec_.id());
  stored_.set_model_sha256(spec_.model_sha256());
  frames_.clear();
  std::vector<DecodedFrame> source_frames;
  size_t result_count = 0;
  for (int i = 0; i < spec_.frames_size(); ++i) {
    const GoldenFrame& golden = spec_.frames(i);
    KILN_ASSIGN_OR_RETURN(const auto outputs, run_frame(i));
    KILN_ASSIGN_OR_RETURN(const Outputs source,
                          ReadOutputs(golden.outputs_sha256()));
    const auto error = static_cast<float>(OutputsError(outputs, source));
    result.set_worst_error(std::max(result.worst_error(), error));
    KILN_REQUIRE(!checks_raw_outputs() || error <= spec_.tolerance(),
                 "its outputs for ", golden.name(),
                 " differ from the source model's by ", NumberText(error),
                 ", and --tolerance is ", NumberText(spec_.tolerance()));
    KILN_ASSIGN_OR_RETURN(source_frames.emplace_back(),
                          DecodeStoredFrame(contract_, source));
    frames_.push_back(DecodeFrame(contract_, outputs));
    const Results& results = frames_.back().results;
    result_count += results.detections.size() + results.classes.size();

    StoredBaseline::Frame& frame = *stored_.add_frames();
    frame.set_digest(Digest(outputs));
    if (checks_raw_outputs()) frame.set_source_error(error);
    KILN_ASSIGN_OR_RETURN(
        *frame.mutable_outputs_sha256(),
        blobs_.Put(StoreOutputs(outputs).SerializeAsString()));
  }
  if (contract_.has_decoder())
    result.set_result_count(static_cast<int32_t>(result_count));
  KILN_RETURN_IF_ERROR(
      CheckAgreementWithSource(contract_, source_frames, frames_));
  return blobs_.PutBaseline(stored_.SerializeAsString());
}

bool FrameBaseline::Restore() {
  const absl::StatusOr<std::string> bytes = blobs_.ReadBaseline();
  if (!bytes.ok() || !stored_.ParseFromString(*bytes) ||
      stored_.soak_id() != spec_.id() ||
      stored_.model_sha256() != spec_.model_sha256() ||
      stored_.frames_size() != spec_.frames_size()) {
    return false;
  }
  frames_.clear();
  for (const StoredBaseline::Frame& frame : stored_.frames()) {
    const absl::StatusOr<Outputs> outputs = ReadOutputs(frame.outputs_sha256());
    if (!outputs.ok()) return false;
    absl::StatusOr<DecodedFrame> decoded =
        DecodeStoredFrame(contract_, *outputs);
    if (!decoded.ok()) return false;
    frames_.push_back(*std::move(decoded));
  }
  return true;
}

absl::StatusOr<ResultDeviation> FrameBaseline::Compare(
    int golden, std::span<const TensorView> outputs, uint32_t digest) const {
  const StoredBaseline::Frame& stored = stored_.frames(golden);
  if (digest == stored.digest()) return ResultDeviation{stored.source_error()};
  ResultDeviation deviation = MeasureDeviation(contract_, frames_[golden],
                                               DecodeFrame(contract_, outputs));
  if (!checks_raw_outputs()) return deviation;
  // Read each time, so that raw outputs take no memory.
  KILN_ASSIGN_OR_RETURN(const Outputs source,
                        ReadOutputs(spec_.frames(golden).outputs_sha256()));
  const double error = OutputsError(outputs, source);
  if (error <= deviation.error) return deviation;
  return ResultDeviation{
      error, "a raw output's relative RMS error against the source model is " +
                 NumberText(error)};
}

void FrameBaseline::BeginEvaluation() {
  const absl::StatusOr<std::string> bytes =
      blobs_.Read(stored_.evaluation_sha256());
  if (bytes.ok() && evaluation_.ParseFromString(*bytes)) return;
  evaluation_.Clear();
  stored_.clear_evaluation_sha256();
}

absl::StatusOr<ResultDeviation> FrameBaseline::CompareImage(
    int image_index, std::span<const TensorView> outputs) {
  const uint32_t digest = Digest(outputs);
  if (image_index >= evaluation_.images_size()) {
    DecodedFrame frame = DecodeFrame(contract_, outputs);
    StoredEvaluation::Image& image = *evaluation_.add_images();
    image.set_digest(digest);
    *image.mutable_results() = StoreAnswer(frame.results);
    *image.mutable_candidates() =
        StoreAnswer({.detections = std::move(frame.candidates)});
    image.set_candidate_threshold(frame.candidate_threshold);
    image.set_has_nan(frame.has_nan);
    return ResultDeviation();
  }
  const StoredEvaluation::Image& image = evaluation_.images(image_index);
  if (digest == image.digest()) return ResultDeviation();
  const format::Decoder& decoder = contract_.decoder();
  DecodedFrame expected = {.candidate_threshold = image.candidate_threshold(),
                           .has_nan = image.has_nan()};
  KILN_ASSIGN_OR_RETURN(
      expected.results,
      ReadAnswer(
          image.results(),
          {decoder.has_classifier(), decoder.classes(), decoder.keypoints(),
           contract_.preprocess().width(), contract_.preprocess().height()}));
  KILN_ASSIGN_OR_RETURN(
      Results candidates,
      ReadAnswer(image.candidates(), {.class_count = decoder.classes()}));
  expected.candidates = std::move(candidates.detections);
  return MeasureDeviation(contract_, expected, DecodeFrame(contract_, outputs));
}

absl::Status FrameBaseline::FinishEvaluation() {
  const StoredEvaluation evaluation = std::exchange(evaluation_, {});
  if (!stored_.evaluation_sha256().empty()) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(*stored_.mutable_evaluation_sha256(),
                        blobs_.Put(evaluation.SerializeAsString()));
  return blobs_.PutBaseline(stored_.SerializeAsString());
}

absl::StatusOr<std::vector<Shape>> FrameBaseline::ReadOutputShapes() const {
  KILN_ASSIGN_OR_RETURN(const Outputs source,
                        ReadOutputs(spec_.frames(0).outputs_sha256()));
  std::vector<Shape> shapes;
  for (const Outputs::Tensor& tensor : source.tensors())
    shapes.emplace_back(tensor.shape().begin(), tensor.shape().end());
  return shapes;
}

absl::StatusOr<Outputs> FrameBaseline::ReadOutputs(
    const std::string& sha256) const {
  KILN_ASSIGN_OR_RETURN(const std::string bytes, blobs_.Read(sha256));
  Outputs outputs;
  KILN_REQUIRE(outputs.ParseFromString(bytes),
               "a golden frame's outputs are damaged");
  return outputs;
}

}  // namespace kiln::farm
