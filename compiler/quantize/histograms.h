#ifndef KILN_COMPILER_QUANTIZE_HISTOGRAMS_H_
#define KILN_COMPILER_QUANTIZE_HISTOGRAMS_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/quantize/domains.h"
#include "compiler/quantize/stepper.h"

namespace kiln {

// It always holds zero.
struct Range {
  float low = 0;
  float high = 0;

  float width() const { return high - low; }
  Range Scaled(float by) const { return {low * by, high * by}; }
  void Include(const Range& other);
};

// The values that one channel took.
struct Histogram {
  static constexpr int kBins = 1024;

  double Centre(int bin) const {
    return extremes.low + (bin + 0.5) * extremes.width() / kBins;
  }
  double Count(int bin) const {
    return static_cast<double>(folds[0][bin]) + folds[1][bin];
  }
  double Variance() const;

  Range extremes;
  // Even and odd samples are counted apart, so that a range found on one half
  // can be tried on the other. The extra bin counts exact zeros.
  std::array<std::array<uint32_t, kBins + 1>, 2> folds{};
};

Histogram Merge(std::span<const Histogram* const> parts);

// One for each channel id. Memory does not depend on the number of samples.
absl::StatusOr<std::vector<Histogram>> CollectHistograms(
    const Domains& domains, const Stepper& stepper,
    const Calibration& calibration, ThreadPool& pool, const Progress& progress);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_HISTOGRAMS_H_
