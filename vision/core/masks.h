#ifndef KILN_VISION_CORE_MASKS_H_
#define KILN_VISION_CORE_MASKS_H_

#include <span>

#include "runtime/format/metadata.pb.h"
#include "runtime/format/tensor.h"
#include "vision/core/placement.h"
#include "vision/core/results.h"

namespace kiln {

// The pixels of `box`, which is in the picture, where the weighted sum of the
// prototypes is positive. The prototypes span the model's input.
Mask MakeMask(const TensorView& prototypes, std::span<const float> weights,
              const Box& box, const format::Preprocess& input,
              const Placement& placement);

}  // namespace kiln

#endif  // KILN_VISION_CORE_MASKS_H_
