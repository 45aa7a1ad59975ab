#ifndef KILN_VERIFY_CALIBRATION_CALIBRATION_SET_H_
#define KILN_VERIFY_CALIBRATION_CALIBRATION_SET_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/quantize/options.h"
#include "runtime/format/metadata.pb.h"
#include "runtime/model.h"
#include "verify/evaluation/thumbnail.h"
#include "vision/core/image.h"

namespace kiln {

// Reads a .npy file that must have the input's type and shape, and be finite.
absl::StatusOr<Tensor> ReadInputTensor(const std::filesystem::path& path,
                                       const TensorInfo& input);

// Files with no header, each of one input's elements before it is normalized.
struct RawSamples {
  DType type;
  // Each list has one number, one for each channel, or none.
  PixelGrid normalization;
};

struct CalibrationSample {
  // An image, or a tensor for each input.
  std::vector<std::filesystem::path> files;
  std::string sha256;
  // Of an image.
  Thumbnail thumbnail = {};
  // The input made of an image that is too large to decode for every pass.
  std::shared_ptr<const Tensor> kept;
};

struct CalibrationSet {
  // Reads every sample once, so that a bad file stops the job at its start. A
  // model with several inputs has a folder for each, named after it, with the
  // same file names in all. A `count` of zero takes every sample.
  static absl::StatusOr<CalibrationSet> Open(
      const std::filesystem::path& folder, int64_t count,
      std::vector<TensorInfo> inputs, const format::Metadata& metadata,
      const CompileOptions& options, const std::optional<RawSamples>& raw = {});

  absl::StatusOr<std::vector<Tensor>> Load(int64_t sample) const;
  // The set must outlive it.
  Calibration AsCalibration() const {
    return {std::ssize(samples),
            [this](int64_t sample) { return Load(sample); }};
  }

  bool images = false;
  std::optional<RawSamples> raw;
  std::vector<CalibrationSample> samples;
  std::vector<TensorInfo> inputs;
  format::Preprocess contract;
};

}  // namespace kiln

#endif  // KILN_VERIFY_CALIBRATION_CALIBRATION_SET_H_
