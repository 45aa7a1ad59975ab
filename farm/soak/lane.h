#ifndef KILN_FARM_SOAK_LANE_H_
#define KILN_FARM_SOAK_LANE_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/protocol/evaluation.pb.h"
#include "farm/protocol/histogram.h"
#include "farm/soak/blobs.h"
#include "farm/soak/clock.h"
#include "farm/soak/frame_baseline.h"
#include "runtime/thermal_governor.h"
#include "vision/core/pipeline.h"

namespace kiln::farm {

// What a child's lanes share.
struct Track {
  explicit Track(const RunnerTask& given)
      : task(given),
        spec(given.spec()),
        blobs(given.blob_folder()),
        clock(given) {}

  absl::StatusOr<Image> ReadPicture(const GoldenFrame& frame) const;

  const RunnerTask& task;
  const SoakSpec& spec;
  Blobs blobs;
  SoakClock clock;
  // As SoakSpec.frames.
  std::vector<Image> golden;
};

// One model, running the golden frames in turn at the soak's pace. Errors are
// InvalidArgument if they are the model's, and otherwise the board's.
//
// A golden digest covers a dense run, but a detector ships with sparse boxes.
// So once a frame's dense run has matched, the lane keeps the digest of the
// part that a sparse run defines, and compares the frame's sparse runs with
// that.
//
// A runner that is not bit-exact is compared with its FrameBaseline instead.
class Lane {
 public:
  // With no `companion`, for the model under test.
  Lane(Track& track, const Companion* companion);

  // Unloads the model first, if it is loaded.
  absl::Status Load();
  // Runs the runner's own test, and checks golden frames.
  absl::Status Test(SelfTest& result);
  // If the runner is not bit-exact, restores the baseline that Test stored, or
  // records one if that is lost. RunFrame and Evaluate need it.
  absl::Status PrepareBaseline();
  // If frames run sparsely, runs `frame_count` golden frames densely and
  // untimed, round-robin, which also checks the boxes that sparse runs skip.
  // RunFrame reports each failure as a mismatch.
  absl::Status VerifyDenseOutputs(int frame_count);
  bool has_unreported_mismatch() const { return !untimed_failures_.empty(); }
  // Waits until the next frame is due, runs it and checks it.
  absl::Status RunFrame();
  // If the runner is not bit-exact, each image is compared with the first
  // evaluation's. RunFrame reports the first difference as a mismatch.
  absl::StatusOr<Answers> Evaluate(const PictureList& list);
  // Makes the next frame due now, after time that was not the model's.
  void Restart() { next_due_us_.reset(); }

  int64_t finished_us() const { return finished_us_; }
  int64_t mismatches() const { return mismatches_; }

  // Any thread may call these. The first rises while the lane is not stuck.
  int64_t pulse() const { return pulse_; }
  // The frames since the last call. With `only_times`, forgets their times and
  // keeps their checks for the next.
  Window TakeWindow(bool only_times = false);

 private:
  // What a golden frame last gave.
  struct Check {
    uint32_t digest = 0;
    bool right = false;
    double error = 0;
    bool changed = false;
    // For a mismatch against the baseline.
    std::string detail;
  };

  struct UntimedFailure {
    int golden = 0;
    std::string detail;
  };

  int64_t AwaitTurn();
  // Whether a frame is compared by digest, not under a tolerance.
  bool is_exact() const { return companion_ || track_.spec.tolerance() == 0; }
  // Runs sparsely if the frame has an entry in `sparse_digests_`.
  absl::Status RunGolden(int golden);
  // These check the last RunGolden.
  bool MatchDigest(int golden);
  absl::StatusOr<Check> CheckOutputs(int golden);
  absl::StatusOr<Check> CompareWithBaseline(int golden) const;
  absl::Status CheckEvaluationImage(int image_index, const GoldenFrame& image);
  absl::Status RecordBaseline(SelfTest& result);
  void Count(const FrameSample& frame, const StageTimes& times, int64_t wait_us,
             const Check& check);

  Track& track_;
  const Companion* const companion_;
  std::optional<Pipeline> pipeline_;
  // Of the last RunGolden. `outputs_` is set only by a dense run.
  Results results_;
  std::span<const TensorView> outputs_;
  // For each golden frame.
  std::vector<std::optional<Check>> checks_;
  std::vector<std::optional<uint32_t>> sparse_digests_;
  // Null for a bit-exact runner.
  std::unique_ptr<FrameBaseline> baseline_;
  // The source model's. Empty for a bit-exact runner.
  std::vector<Shape> output_shapes_;
  // From VerifyDenseOutputs and Evaluate, yet to be reported.
  std::deque<UntimedFailure> untimed_failures_;
  int next_dense_golden_ = 0;
  Thermometer thermometer_;
  ThermalGovernor governor_;
  std::optional<double> next_due_us_;
  int64_t finished_us_ = 0;
  int64_t rest_us_ = 0;
  int64_t frames_;
  int64_t mismatches_ = 0;
  std::atomic<int64_t> pulse_ = 0;

  std::mutex mutex_;
  Window window_;
  Histogram latencies_, wait_, preprocess_, inference_, decode_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_SOAK_LANE_H_
