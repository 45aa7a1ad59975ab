#include "compiler/source/geometry.h"

#include <algorithm>
#include <bit>

namespace kiln {

void RecordWindows(const Graph& graph, const Node& node, SourceNode& record) {
  const format::Conv& conv = node.op.conv();
  const format::MaxPool& pool = node.op.max_pool();
  for (const format::Window* window :
       {&conv.rows(), &conv.cols(), &pool.rows(), &pool.cols()}) {
    record.kernel = std::max(record.kernel, window->size());
    record.stride = std::max(record.stride, window->stride());
    record.dilation = std::max(record.dilation, window->dilation());
  }
  if (!node.op.has_conv()) return;
  const Shape& weights = graph.input(node, kConvWeights).shape;
  record.filter_size =
      std::max(record.filter_size, ElementCount(std::span(weights).subspan(1)));
  if (conv.groups() > 1 &&
      conv.groups() != graph.input(node, kConvData).shape[1])
    record.grouped = true;
}

void RecordResizedAxes(const Shape& input, const Shape& result,
                       SourceNode& record) {
  if (input.size() != result.size()) return;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (input[axis] == result[axis]) continue;
    ++record.resized_axis_count;
    const auto [smaller, larger] = std::minmax(input[axis], result[axis]);
    if (smaller == 0 || larger % smaller != 0) record.has_whole_factors = false;
    if (input[axis] == 0 || result[axis] % input[axis] != 0 ||
        !std::has_single_bit<uint64_t>(result[axis] / input[axis]))
      record.grows_by_powers_of_two = false;
  }
}

}  // namespace kiln
