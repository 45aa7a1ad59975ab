#include "runtime/format/image_input.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/status.h"

namespace kiln {

absl::Status CheckImageInput(const format::ImageInput& image,
                             std::span<const int64_t> shape) {
  KILN_REQUIRE(format::ImageInput::Encoding_IsValid(image.encoding()),
               "the image has the unknown encoding ",
               static_cast<int>(image.encoding()), "; upgrade Kiln");
  KILN_REQUIRE(shape.size() == 4, "an image has 4 axes, not the shape ",
               ShapeText(shape));
  const auto [batch_size, height, width, channel_count] =
      GetPixelShape(image, shape);
  KILN_REQUIRE(channel_count == 1 || channel_count == 3,
               "an image has 1 or 3 channels, not ", channel_count);
  KILN_REQUIRE(
      image.mean_size() == channel_count && image.std_size() == channel_count,
      "the image needs a mean and a std for each of its ", channel_count,
      " channels");
  for (int c = 0; c < channel_count; ++c) {
    KILN_REQUIRE(std::isfinite(image.mean(c)) && std::isnormal(image.std(c)),
                 "channel ", c, " has mean ", image.mean(c), " and std ",
                 image.std(c));
  }
  KILN_REQUIRE(!IsNv12(image) ||
                   (channel_count == 3 && height % 2 == 0 && width % 2 == 0),
               "NV12 needs 3 channels and an even height and width, not ",
               ShapeText(shape));
  return absl::OkStatus();
}

bool IsNv12(const format::ImageInput& image) {
  return image.encoding() == format::ImageInput::NV12_FULL_RANGE ||
         image.encoding() == format::ImageInput::NV12_LIMITED_RANGE;
}

std::array<int64_t, 4> GetPixelShape(const format::ImageInput& image,
                                     std::span<const int64_t> shape) {
  if (image.channels_last()) return {shape[0], shape[1], shape[2], shape[3]};
  return {shape[0], shape[2], shape[3], shape[1]};
}

std::array<int64_t, 3> GetNv12Shape(const format::ImageInput& image,
                                    std::span<const int64_t> shape) {
  const std::array<int64_t, 4> pixels = GetPixelShape(image, shape);
  return {pixels[0], pixels[1] * 3 / 2, pixels[2]};
}

bool IsRawImage(const TensorView& tensor, const format::ImageInput& image,
                std::span<const int64_t> shape) {
  return tensor.type == DType::kUint8 &&
         (std::ranges::equal(tensor.shape, GetPixelShape(image, shape)) ||
          (IsNv12(image) &&
           std::ranges::equal(tensor.shape, GetNv12Shape(image, shape))));
}

const format::ImageInput* FindImageInput(const Graph& graph) {
  if (graph.inputs.size() != 1 || !HasDelegate(graph)) return nullptr;
  const ValueId id = graph.inputs[0];
  const std::vector<int> consumers = Consumers(graph)[id];
  if (consumers.size() != 1 || std::ranges::contains(graph.outputs, id))
    return nullptr;
  const Node& node = graph.nodes[consumers[0]];
  const auto& inputs = node.op.delegate().inputs();
  for (int i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == id && inputs[i].has_image())
      return &inputs[i].image();
  }
  return nullptr;
}

}  // namespace kiln
