#ifndef KILN_VERIFY_CALIBRATION_COMPILE_MODEL_H_
#define KILN_VERIFY_CALIBRATION_COMPILE_MODEL_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/quantize/options.h"
#include "npu/options.h"
#include "runtime/format/metadata.pb.h"
#include "verify/calibration/calibration_review.h"
#include "verify/models/open_model.h"

namespace kiln {

// In the order of Precision.
inline constexpr std::array<const char*, 4> kPrecisionNames = {
    "w4a8", "int8", "int16", "float"};

// In the order of RangeMethod.
inline constexpr std::array<const char*, 4> kRangeMethodNames = {
    "least-squares", "percentile", "kl", "min-max"};

struct CompileRequest {
  ModelRequest model;
  // A folder of images, or of .npy tensors.
  std::filesystem::path calibration;
  // Takes this many, evenly spread. Zero takes all.
  int64_t calibration_count = 0;
  // If set, the folder holds files with no header, of values before --mean and
  // --std.
  std::optional<DType> raw_calibration;
  // If given, the review compares the calibration set with this one.
  std::filesystem::path evaluation_set;
  // Both or neither: the share of the float score that may be lost on this set.
  std::optional<double> max_drop;
  std::filesystem::path tuning_set;
  // CompileModel fills in `pixels`.
  CompileOptions options;
  // Applies if `model` names a toolchain.
  npu::Options npu;
};

struct CompiledModel {
  // The .kiln file.
  std::string bytes;
  format::Metadata metadata;
  // What is amiss with the calibration set.
  std::vector<Finding> findings;
  // With max_drop: one sentence on the mix that was chosen.
  std::string tuning;
};

// The error is OutOfRange if nothing stays within max_drop.
absl::StatusOr<CompiledModel> CompileModel(const CompileRequest& request);

}  // namespace kiln

#endif  // KILN_VERIFY_CALIBRATION_COMPILE_MODEL_H_
