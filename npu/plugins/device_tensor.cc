#include "npu/plugins/device_tensor.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>
#include <type_traits>

namespace kiln::plugins {
namespace {

Shape RemoveUnitAxes(std::span<const int64_t> shape) {
  Shape axes(shape.begin(), shape.end());
  std::erase(axes, 1);
  return axes;
}

// Calls visit(row_major_index, byte_offset, channel) for each element, from
// `axis` inward. No axis after `last_axis` is longer than 1.
template <typename Visitor>
void VisitAxis(const DeviceTensor& tensor, int axis, int last_axis,
               int64_t index, int64_t offset, int64_t channel,
               const Visitor& visit) {
  const int64_t size = tensor.shape[axis];
  const int64_t stride = tensor.strides[axis];
  const int64_t channel_step = axis == tensor.channel_axis ? 1 : 0;
  index *= size;
  if (axis == last_axis) {
    for (int64_t i = 0; i < size; ++i)
      visit(index + i, offset + i * stride, channel + i * channel_step);
    return;
  }
  for (int64_t i = 0; i < size; ++i) {
    VisitAxis(tensor, axis + 1, last_axis, index + i, offset + i * stride,
              channel + i * channel_step, visit);
  }
}

template <typename Visitor>
void VisitElements(const DeviceTensor& tensor, const Visitor& visit) {
  int last_axis = static_cast<int>(tensor.shape.size()) - 1;
  while (last_axis > 0 && tensor.shape[last_axis] == 1) --last_axis;
  VisitAxis(tensor, 0, last_axis, 0, 0, 0, visit);
}

// Calls `function` with a value of the C++ type for `type`.
template <typename Function>
auto DispatchOnType(ElementType type, const Function& function) {
  switch (type) {
    case ElementType::kInt8:
      return function(int8_t{});
    case ElementType::kUint8:
      return function(uint8_t{});
    case ElementType::kInt16:
      return function(int16_t{});
    case ElementType::kInt32:
      return function(int32_t{});
    case ElementType::kFloat32:
      break;
  }
  return function(float{});
}

float GetForChannel(const std::vector<float>& values, int64_t channel) {
  return values[values.size() == 1 ? 0 : channel];
}

}  // namespace

std::string FormatShape(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) {
    if (!text.empty()) text += 'x';
    text += std::to_string(size);
  }
  return text;
}

int64_t CountElements(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

Status CheckShape(std::span<const int64_t> shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 29;
  int64_t count = 1;
  for (const int64_t size : shape) {
    PLUGIN_REQUIRE(size >= 1 && size <= kMaxElements / count, "the shape ",
                   FormatShape(shape), " must have 1 to 2^29 elements");
    count *= size;
  }
  return {};
}

bool HasSameAxes(std::span<const int64_t> a, std::span<const int64_t> b) {
  return RemoveUnitAxes(a) == RemoveUnitAxes(b);
}

Shape ComputeStrides(std::span<const int64_t> shape, int64_t element_bytes) {
  Shape strides(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = element_bytes;
    element_bytes *= shape[axis];
  }
  return strides;
}

int GetElementBytes(ElementType type) {
  return DispatchOnType(
      type, [](auto element) { return static_cast<int>(sizeof(element)); });
}

Status CheckDeviceTensor(const DeviceTensor& tensor, int64_t buffer_bytes) {
  PLUGIN_REQUIRE(!tensor.shape.empty(), "it has no axes");
  PLUGIN_RETURN_IF_ERROR(CheckShape(tensor.shape));
  int64_t extent = GetElementBytes(tensor.type);
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const int64_t stride = tensor.strides[axis];
    PLUGIN_REQUIRE(stride > 0 && stride <= std::numeric_limits<int32_t>::max(),
                   "axis ", axis, " has a stride of ", stride, " bytes");
    extent += (tensor.shape[axis] - 1) * stride;
  }
  PLUGIN_REQUIRE(extent <= buffer_bytes, "its strides span ", extent,
                 " bytes, but its buffer has ", buffer_bytes);
  const int axis = tensor.channel_axis;
  const size_t channel_count =
      axis >= 0 && axis < std::ssize(tensor.shape) ? tensor.shape[axis] : 1;
  for (const size_t count : {tensor.scales.size(), tensor.zero_points.size()}) {
    PLUGIN_REQUIRE(count == 1 || count == channel_count, "it has ", count,
                   " scales or zero points for axis ", axis, " of ",
                   FormatShape(tensor.shape));
  }
  for (const float scale : tensor.scales)
    PLUGIN_REQUIRE(std::isfinite(scale), "it has a scale of ", scale);
  return {};
}

void WriteFloats(const float* values, const DeviceTensor& tensor,
                 void* buffer) {
  DispatchOnType(tensor.type, [&]<typename T>(T) {
    VisitElements(tensor, [&](int64_t index, int64_t offset, int64_t channel) {
      T element;
      if constexpr (std::is_integral_v<T>) {
        const double rounded = std::nearbyint(
            values[index] / GetForChannel(tensor.scales, channel) +
            GetForChannel(tensor.zero_points, channel));
        // Unlike std::clamp, these give a NaN a value in range.
        element = static_cast<T>(
            std::fmin(std::fmax(rounded, std::numeric_limits<T>::min()),
                      std::numeric_limits<T>::max()));
      } else {
        element = values[index];
      }
      std::memcpy(static_cast<std::byte*>(buffer) + offset, &element,
                  sizeof(T));
    });
  });
}

void ReadFloats(const void* buffer, const DeviceTensor& tensor, float* values) {
  DispatchOnType(tensor.type, [&]<typename T>(T) {
    VisitElements(tensor, [&](int64_t index, int64_t offset, int64_t channel) {
      T element;
      std::memcpy(&element, static_cast<const std::byte*>(buffer) + offset,
                  sizeof(T));
      if constexpr (std::is_integral_v<T>) {
        values[index] = (static_cast<float>(element) -
                         GetForChannel(tensor.zero_points, channel)) *
                        GetForChannel(tensor.scales, channel);
      } else {
        values[index] = element;
      }
    });
  });
}

void WriteBytes(const uint8_t* bytes, int offset, const DeviceTensor& tensor,
                void* buffer) {
  VisitElements(tensor, [=](int64_t index, int64_t byte_offset, int64_t) {
    static_cast<uint8_t*>(buffer)[byte_offset] =
        static_cast<uint8_t>(bytes[index] + offset);
  });
}

}  // namespace kiln::plugins
