#ifndef KILN_VISION_OPS_MAPS_H_
#define KILN_VISION_OPS_MAPS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "runtime/arithmetic/regions.h"
#include "runtime/format/tensor.h"
#include "vision/core/image.h"

namespace kiln::ops {

using Floats = std::vector<float, UnfilledAllocator<float>>;

// Refuses what is not float32 of that shape, in which -1 is any size above
// zero.
absl::Status CheckFloats(std::string_view name, const TensorView& tensor,
                         const Shape& shape);

// One of a batch of feature maps.
FeatureMap MapOf(const TensorView& input, int64_t image);

// The same numbers with their channels side by side in `memory`.
FeatureMap ChannelsLast(const FeatureMap& map, Floats& memory);

// out[c * out_stride + r] = in[r * in_stride + c].
void Transpose(const float* in, int64_t in_stride, int64_t rows, int64_t cols,
               float* out, int64_t out_stride);

}  // namespace kiln::ops

#endif  // KILN_VISION_OPS_MAPS_H_
