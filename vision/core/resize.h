#ifndef KILN_VISION_CORE_RESIZE_H_
#define KILN_VISION_CORE_RESIZE_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "runtime/format/metadata.pb.h"
#include "vision/core/color.h"

namespace kiln {

using Filter = format::Preprocess::Filter;

// On one axis: `from` pixels become `to`, of which `count` are wanted, starting
// at `first`.
struct ResizeAxis {
  int from = 0;
  int to = 0;
  int first = 0;
  int count = 0;

  int end() const { return first + count; }
  bool operator==(const ResizeAxis&) const = default;
};

struct ResizeShape {
  ResizeAxis cols;
  ResizeAxis rows;
  int channels = 0;

  bool operator==(const ResizeShape&) const = default;
};

// Resizes pictures of one shape, a row at a time. One caller at a time.
class Resizer {
 public:
  // Gets the wanted columns of a row, which last for the call.
  using Sink = absl::FunctionRef<void(int y, const uint8_t* pixels)>;

  static std::unique_ptr<Resizer> Create(Filter filter,
                                         const ResizeShape& shape);
  virtual ~Resizer() = default;

  // Makes wanted rows [first, end), in order. How rows are divided among calls
  // does not change them.
  virtual void Run(const RowReader& picture, int first, int end, Sink sink) = 0;
};

}  // namespace kiln

#endif  // KILN_VISION_CORE_RESIZE_H_
