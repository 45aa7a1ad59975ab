#ifndef KILN_FARM_SOAK_FRAME_BASELINE_H_
#define KILN_FARM_SOAK_FRAME_BASELINE_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "farm/runners/result_comparison.h"
#include "farm/soak/blobs.h"
#include "farm/soak/task.pb.h"

namespace kiln::farm {

// What the golden frames of a runner that is not bit-exact are compared with:
// its own outputs at the self-test, once they agree with the source model's.
// They are stored, so that a restarted process cannot become its own reference.
// Likewise, later evaluations are compared with the first, image by image.
class FrameBaseline {
 public:
  // Runs a golden frame. The outputs are valid until the next call.
  using FrameRunner =
      absl::FunctionRef<absl::StatusOr<std::span<const TensorView>>(int)>;

  // `spec` and `blobs` must outlive it.
  FrameBaseline(const SoakSpec& spec, Blobs& blobs, format::Metadata contract);

  // Runs every golden frame, checks the outputs against the source model's and
  // stores them. Sets the errors and the result count of `result`.
  absl::Status Record(FrameRunner run_frame, SelfTest& result);
  // Reads what Record stored for this soak. Returns false if that is missing or
  // damaged.
  bool Restore();

  // Needs a successful Record or Restore. `digest` is Digest(outputs). Outputs
  // with the baseline's digest are not decoded.
  absl::StatusOr<ResultDeviation> Compare(int golden,
                                          std::span<const TensorView> outputs,
                                          uint32_t digest) const;

  // An evaluation calls BeginEvaluation, CompareImage for each image in order,
  // and FinishEvaluation. The first evaluation is stored, and has no deviation.
  void BeginEvaluation();
  absl::StatusOr<ResultDeviation> CompareImage(
      int image_index, std::span<const TensorView> outputs);
  absl::Status FinishEvaluation();

  // Those of the source model's outputs.
  absl::StatusOr<std::vector<Shape>> ReadOutputShapes() const;

 private:
  absl::StatusOr<Outputs> ReadOutputs(const std::string& sha256) const;
  // Whether raw outputs are held to the source model's.
  bool checks_raw_outputs() const {
    return !spec_.results_only() || !contract_.has_decoder();
  }

  const SoakSpec& spec_;
  Blobs& blobs_;
  const format::Metadata contract_;
  StoredBaseline stored_;
  // As SoakSpec.frames.
  std::vector<DecodedFrame> frames_;
  // Empty between evaluations.
  StoredEvaluation evaluation_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_SOAK_FRAME_BASELINE_H_
