#ifndef KILN_NPU_PLUGINS_DEVICE_TENSOR_H_
#define KILN_NPU_PLUGINS_DEVICE_TENSOR_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "npu/plugins/status.h"

namespace kiln::plugins {

using Shape = std::vector<int64_t>;

// Such as "1x3x640x640".
std::string FormatShape(std::span<const int64_t> shape);
int64_t CountElements(std::span<const int64_t> shape);
// Requires 1 to 2^29 elements.
Status CheckShape(std::span<const int64_t> shape);
// Whether they differ only by axes of size 1, which vendors add to reach
// rank 4.
bool HasSameAxes(std::span<const int64_t> a, std::span<const int64_t> b);
// The byte strides of a row-major tensor.
Shape ComputeStrides(std::span<const int64_t> shape, int64_t element_bytes);

enum class ElementType : uint8_t { kFloat32, kInt8, kUint8, kInt16, kInt32 };

int GetElementBytes(ElementType type);

// How a tensor lies in a vendor's buffer.
struct DeviceTensor {
  ElementType type = ElementType::kFloat32;
  Shape shape;
  // In bytes.
  Shape strides;
  // An element q stands for (q - zero_point) * scale. Each has one entry, or
  // one for each index of `channel_axis`.
  std::vector<float> scales = {1};
  std::vector<float> zero_points = {0};
  int channel_axis = -1;
};

// The functions below require that a tensor passes this for its buffer's size.
Status CheckDeviceTensor(const DeviceTensor& tensor, int64_t buffer_bytes);

// `values` and `bytes` are row-major. Padding in `buffer` is not touched.
// Integers are rounded to nearest even, and saturate.
void WriteFloats(const float* values, const DeviceTensor& tensor, void* buffer);
void ReadFloats(const void* buffer, const DeviceTensor& tensor, float* values);
// Adds `offset` to each byte, modulo 256.
void WriteBytes(const uint8_t* bytes, int offset, const DeviceTensor& tensor,
                void* buffer);

}  // namespace kiln::plugins

#endif  // KILN_NPU_PLUGINS_DEVICE_TENSOR_H_
