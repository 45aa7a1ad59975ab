#ifndef KILN_RUNTIME_FORMAT_INDEXED_SHAPES_H_
#define KILN_RUNTIME_FORMAT_INDEXED_SHAPES_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/graph.h"

namespace kiln {

inline constexpr int kMaxIndexedInputs = 3;
// An index is a float, which holds every whole number up to this.
inline constexpr int64_t kMaxIndex = int64_t{1} << 24;

// InferShape's rules for an Indexed op.
absl::StatusOr<Shape> IndexedShape(const format::Indexed& op,
                                   const std::vector<Shape>& inputs);

}  // namespace kiln

#endif  // KILN_RUNTIME_FORMAT_INDEXED_SHAPES_H_
