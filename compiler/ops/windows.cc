#include "compiler/ops/windows.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "compiler/ir/edit.h"
#include "runtime/format/shapes.h"

namespace kiln {

absl::StatusOr<std::array<format::Window, 2>> ReadWindows(const Call& call,
                                                          const Shape& kernel) {
  const Shape input = call.ShapeOf(0);
  KILN_REQUIRE(input.size() == 4 && kernel.size() == 2,
               "only 1-D and 2-D windows are supported, and its input is ",
               ShapeText(input));
  const Shape strides = call.Integers("strides", {1, 1});
  const Shape dilations = call.Integers("dilations", {1, 1});
  const Shape pads = call.Integers("pads", {0, 0, 0, 0});
  KILN_REQUIRE(strides.size() == 2 && dilations.size() == 2 && pads.size() == 4,
               "its strides, dilations or pads are not 2-D");
  const std::string padding = call.Text("auto_pad", "NOTSET");
  std::array<format::Window, 2> windows;
  for (const int i : {0, 1}) {
    KILN_REQUIRE(std::min({kernel[i], strides[i], dilations[i], pads[i] + 1,
                           pads[i + 2] + 1}) >= 1 &&
                     std::max({kernel[i], strides[i], dilations[i], pads[i],
                               pads[i + 2]}) <= kMaxWindow,
                 "its kernel, strides and dilations must be from 1, and its "
                 "pads from 0, to ",
                 kMaxWindow);
    format::Window& window = windows[i] =
        MakeWindow(kernel[i], strides[i], dilations[i], pads[i], pads[i + 2]);
    if (!padding.starts_with("SAME")) continue;
    const int64_t size = input[2 + i];
    const int64_t total = std::max<int64_t>(
        0, (size - 1) / strides[i] * strides[i] + Extent(window) - size);
    window.set_pad_before(padding == "SAME_UPPER" ? total / 2
                                                  : total - total / 2);
    window.set_pad_after(total - window.pad_before());
  }
  return windows;
}

Builder::Result SumWindows(const Call& call,
                           const std::array<format::Window, 2>& windows) {
  const int64_t channels = call.ShapeOf(0)[1];
  format::Op op;
  *op.mutable_conv()->mutable_rows() = windows[0];
  *op.mutable_conv()->mutable_cols() = windows[1];
  op.mutable_conv()->set_groups(channels);
  return call[0]
      .Then(op, {call.Filled(
                     {channels, windows[0].size(), windows[1].size(), 1}, 1),
                 call.Filled({channels}, 0)})
      .value();
}

Lowering AlsoOnLines(Lowering lower) {
  return [lower = std::move(lower)](Call& call) -> Builder::Result {
    if (call.ShapeOf(0).size() != 3) return lower(call);
    for (const int input : {0, 1}) {
      if (!call.Has(input) || call.ShapeOf(input).size() != 3) continue;
      const Shape line = call.ShapeOf(input);
      const Shape shape = {line[0], line[1], 1, line[2]};
      KILN_ASSIGN_OR_RETURN(call.inputs[input],
                            call.builder.Reshape(call.inputs[input], shape));
    }
    for (const auto& [name, tensor] : call.attributes.numbers) {
      if (tensor->shape().size() != 1) continue;
      Shape both;
      for (const int64_t number : call.Integers(name)) {
        both.insert(
            both.end(),
            {name == "pads" || name == "output_padding" ? 0 : 1, number});
      }
      call.attributes.Set(name, both);
    }
    KILN_ASSIGN_OR_RETURN(const ValueId result, lower(call));
    Shape shape = call.builder.shape(result);
    shape.erase(shape.begin() + 2);
    return call.builder.Reshape(result, shape);
  };
}

}  // namespace kiln
