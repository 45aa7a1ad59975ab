#ifndef KILN_RUNTIME_FORMAT_IMAGE_INPUT_H_
#define KILN_RUNTIME_FORMAT_IMAGE_INPUT_H_

#include <array>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "runtime/format/graph.h"

// The shapes of a subgraph's image input. In each function, `shape` is the
// float tensor's, and all but the first require that it passes CheckImageInput.
namespace kiln {

absl::Status CheckImageInput(const format::ImageInput& image,
                             std::span<const int64_t> shape);

bool IsNv12(const format::ImageInput& image);

// N x H x W x C.
std::array<int64_t, 4> GetPixelShape(const format::ImageInput& image,
                                     std::span<const int64_t> shape);

// N x (H * 3 / 2) x W.
std::array<int64_t, 3> GetNv12Shape(const format::ImageInput& image,
                                    std::span<const int64_t> shape);

// Whether `tensor` has the type and shape of the pixels, or of NV12 if that is
// the encoding.
bool IsRawImage(const TensorView& tensor, const format::ImageInput& image,
                std::span<const int64_t> shape);

// If `graph` has one input, and its only use is as a subgraph's image, returns
// that declaration. Otherwise null.
const format::ImageInput* FindImageInput(const Graph& graph);

}  // namespace kiln

#endif  // KILN_RUNTIME_FORMAT_IMAGE_INPUT_H_
