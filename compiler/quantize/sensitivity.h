#ifndef KILN_COMPILER_QUANTIZE_SENSITIVITY_H_
#define KILN_COMPILER_QUANTIZE_SENSITIVITY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/quantize/domains.h"
#include "compiler/quantize/scales.h"
#include "compiler/quantize/stepper.h"

namespace kiln {

// For each observed value: the error that reaches the head when that value
// alone is rounded to 8 bits, as a share of the variance there. Small errors
// add, so these price every choice of precision.
absl::StatusOr<std::vector<double>> MeasureSensitivity(
    const Domains& domains, const ChannelFacts& facts, const Target& target,
    const Stepper& stepper, const Calibration& calibration, ThreadPool& pool,
    const Progress& progress);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_SENSITIVITY_H_
