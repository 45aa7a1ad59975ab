// The runner for the RDK X5's BPU, over D-Robotics' libdnn.

#include <dnn/hb_dnn.h>
#include <dnn/hb_dnn_status.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "npu/plugins/device_tensor.h"
#include "npu/plugins/npu_session.h"
#include "npu/plugins/status.h"

#define RETURN_IF_DNN_ERROR(function, ...) \
  PLUGIN_RETURN_IF_ERROR(ToDnnStatus(#function, function(__VA_ARGS__)))

namespace kiln::plugins {
namespace {

constexpr int32_t kTaskTimeoutMs = 10000;
// Of the rows of an NV12 or gray image, in bytes.
constexpr int64_t kRowAlignment = 16;

Status ToDnnStatus(const char* function, int32_t code) {
  if (code == 0) return {};
  const char* description = hbDNNGetErrorDesc(code);
  return MakeError(
      function, " returned ", code, " (",
      description != nullptr ? description : "no description", ")",
      code == HB_DNN_INCOMPATIBLE_MODEL || code == HB_DNN_INVALID_MODEL
          ? "; the model must be a .bin for this board's BPU (bayes-e on the "
            "RDK X5) and its release of libdnn"
          : "");
}

Status ReadShape(const hbDNNTensorShape& source, Shape& shape) {
  PLUGIN_REQUIRE(source.numDimensions >= 1 &&
                     source.numDimensions <= HB_DNN_TENSOR_MAX_DIMENSIONS,
                 "libdnn reports a tensor of rank ", source.numDimensions);
  shape.assign(source.dimensionSize,
               source.dimensionSize + source.numDimensions);
  return CheckShape(shape);
}

// Fills the shape and strides of `tensor`, whose type is set.
Status ReadLayout(const hbDNNTensorProperties& properties,
                  DeviceTensor& tensor) {
  Shape aligned;
  PLUGIN_RETURN_IF_ERROR(ReadShape(properties.validShape, tensor.shape));
  PLUGIN_RETURN_IF_ERROR(ReadShape(properties.alignedShape, aligned));
  PLUGIN_REQUIRE(std::ranges::equal(tensor.shape, aligned, std::less_equal()),
                 "its aligned shape ", FormatShape(aligned),
                 " does not contain ", FormatShape(tensor.shape));
  tensor.strides.assign(properties.stride, properties.stride + aligned.size());
  // An image's strides may be reported as zero.
  if (std::ranges::count(tensor.strides, 0) > 0)
    tensor.strides = ComputeStrides(aligned, GetElementBytes(tensor.type));
  return {};
}

Status ReadNumericTensor(const hbDNNTensorProperties& properties,
                         DeviceTensor& tensor) {
  const std::map<int32_t, ElementType> types = {
      {HB_DNN_TENSOR_TYPE_F32, ElementType::kFloat32},
      {HB_DNN_TENSOR_TYPE_S8, ElementType::kInt8},
      {HB_DNN_TENSOR_TYPE_U8, ElementType::kUint8},
      {HB_DNN_TENSOR_TYPE_S16, ElementType::kInt16},
      {HB_DNN_TENSOR_TYPE_S32, ElementType::kInt32}};
  const auto type = types.find(properties.tensorType);
  PLUGIN_REQUIRE(type != types.end(), "its hbDNNDataType is ",
                 properties.tensorType,
                 "; the runner supports NV12, Y, RGB and BGR inputs, and F32, "
                 "S8, U8, S16 and S32 tensors");
  tensor.type = type->second;
  PLUGIN_RETURN_IF_ERROR(ReadLayout(properties, tensor));
  tensor.channel_axis = properties.quantizeAxis;
  if (properties.quantiType == SCALE) {
    const hbDNNQuantiScale& scale = properties.scale;
    PLUGIN_REQUIRE(scale.scaleLen > 0, "it is quantized but has no scale");
    tensor.scales.assign(scale.scaleData, scale.scaleData + scale.scaleLen);
    if (scale.zeroPointLen > 0) {
      tensor.zero_points.assign(scale.zeroPointData,
                                scale.zeroPointData + scale.zeroPointLen);
    }
  } else if (properties.quantiType == SHIFT) {
    const hbDNNQuantiShift& shift = properties.shift;
    PLUGIN_REQUIRE(shift.shiftLen > 0, "it is quantized but has no shift");
    tensor.scales.clear();
    for (const uint8_t bits : std::span(shift.shiftData, shift.shiftLen))
      tensor.scales.push_back(std::ldexp(1.0f, -bits));
  }
  return CheckDeviceTensor(tensor, properties.alignedByteSize);
}

class DnnModel final : public NpuModel {
 public:
  ~DnnModel() override {
    for (hbSysMem* memory : allocations_) hbSysFreeMem(memory);
    if (packed_handle_ != nullptr) hbDNNRelease(packed_handle_);
  }

  Status Load(std::span<char> bytes, const Settings& settings) override {
    settings_ = settings;
    runtime_version = hbDNNGetVersion();
    description = "libdnn " + runtime_version;
    const void* data = bytes.data();
    auto size = static_cast<int32_t>(bytes.size());
    hbPackedDNNHandle_t packed_handle = nullptr;
    RETURN_IF_DNN_ERROR(hbDNNInitializeFromDDR, &packed_handle, &data, &size,
                        1);
    packed_handle_ = packed_handle;
    const char** names = nullptr;
    int32_t model_count = 0;
    RETURN_IF_DNN_ERROR(hbDNNGetModelNameList, &names, &model_count,
                        packed_handle_);
    PLUGIN_REQUIRE(model_count == 1, "the file holds ", model_count,
                   " models; give the .bin of one");
    RETURN_IF_DNN_ERROR(hbDNNGetModelHandle, &handle_, packed_handle_,
                        names[0]);
    PLUGIN_RETURN_IF_ERROR(LoadInputs());
    return LoadOutputs();
  }

  Status BindInput(size_t index, const KilnTensorSpec& spec,
                   int32_t& encoding) override {
    hbDNNTensor& tensor = input_tensors_[index];
    InputLayout& input = input_layouts_[index];
    switch (tensor.properties.tensorType) {
      case HB_DNN_IMG_TYPE_NV12:
      case HB_DNN_IMG_TYPE_NV12_SEPARATE:
      case HB_DNN_IMG_TYPE_Y:
        return BindPlanarImage(spec, tensor, input, encoding);
      case HB_DNN_IMG_TYPE_RGB:
      case HB_DNN_IMG_TYPE_BGR:
        return BindColorImage(spec, tensor, input, encoding);
      default:
        break;
    }
    encoding = KILN_ENCODING_FLOAT;
    DeviceTensor& layout = input.planes.emplace_back();
    PLUGIN_RETURN_IF_ERROR(ReadNumericTensor(tensor.properties, layout));
    PLUGIN_REQUIRE(HasSameAxes(layout.shape, GetShape(spec)), "it is ",
                   FormatShape(layout.shape), " in the model, not ",
                   FormatShape(GetShape(spec)));
    return Allocate(tensor.sysMem[0], tensor.properties.alignedByteSize);
  }

  Status Run(std::span<const void* const> input_data,
             std::span<float* const> output_data) override {
    for (size_t i = 0; i < input_data.size(); ++i)
      PLUGIN_RETURN_IF_ERROR(WriteInput(i, input_data[i]));
    hbDNNInferCtrlParam control;
    HB_DNN_INITIALIZE_INFER_CTRL_PARAM(&control);
    hbDNNTaskHandle_t task = nullptr;
    hbDNNTensor* output_tensors = output_tensors_.data();
    RETURN_IF_DNN_ERROR(hbDNNInfer, &task, &output_tensors,
                        input_tensors_.data(), handle_, &control);
    const int32_t wait_code = hbDNNWaitTaskDone(task, kTaskTimeoutMs);
    // This also stops a task that timed out.
    const int32_t release_code = hbDNNReleaseTask(task);
    PLUGIN_RETURN_IF_ERROR(ToDnnStatus("hbDNNWaitTaskDone", wait_code));
    PLUGIN_RETURN_IF_ERROR(ToDnnStatus("hbDNNReleaseTask", release_code));
    for (size_t i = 0; i < output_data.size(); ++i) {
      hbSysMem& memory = output_tensors_[i].sysMem[0];
      RETURN_IF_DNN_ERROR(hbSysFlushMem, &memory, HB_SYS_MEM_CACHE_INVALIDATE);
      ReadFloats(memory.virAddr, output_layouts_[i], output_data[i]);
    }
    return {};
  }

 private:
  struct InputLayout {
    // One for each hbSysMem.
    std::vector<DeviceTensor> planes;
    bool is_image = false;
    // Added to each byte of an image.
    int pixel_offset = 0;
  };

  // The memory is zero, and the CPU's cache holds no dirty line of it that
  // could later overwrite what the BPU wrote.
  Status Allocate(hbSysMem& memory, int64_t byte_count) {
    const auto size = static_cast<uint32_t>(byte_count);
    RETURN_IF_DNN_ERROR(hbSysAllocCachedMem, &memory, size);
    allocations_.push_back(&memory);
    std::memset(memory.virAddr, 0, size);
    RETURN_IF_DNN_ERROR(hbSysFlushMem, &memory, HB_SYS_MEM_CACHE_CLEAN);
    return {};
  }

  Status LoadInputs() {
    int32_t count = 0;
    RETURN_IF_DNN_ERROR(hbDNNGetInputCount, &count, handle_);
    input_tensors_.resize(count);
    input_layouts_.resize(count);
    for (int32_t i = 0; i < count; ++i) {
      const char* name = nullptr;
      hbDNNTensorProperties& properties = input_tensors_[i].properties;
      RETURN_IF_DNN_ERROR(hbDNNGetInputName, &name, handle_, i);
      RETURN_IF_DNN_ERROR(hbDNNGetInputTensorProperties, &properties, handle_,
                          i);
      inputs.push_back({name, {}});
      PLUGIN_RETURN_IF_ERROR(ReadShape(properties.validShape, inputs[i].shape));
    }
    return {};
  }

  Status LoadOutputs() {
    int32_t count = 0;
    RETURN_IF_DNN_ERROR(hbDNNGetOutputCount, &count, handle_);
    output_tensors_.resize(count);
    output_layouts_.resize(count);
    for (int32_t i = 0; i < count; ++i) {
      const char* name = nullptr;
      hbDNNTensorProperties& properties = output_tensors_[i].properties;
      RETURN_IF_DNN_ERROR(hbDNNGetOutputName, &name, handle_, i);
      RETURN_IF_DNN_ERROR(hbDNNGetOutputTensorProperties, &properties, handle_,
                          i);
      const Status status = ReadNumericTensor(properties, output_layouts_[i]);
      PLUGIN_REQUIRE(status.ok(), "output '", name, "': ", status.message);
      outputs.push_back({name, output_layouts_[i].shape});
      PLUGIN_RETURN_IF_ERROR(
          Allocate(output_tensors_[i].sysMem[0], properties.alignedByteSize));
    }
    return {};
  }

  // Checks an image against `spec`, and orders its axes N, H, W, C.
  static Status ReadImageLayout(const KilnTensorSpec& spec,
                                const hbDNNTensorProperties& properties,
                                DeviceTensor& layout) {
    PLUGIN_REQUIRE(spec.encoding != KILN_ENCODING_FLOAT,
                   "the model takes an image, not a float tensor");
    layout.type = ElementType::kUint8;
    PLUGIN_RETURN_IF_ERROR(ReadLayout(properties, layout));
    const bool is_nchw = properties.tensorLayout == HB_DNN_LAYOUT_NCHW;
    PLUGIN_REQUIRE(
        layout.shape.size() == 4 &&
            (is_nchw || properties.tensorLayout == HB_DNN_LAYOUT_NHWC),
        "an image must be NCHW or NHWC, not ", FormatShape(layout.shape),
        " in layout ", properties.tensorLayout);
    if (is_nchw) {
      for (Shape* axes : {&layout.shape, &layout.strides})
        std::rotate(axes->begin() + 1, axes->begin() + 2, axes->end());
    }
    PLUGIN_REQUIRE(layout.shape == GetPixelShape(spec), "its N x H x W x C is ",
                   FormatShape(layout.shape), " in the model, not ",
                   FormatShape(GetPixelShape(spec)));
    return {};
  }

  Status BindColorImage(const KilnTensorSpec& spec, hbDNNTensor& tensor,
                        InputLayout& input, int32_t& encoding) {
    const hbDNNTensorProperties& properties = tensor.properties;
    DeviceTensor& layout = input.planes.emplace_back();
    PLUGIN_RETURN_IF_ERROR(ReadImageLayout(spec, properties, layout));
    PLUGIN_RETURN_IF_ERROR(
        CheckDeviceTensor(layout, properties.alignedByteSize));
    // A subgraph's declaration stands whatever colors the model names.
    const bool is_reversed =
        spec.encoding == KILN_ENCODING_ANY
            ? (properties.tensorType == HB_DNN_IMG_TYPE_BGR) != (spec.bgr != 0)
            : spec.encoding == KILN_ENCODING_REVERSED_PIXELS;
    encoding =
        is_reversed ? KILN_ENCODING_REVERSED_PIXELS : KILN_ENCODING_PIXELS;
    input.is_image = true;
    // As in D-Robotics' samples. Only NV12 and gray are unsigned.
    input.pixel_offset = settings_.at("rgb_input") == "int8" ? -128 : 0;
    return Allocate(tensor.sysMem[0], properties.alignedByteSize);
  }

  // NV12 and gray need only aligned rows, whatever the aligned shape says.
  Status BindPlanarImage(const KilnTensorSpec& spec, hbDNNTensor& tensor,
                         InputLayout& input, int32_t& encoding) {
    hbDNNTensorProperties& properties = tensor.properties;
    DeviceTensor image;
    PLUGIN_RETURN_IF_ERROR(ReadImageLayout(spec, properties, image));
    PLUGIN_REQUIRE(image.shape[0] == 1,
                   "an NV12 or gray input needs a batch "
                   "size of 1, not ",
                   image.shape[0]);
    const int64_t height = image.shape[1];
    const int64_t width = image.shape[2];
    const int64_t row_stride =
        (width + kRowAlignment - 1) / kRowAlignment * kRowAlignment;
    const int width_axis =
        properties.tensorLayout == HB_DNN_LAYOUT_NCHW ? 3 : 2;
    properties.alignedShape = properties.validShape;
    properties.alignedShape.dimensionSize[width_axis] =
        static_cast<int32_t>(row_stride);

    std::vector<int64_t> row_counts = {height};
    encoding = KILN_ENCODING_PIXELS;
    if (properties.tensorType != HB_DNN_IMG_TYPE_Y) {
      if (properties.tensorType == HB_DNN_IMG_TYPE_NV12) {
        row_counts[0] += height / 2;
      } else {
        row_counts.push_back(height / 2);
      }
      const bool is_limited =
          spec.encoding == KILN_ENCODING_ANY
              ? settings_.at("nv12_range") == "limited"
              : spec.encoding == KILN_ENCODING_NV12_LIMITED_RANGE;
      encoding = is_limited ? KILN_ENCODING_NV12_LIMITED_RANGE
                            : KILN_ENCODING_NV12_FULL_RANGE;
    }
    input.is_image = true;
    for (size_t i = 0; i < row_counts.size(); ++i) {
      DeviceTensor& plane = input.planes.emplace_back();
      plane.type = ElementType::kUint8;
      plane.shape = {row_counts[i], width};
      plane.strides = {row_stride, 1};
      PLUGIN_RETURN_IF_ERROR(Allocate(
          tensor.sysMem[i], std::max<int64_t>(row_counts[i] * row_stride,
                                              properties.alignedByteSize)));
    }
    return {};
  }

  Status WriteInput(size_t index, const void* data) {
    const InputLayout& input = input_layouts_[index];
    const auto* bytes = static_cast<const uint8_t*>(data);
    for (size_t i = 0; i < input.planes.size(); ++i) {
      const DeviceTensor& plane = input.planes[i];
      hbSysMem& memory = input_tensors_[index].sysMem[i];
      if (input.is_image) {
        WriteBytes(bytes, input.pixel_offset, plane, memory.virAddr);
        bytes += CountElements(plane.shape);
      } else {
        WriteFloats(static_cast<const float*>(data), plane, memory.virAddr);
      }
      RETURN_IF_DNN_ERROR(hbSysFlushMem, &memory, HB_SYS_MEM_CACHE_CLEAN);
    }
    return {};
  }

  Settings settings_;
  hbPackedDNNHandle_t packed_handle_ = nullptr;
  hbDNNHandle_t handle_ = nullptr;
  // Sized once, since allocations_ points into them.
  std::vector<hbDNNTensor> input_tensors_;
  std::vector<hbDNNTensor> output_tensors_;
  std::vector<InputLayout> input_layouts_;
  std::vector<DeviceTensor> output_layouts_;
  std::vector<hbSysMem*> allocations_;
};

}  // namespace

Vendor GetVendor() {
  return {.library_name = "libdnn",
          .chip = "bayes-e",
          .setting_values = {{"nv12_range", {"full", "limited"}},
                             {"rgb_input", {"int8", "uint8"}}},
          .create_model = []() -> std::unique_ptr<NpuModel> {
            return std::make_unique<DnnModel>();
          }};
}

}  // namespace kiln::plugins
