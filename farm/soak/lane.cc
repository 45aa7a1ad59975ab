#include "farm/soak/lane.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "farm/protocol/text.h"
#include "farm/runners/runner_pipeline.h"
#include "farm/runners/stored_results.h"
#include "runtime/format/digest.h"

namespace kiln::farm {
namespace {

constexpr int kSlowestPerWindow = 3;

Latencies Take(Histogram& histogram) {
  Latencies stored = histogram.ToProto();
  histogram.Clear();
  return stored;
}

}  // namespace

absl::StatusOr<Image> Track::ReadPicture(const GoldenFrame& frame) const {
  KILN_ASSIGN_OR_RETURN(const std::string pixels, blobs.Read(frame.sha256()));
  if (frame.width() <= 0 || frame.height() <= 0 ||
      uint64_t{3} * frame.width() * frame.height() != pixels.size()) {
    return absl::DataLossError("a frame's size does not match its pixels");
  }
  return CopyImage({frame.width(), frame.height(), PixelFormat::kBgr,
                    reinterpret_cast<const uint8_t*>(pixels.data()),
                    int64_t{3} * frame.width()});
}

Lane::Lane(Track& track, const Companion* companion)
    : track_(track),
      companion_(companion),
      checks_(track.spec.frames_size()),
      sparse_digests_(track.spec.frames_size()),
      thermometer_(std::vector<std::filesystem::path>(
          track.task.thermometers().begin(), track.task.thermometers().end())),
      governor_(track.spec.governor_celsius()),
      frames_(companion ? 0 : track.task.progress().frames()) {}

absl::Status Lane::Load() {
  pipeline_.reset();
  const SoakSpec& spec = track_.spec;
  KILN_ASSIGN_OR_RETURN(
      const std::string model,
      track_.blobs.Read(companion_ ? companion_->model_sha256()
                                   : spec.model_sha256()));
  KILN_ASSIGN_OR_RETURN(
      const std::string bytes,
      track_.blobs.Read(companion_ ? companion_->contract_sha256()
                                   : spec.contract_sha256()));
  format::Metadata contract;
  KILN_REQUIRE(contract.ParseFromString(bytes), "its contract is damaged");
  if (!is_exact() && baseline_ == nullptr)
    baseline_ = std::make_unique<FrameBaseline>(spec, track_.blobs, contract);
  if (!is_exact() && output_shapes_.empty()) {
    KILN_ASSIGN_OR_RETURN(output_shapes_, baseline_->ReadOutputShapes());
  }
  const RunnerTask& task = track_.task;
  KILN_ASSIGN_OR_RETURN(
      pipeline_,
      OpenPipeline(model, std::move(contract),
                   {.library = companion_ ? "" : task.runner_library(),
                    .thread_count = spec.threads(),
                    .runner_directories = {task.runner_directories().begin(),
                                           task.runner_directories().end()},
                    .output_shapes = output_shapes_,
                    .toolchain = task.toolchain()}));
  ++pulse_;
  return absl::OkStatus();
}

absl::Status Lane::Test(SelfTest& result) {
  const auto describe_backend = [&] {
    if (!companion_)
      result.set_isa(Printable(pipeline_->backend().GetDescription()));
  };
  describe_backend();
  KILN_RETURN_IF_ERROR(pipeline_->SelfTest());
  if (!is_exact()) {
    KILN_RETURN_IF_ERROR(RecordBaseline(result));
    // A runtime may learn what does the work only by running.
    describe_backend();
    return absl::OkStatus();
  }
  // The first frame: densely, and then as it ships.
  const int run_count = pipeline_->has_sparse_boxes() ? 2 : 1;
  for (int run = 0; run < run_count; ++run) {
    ++pulse_;
    KILN_RETURN_IF_ERROR(RunGolden(0));
    KILN_REQUIRE(MatchDigest(0), "its outputs for ",
                 track_.spec.frames(0).name(), " are not the host's");
  }
  return absl::OkStatus();
}

absl::Status Lane::RecordBaseline(SelfTest& result) {
  return baseline_->Record(
      [this](int golden) -> absl::StatusOr<std::span<const TensorView>> {
        ++pulse_;
        KILN_RETURN_IF_ERROR(RunGolden(golden));
        return outputs_;
      },
      result);
}

absl::Status Lane::PrepareBaseline() {
  if (is_exact() || baseline_->Restore()) return absl::OkStatus();
  SelfTest unused;
  return RecordBaseline(unused);
}

absl::Status Lane::VerifyDenseOutputs(int frame_count) {
  if (!is_exact() || !pipeline_->has_sparse_boxes()) return absl::OkStatus();
  for (int i = 0; i < frame_count; ++i) {
    const int golden = next_dense_golden_;
    next_dense_golden_ = (golden + 1) % sparse_digests_.size();
    sparse_digests_[golden].reset();
    KILN_RETURN_IF_ERROR(RunGolden(golden));
    if (!MatchDigest(golden)) untimed_failures_.push_back({golden});
    ++pulse_;
  }
  return absl::OkStatus();
}

absl::Status Lane::RunGolden(int golden) {
  outputs_ = {};
  KILN_ASSIGN_OR_RETURN(
      results_, pipeline_->Run(track_.golden[golden].view(),
                               sparse_digests_[golden] ? nullptr : &outputs_));
  return absl::OkStatus();
}

bool Lane::MatchDigest(int golden) {
  std::optional<uint32_t>& sparse_digest = sparse_digests_[golden];
  if (sparse_digest)
    return pipeline_->ComputeSparseDigest(results_) == *sparse_digest;
  const uint32_t expected = companion_ ? companion_->digests(golden)
                                       : track_.spec.frames(golden).digest();
  if (pipeline_->ComputeDigest(results_) != expected) return false;
  if (pipeline_->has_sparse_boxes())
    sparse_digest = pipeline_->ComputeSparseDigest(results_);
  return true;
}

// Returns when the frame was due.
int64_t Lane::AwaitTurn() {
  SoakClock& clock = track_.clock;
  const int64_t now_us = clock.Now();
  double due_us = next_due_us_.value_or(now_us);
  // What the governor holds back is not the model's lateness.
  if (const int64_t rested_us = finished_us_ + rest_us_;
      rest_us_ > 0 && rested_us > due_us) {
    const std::lock_guard lock(mutex_);
    window_.set_paced_us(window_.paced_us() + rested_us -
                         std::max<int64_t>(due_us, finished_us_));
    due_us = rested_us;
  }
  for (int64_t left_us = due_us - now_us; left_us > 0;
       left_us = due_us - clock.Now()) {
    clock.Sleep(std::min<int64_t>(left_us, 100'000));
    ++pulse_;
  }
  if (track_.spec.fps() == 0) return clock.Now();
  next_due_us_ = due_us + 1e6 / track_.spec.fps();
  return due_us;
}

absl::Status Lane::RunFrame() {
  SoakClock& clock = track_.clock;
  FrameSample frame;
  frame.set_number(++frames_);
  const bool failed_untimed = has_unreported_mismatch();
  frame.set_golden(failed_untimed ? untimed_failures_.front().golden
                                  : (frames_ - 1) % checks_.size());
  frame.set_time_us(AwaitTurn());
  const int64_t begun_us = clock.Now();
  // A simulated board computes each picture only once.
  const bool real = !clock.simulated() || !checks_[frame.golden()];
  if (real) KILN_RETURN_IF_ERROR(RunGolden(frame.golden()));
  const StageTimes times =
      clock.simulated() ? clock.SimulateFrame() : pipeline_->times();
  finished_us_ = clock.Now();
  frame.set_latency_us(finished_us_ - frame.time_us());
  frame.set_inference_us(times.inference_us);

  if (real) KILN_RETURN_IF_ERROR(CheckOutputs(frame.golden()).status());
  Check check = *checks_[frame.golden()];
  if (failed_untimed) {
    check.right = false;
    check.detail = std::move(untimed_failures_.front().detail);
    untimed_failures_.pop_front();
  }
  Count(frame, times, begun_us - frame.time_us(), check);
  if (track_.spec.governor_celsius() > 0) {
    rest_us_ = absl::ToInt64Microseconds(governor_.Rest(
        absl::Microseconds(finished_us_ - begun_us), thermometer_.Celsius()));
  }
  ++pulse_;
  return absl::OkStatus();
}

absl::StatusOr<Lane::Check> Lane::CheckOutputs(int golden) {
  std::optional<Check>& last = checks_[golden];
  if (is_exact()) return last.emplace(Check{.right = MatchDigest(golden)});
  KILN_ASSIGN_OR_RETURN(Check check, CompareWithBaseline(golden));
  check.changed = last && last->digest != check.digest;
  return last.emplace(std::move(check));
}

absl::StatusOr<Lane::Check> Lane::CompareWithBaseline(int golden) const {
  const uint32_t digest = Digest(outputs_);
  if (const std::optional<Check>& last = checks_[golden];
      last && last->digest == digest) {
    return *last;
  }
  KILN_ASSIGN_OR_RETURN(ResultDeviation deviation,
                        baseline_->Compare(golden, outputs_, digest));
  Check check = {.digest = digest,
                 .right = deviation.error <= track_.spec.tolerance(),
                 .error = deviation.error};
  if (!check.right) check.detail = std::move(deviation.description);
  return check;
}

void Lane::Count(const FrameSample& frame, const StageTimes& times,
                 int64_t wait_us, const Check& check) {
  const std::lock_guard lock(mutex_);
  latencies_.Add(frame.latency_us());
  if (track_.spec.fps() > 0) wait_.Add(wait_us);
  preprocess_.Add(times.preprocess_us);
  inference_.Add(times.inference_us);
  decode_.Add(times.decode_us);
  KeepSlowest(frame, kSlowestPerWindow, *window_.mutable_slowest());
  if (window_.checked() == 0) window_.set_first_frame(frame.number());
  window_.set_checked(window_.checked() + 1);
  window_.set_changed(window_.changed() + check.changed);
  window_.set_worst_error(std::max<float>(window_.worst_error(), check.error));
  if (check.right) return;
  if (window_.mismatches() == 0) {
    *window_.mutable_first_mismatch() = frame;
    window_.mutable_first_mismatch()->set_detail(check.detail);
  }
  window_.set_mismatches(window_.mismatches() + 1);
  ++mismatches_;
}

Window Lane::TakeWindow(bool only_times) {
  const std::lock_guard lock(mutex_);
  Window window = only_times ? Window() : std::exchange(window_, {});
  window_.clear_slowest();
  window_.clear_paced_us();
  *window.mutable_latencies() = Take(latencies_);
  Stages& stages = *window.mutable_stages();
  if (wait_.count() > 0) *stages.mutable_wait() = Take(wait_);
  *stages.mutable_preprocess() = Take(preprocess_);
  *stages.mutable_inference() = Take(inference_);
  *stages.mutable_decode() = Take(decode_);
  return window;
}

absl::StatusOr<Answers> Lane::Evaluate(const PictureList& list) {
  Answers answers;
  if (!is_exact()) baseline_->BeginEvaluation();
  for (int i = 0; i < list.pictures_size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const Image image,
                          track_.ReadPicture(list.pictures(i)));
    KILN_ASSIGN_OR_RETURN(
        const Results results,
        pipeline_->Run(image.view(),
                       {.outputs = is_exact() ? nullptr : &outputs_,
                        .decode = kAnswerDecode}));
    if (track_.clock.simulated()) track_.clock.SimulateFrame();
    *answers.add_answers() = StoreAnswer(results);
    if (!is_exact())
      KILN_RETURN_IF_ERROR(CheckEvaluationImage(i, list.pictures(i)));
    ++pulse_;
  }
  if (!is_exact()) KILN_RETURN_IF_ERROR(baseline_->FinishEvaluation());
  return answers;
}

absl::Status Lane::CheckEvaluationImage(int image_index,
                                        const GoldenFrame& image) {
  const auto report_failure = [&](int golden, std::string_view reference,
                                  std::string_view detail) {
    if (has_unreported_mismatch()) return;
    untimed_failures_.push_back(
        {golden,
         absl::StrCat("in the evaluation before it, the results of image ",
                      image_index + 1, " differ from ", reference, ": ",
                      detail)});
  };
  KILN_ASSIGN_OR_RETURN(const ResultDeviation deviation,
                        baseline_->CompareImage(image_index, outputs_));
  if (deviation.error > track_.spec.tolerance())
    report_failure(0, "the first evaluation's", deviation.description);
  // This ties the timed frames to the outputs that are scored.
  for (int golden = 0; golden < track_.spec.frames_size(); ++golden) {
    const GoldenFrame& frame = track_.spec.frames(golden);
    if (frame.sha256() != image.sha256() || frame.width() != image.width())
      continue;
    KILN_ASSIGN_OR_RETURN(const Check check, CompareWithBaseline(golden));
    if (!check.right) report_failure(golden, "the self-test's", check.detail);
  }
  return absl::OkStatus();
}

}  // namespace kiln::farm
