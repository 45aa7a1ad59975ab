#ifndef KILN_COMPILER_QUANTIZE_ROUNDING_H_
#define KILN_COMPILER_QUANTIZE_ROUNDING_H_

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/quantize/fit.h"

namespace kiln {

// The integers that a layer's filters may be.
struct WeightGrid {
  int32_t min = -127;
  int32_t max = 127;
  // The LongestRun to keep to, or 0.
  int run = 0;
  // The most that a filter's magnitudes may add up to.
  int64_t total = 0;
  bool power_of_two = false;
  // If not zero, every filter has this scale.
  float shared_scale = 0;
};

struct RoundedWeights {
  // Outputs by inputs.
  std::vector<int16_t> levels;
  std::vector<float> scales;
};

// The finest scale that suits every filter of a layer.
float SharedScale(std::span<const Fit> fits, const WeightGrid& grid);

// For each output, about the squared error that Round would leave.
std::vector<double> ExpectedErrors(const Fit& fit, const WeightGrid& grid);

// Rounds one input's weights at a time and lets the later ones make up for the
// error, as far as the inputs' covariance allows (Babai's nearest plane, as in
// GPTQ). Several scales are tried for each output.
RoundedWeights Round(const Fit& fit, const WeightGrid& grid, ThreadPool& pool);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_ROUNDING_H_
