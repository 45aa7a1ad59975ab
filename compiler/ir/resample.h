#ifndef KILN_COMPILER_IR_RESAMPLE_H_
#define KILN_COMPILER_IR_RESAMPLE_H_

#include <string_view>

#include "runtime/format/graph.h"

namespace kiln {

// Whether `op` reads the positions that ONNX's Resize reads with this
// coordinate_transformation_mode.
bool MatchesResize(const format::Resample& op, const Shape& input_shape,
                   std::string_view mode);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_RESAMPLE_H_
