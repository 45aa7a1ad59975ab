#ifndef KILN_COMPILER_QUANTIZE_RANGES_H_
#define KILN_COMPILER_QUANTIZE_RANGES_H_

#include <span>
#include <vector>

#include "compiler/quantize/histograms.h"
#include "compiler/quantize/options.h"

namespace kiln {

// The range that 256 levels should span.
Range SearchRange(const Histogram& histogram, RangeMethod method);

// The same for each channel of one tensor. A channel's own extremes are a poor
// guide to images not yet seen, so least squares also adds the headroom that
// does best on held-out samples. No range is empty.
std::vector<Range> SearchChannelRanges(std::span<const Histogram> channels,
                                       RangeMethod method);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_RANGES_H_
