#ifndef KILN_COMPILER_QUANTIZE_SCALES_H_
#define KILN_COMPILER_QUANTIZE_SCALES_H_

#include <span>
#include <vector>

#include "compiler/quantize/domains.h"
#include "compiler/quantize/histograms.h"
#include "compiler/quantize/options.h"
#include "compiler/targets/target.h"

namespace kiln {

// What calibration learned about each channel id.
struct ChannelFacts {
  std::vector<Range> ranges;
  std::vector<double> variances;
  // Set where the values lie on an 8-bit grid, which the range then matches.
  std::vector<bool> exact;
};

// Searches ranges under the target's rules, and equalizes them.
ChannelFacts ChooseRanges(const Domains& domains,
                          std::span<const Histogram> histograms,
                          const Target& target, const CompileOptions& options,
                          ThreadPool& pool);

// The scales of an observed or integer value whose integers lie in [min, max].
Quantization ScalesOf(const Domains& domains, const ChannelFacts& facts,
                      const Target& target, ValueId id, int32_t min,
                      int32_t max);

// What to add to pixels on their way to integers, so that a mean such as 127.5
// does not put every one of them on a tie. Usually zero.
float TieBreaker(const PixelGrid& pixels);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_SCALES_H_
