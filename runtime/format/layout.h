#ifndef KILN_RUNTIME_FORMAT_LAYOUT_H_
#define KILN_RUNTIME_FORMAT_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/format/graph.h"

namespace kiln {

// Where a value's elements lie. Offset and strides count elements.
struct Layout {
  // The value that owns the memory: an input, a constant or an arena buffer.
  ValueId owner = -1;
  int64_t offset = 0;
  Shape strides;
};

// The strides of a dense tensor whose axes, outermost first, are `order`.
Shape OrderedStrides(const Shape& shape, std::span<const int> order);

inline constexpr int kChannelsLast[] = {0, 2, 3, 1};

// The strides that show the same memory in another shape, if there are any.
std::optional<Shape> ReshapedStrides(const Shape& from, const Shape& strides,
                                     const Shape& to);

// A slice's, reshape's or transpose's result, seen in its input's memory.
std::optional<Layout> ViewOfInput(const Graph& graph, const Node& node,
                                  const Layout& input);

// A concat's, reshape's or transpose's input, seen in its result's memory.
std::optional<Layout> PlaceInOutput(const Graph& graph, const Node& node,
                                    int position, const Layout& output);

bool SameMemory(const Shape& shape, const Layout& a, const Layout& b);

// The distance between pixels of a picture whose channels are adjacent and
// whose pixels are evenly spaced, or nothing for any other layout.
std::optional<int64_t> PixelStride(const Shape& shape, const Shape& strides);

// The same for the result of a node that NeedsPixels. A Conv's floats may have
// their channels apart, as a model's outputs do.
std::optional<int64_t> ResultPixelStride(const Graph& graph, const Node& node,
                                         Shape strides);

// Whether the op's kernel needs a PixelStride of its activations.
bool NeedsPixels(const format::Op& op);

}  // namespace kiln

#endif  // KILN_RUNTIME_FORMAT_LAYOUT_H_
