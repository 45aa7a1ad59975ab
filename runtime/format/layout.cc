#include "runtime/format/layout.h"

#include <utility>

namespace kiln {
namespace {

std::optional<Layout> Reshaped(Layout layout, const Shape& from,
                               const Shape& to) {
  std::optional<Shape> strides = ReshapedStrides(from, layout.strides, to);
  if (!strides) return std::nullopt;
  layout.strides = *std::move(strides);
  return layout;
}

}  // namespace

Shape OrderedStrides(const Shape& shape, std::span<const int> order) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
  return strides;
}

std::optional<Shape> ReshapedStrides(const Shape& from, const Shape& strides,
                                     const Shape& to) {
  // From the inside out, new axes are cut from a run of evenly spaced elements,
  // and old axes are joined to the run when it is too short.
  Shape result(to.size());
  int old_axis = static_cast<int>(from.size()) - 1;
  int64_t run = 1;
  int64_t stride = 1;
  for (size_t axis = to.size(); axis-- > 0;) {
    for (; run % to[axis] != 0; --old_axis) {
      if (from[old_axis] == 1) continue;
      if (run == 1) stride = strides[old_axis];
      if (strides[old_axis] != stride * run) return std::nullopt;
      run *= from[old_axis];
    }
    result[axis] = stride;
    stride *= to[axis];
    run /= to[axis];
  }
  return result;
}

std::optional<Layout> ViewOfInput(const Graph& graph, const Node& node,
                                  const Layout& input) {
  if (node.op.has_reshape()) {
    return Reshaped(input, graph.input(node, 0).shape,
                    graph.output(node).shape);
  }
  Layout view = input;
  if (node.op.has_transpose()) {
    for (int axis = 0; axis < view.strides.size(); ++axis)
      view.strides[axis] = input.strides[node.op.transpose().perm(axis)];
  } else if (node.op.has_slice()) {
    const format::Slice& slice = node.op.slice();
    view.offset += slice.start() * input.strides[slice.axis()];
    if (slice.count() > 1) view.strides[slice.axis()] *= slice.step();
  } else {
    return std::nullopt;
  }
  return view;
}

std::optional<Layout> PlaceInOutput(const Graph& graph, const Node& node,
                                    int position, const Layout& output) {
  if (node.op.has_reshape()) {
    return Reshaped(output, graph.output(node).shape,
                    graph.input(node, 0).shape);
  }
  Layout place = output;
  if (node.op.has_transpose()) {
    for (int axis = 0; axis < place.strides.size(); ++axis)
      place.strides[node.op.transpose().perm(axis)] = output.strides[axis];
  } else if (node.op.has_concat()) {
    const int axis = node.op.concat().axis();
    for (int i = 0; i < position; ++i)
      place.offset += graph.input(node, i).shape[axis] * output.strides[axis];
  } else {
    return std::nullopt;
  }
  return place;
}

bool SameMemory(const Shape& shape, const Layout& a, const Layout& b) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return a.owner == b.owner && a.offset == b.offset;
}

std::optional<int64_t> PixelStride(const Shape& shape, const Shape& strides) {
  if (shape[1] > 1 && strides[1] != 1) return std::nullopt;
  const int64_t pixels = shape[0] * shape[2] * shape[3];
  if (pixels == 1) return shape[1];
  const auto flat =
      ReshapedStrides({shape[0], shape[2], shape[3]},
                      {strides[0], strides[2], strides[3]}, {pixels});
  if (!flat) return std::nullopt;
  return flat->front();
}

std::optional<int64_t> ResultPixelStride(const Graph& graph, const Node& node,
                                         Shape strides) {
  if (node.op.has_conv() && !graph.output(node).quantized()) strides[1] = 1;
  return PixelStride(graph.output(node).shape, strides);
}

bool NeedsPixels(const format::Op& op) {
  return op.has_conv() || op.has_max_pool() || op.has_resample();
}

}  // namespace kiln
