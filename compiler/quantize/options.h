#ifndef KILN_COMPILER_QUANTIZE_OPTIONS_H_
#define KILN_COMPILER_QUANTIZE_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/progress.h"
#include "runtime/format/tensor.h"

namespace kiln {

enum class Precision : uint8_t { kW4A8, kInt8, kInt16, kFloat };

// Samples are loaded when needed, several times over, so that memory does not
// grow with their number.
struct Calibration {
  int64_t count = 0;
  // One tensor for each model input. Called from several threads at once. Its
  // errors must name the sample's file.
  std::function<absl::StatusOr<std::vector<Tensor>>(int64_t sample)> load;
};

// Says that the first input is (pixel - mean) / std for 8-bit pixels, so that
// it can be held without loss. One entry for each channel, or none if unknown.
struct PixelGrid {
  std::vector<float> mean;
  std::vector<float> std;
};

enum class RangeMethod : uint8_t { kLeastSquares, kPercentile, kKl, kMinMax };

// A precision for the convolutions whose names match a shell pattern.
struct Override {
  std::string pattern;
  Precision precision = Precision::kInt8;
};

struct CompileOptions {
  Precision precision = Precision::kInt8;
  // Later ones win.
  std::vector<Override> overrides;
  // A name or a file, for FindTarget. Empty means this host's.
  std::string target;
  RangeMethod ranges = RangeMethod::kLeastSquares;
  // What accuracy is worth against speed. Above 1, more layers get more bits.
  double caution = 1;
  PixelGrid pixels;
  // Zero means one for each available CPU. The result does not depend on it.
  int threads = 0;
  Progress progress;
};

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_OPTIONS_H_
