// A strict fake of libdnn. Each buffer has a copy for the CPU and one for the
// device, which only a flush synchronizes. Padding holds garbage.

#include <dnn/hb_dnn.h>
#include <dnn/hb_dnn_status.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "npu/plugins/testing/fake_device.h"

namespace {

using kiln::plugins::FakeModel;
using kiln::plugins::FakeTensor;

constexpr uint8_t kGarbage = 0x5a;
constexpr size_t kGuardBytes = 64;

int32_t AlignUp(int32_t size, int32_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

struct DnnTensor : FakeTensor {
  DnnTensor(const FakeTensor& description, const std::string& fault)
      : FakeTensor(description) {
    const std::map<std::string, std::pair<int32_t, int32_t>> types = {
        {"y", {HB_DNN_IMG_TYPE_Y, 1}},
        {"nv12", {HB_DNN_IMG_TYPE_NV12, 1}},
        {"nv12_separate", {HB_DNN_IMG_TYPE_NV12_SEPARATE, 1}},
        {"rgb", {HB_DNN_IMG_TYPE_RGB, 1}},
        {"bgr", {HB_DNN_IMG_TYPE_BGR, 1}},
        {"s8", {HB_DNN_TENSOR_TYPE_S8, 1}},
        {"u8", {HB_DNN_TENSOR_TYPE_U8, 1}},
        {"s16", {HB_DNN_TENSOR_TYPE_S16, 2}},
        {"s32", {HB_DNN_TENSOR_TYPE_S32, 4}},
        {"s64", {HB_DNN_TENSOR_TYPE_S64, 8}},
        {"f32", {HB_DNN_TENSOR_TYPE_F32, 4}}};
    properties.tensorType = types.at(type).first;
    element_bytes = types.at(type).second;
    properties.tensorLayout =
        layout == "nhwc" ? HB_DNN_LAYOUT_NHWC : HB_DNN_LAYOUT_NCHW;
    SetAlignment();
    SetQuantization();
    if (fault == "short-buffer") properties.alignedByteSize /= 2;
    if (fault == "missing-scale") --properties.scale.scaleLen;
  }
  DnnTensor(const DnnTensor&) = delete;
  DnnTensor& operator=(const DnnTensor&) = delete;

  bool IsPlanar() const { return type == "y" || type.starts_with("nv12"); }
  bool IsColor() const { return type == "rgb" || type == "bgr"; }

  void SetAlignment() {
    std::vector<int32_t> aligned = shape;
    if (IsColor() && layout == "nhwc") {
      aligned = {shape[0], AlignUp(shape[1], 2), AlignUp(shape[2], 32), 4};
    } else if (IsPlanar()) {
      int32_t& width = aligned[layout == "nhwc" ? 2 : 3];
      width = AlignUp(width, 16);
    } else {
      aligned.back() = AlignUp(shape.back(), 16 / element_bytes);
    }
    const auto rank = static_cast<int32_t>(shape.size());
    properties.validShape.numDimensions = rank;
    properties.alignedShape.numDimensions = rank;
    strides.resize(rank);
    int32_t bytes = element_bytes;
    for (int axis = rank - 1; axis >= 0; --axis) {
      properties.validShape.dimensionSize[axis] = shape[axis];
      properties.alignedShape.dimensionSize[axis] = aligned[axis];
      properties.stride[axis] = IsPlanar() || IsColor() ? 0 : bytes;
      strides[axis] = bytes;
      bytes *= aligned[axis];
    }
    properties.alignedByteSize = type.starts_with("nv12") ? bytes / 2 : bytes;
  }

  // "tensor" has one scale. "channel" and "shift" have one for each channel.
  void SetQuantization() {
    properties.quantiType = NONE;
    properties.quantizeAxis =
        layout == "nhwc" ? static_cast<int32_t>(shape.size()) - 1 : 1;
    if (quantization.empty()) return;
    const int count =
        quantization == "tensor" ? 1 : shape[properties.quantizeAxis];
    for (int c = 0; c < count; ++c) {
      shifts.push_back(2 + c % 3);
      scales.push_back(std::ldexp(1.0f, -shifts.back()));
      zero_points.push_back(static_cast<int8_t>(
          quantization == "shift" ? 0 : c % 5 + (type == "u8" ? 100 : -3)));
    }
    if (quantization == "shift") {
      properties.quantiType = SHIFT;
      properties.shift.shiftLen = count;
      properties.shift.shiftData = shifts.data();
      return;
    }
    properties.quantiType = SCALE;
    properties.scale.scaleLen = properties.scale.zeroPointLen = count;
    properties.scale.scaleData = scales.data();
    properties.scale.zeroPointData = zero_points.data();
  }

  struct Element {
    int64_t offset = 0;
    float scale = 1;
    float zero_point = 0;
  };

  // `index` is row-major, and in N, C, H, W order for a color image.
  Element LocateElement(int64_t index) const {
    std::vector<int> axes;
    for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis)
      axes.push_back(axis);
    if (IsColor() && layout == "nhwc") axes = {2, 1, 3, 0};
    Element element;
    for (const int axis : axes) {
      const int64_t coordinate = index % shape[axis];
      index /= shape[axis];
      element.offset += coordinate * strides[axis];
      if (axis != properties.quantizeAxis || scales.empty()) continue;
      element.scale = scales[coordinate % scales.size()];
      element.zero_point = zero_points[coordinate % scales.size()];
    }
    return element;
  }

  template <typename Function>
  void DispatchOnType(const Function& function) const {
    if (type == "f32") return function(float{});
    if (type == "s32") return function(int32_t{});
    if (type == "s16") return function(int16_t{});
    if (type == "u8") return function(uint8_t{});
    function(int8_t{});
  }

  hbDNNTensorProperties properties = {};
  int32_t element_bytes = 0;
  std::vector<int32_t> strides;
  std::vector<float> scales;
  std::vector<int8_t> zero_points;
  std::vector<uint8_t> shifts;
};

struct DnnModel {
  std::string fault;
  std::list<DnnTensor> inputs;
  std::list<DnnTensor> outputs;
};

struct Allocation {
  // Followed by kGuardBytes.
  std::vector<uint8_t> cpu;
  std::vector<uint8_t> device;
};

struct Task {
  const DnnModel* model;
  const hbDNNTensor* inputs;
  const hbDNNTensor* outputs;
};

kiln::plugins::FakeDevice dnn_device;
std::list<DnnModel> dnn_models;
std::list<Task> dnn_tasks;
std::map<void*, Allocation> dnn_allocations;

template <typename T>
auto FindHandle(std::list<T>& objects, const void* handle) {
  const auto found = std::ranges::find(
      objects, handle, [](const T& object) -> const void* { return &object; });
  FAKE_REQUIRE(found != objects.end());
  return found;
}

const DnnTensor& GetTensor(const std::list<DnnTensor>& tensors, int32_t index) {
  FAKE_REQUIRE(index >= 0 && index < std::ssize(tensors));
  return *std::next(tensors.begin(), index);
}

Allocation& FindAllocation(const hbSysMem& memory) {
  FAKE_REQUIRE(dnn_allocations.contains(memory.virAddr));
  Allocation& allocation = dnn_allocations.at(memory.virAddr);
  FAKE_REQUIRE(std::count(allocation.cpu.end() - kGuardBytes,
                          allocation.cpu.end(), kGarbage) == kGuardBytes);
  return allocation;
}

std::vector<uint8_t>& GetDeviceMemory(const hbSysMem& memory,
                                      int64_t min_bytes) {
  Allocation& allocation = FindAllocation(memory);
  FAKE_REQUIRE(std::ssize(allocation.device) >= min_bytes);
  return allocation.device;
}

std::vector<float> ReadPlanarInput(const DnnTensor& tensor,
                                   const hbDNNTensor& given) {
  const int height_axis = tensor.layout == "nhwc" ? 1 : 2;
  const int64_t height = tensor.shape[height_axis];
  const int64_t width = tensor.shape[height_axis + 1];
  const int64_t stride =
      given.properties.alignedShape.dimensionSize[height_axis + 1];
  FAKE_REQUIRE(stride % 16 == 0 && stride >= width);
  std::vector<float> values;
  for (int64_t y = 0; y < (tensor.type == "y" ? height : height * 3 / 2); ++y) {
    const bool in_second_plane = tensor.type == "nv12_separate" && y >= height;
    const int64_t offset = (in_second_plane ? y - height : y) * stride;
    const uint8_t* row =
        GetDeviceMemory(given.sysMem[in_second_plane ? 1 : 0], offset + stride)
            .data() +
        offset;
    values.insert(values.end(), row, row + width);
  }
  return values;
}

std::vector<float> ReadInput(const DnnTensor& tensor,
                             const hbDNNTensor& given) {
  FAKE_REQUIRE(given.properties.tensorType == tensor.properties.tensorType);
  if (tensor.IsPlanar()) return ReadPlanarInput(tensor, given);
  FAKE_REQUIRE(
      std::ranges::equal(given.properties.alignedShape.dimensionSize,
                         tensor.properties.alignedShape.dimensionSize));
  const uint8_t* memory =
      GetDeviceMemory(given.sysMem[0], tensor.properties.alignedByteSize)
          .data();
  std::vector<float> values(tensor.CountElements());
  tensor.DispatchOnType([&](auto stored) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const DnnTensor::Element element = tensor.LocateElement(i);
      std::memcpy(&stored, memory + element.offset, sizeof(stored));
      const float zero_point = tensor.IsColor() ? -128 : element.zero_point;
      values[i] = (static_cast<float>(stored) - zero_point) * element.scale;
    }
  });
  return values;
}

void WriteOutput(const std::vector<float>& values, const DnnTensor& tensor,
                 const hbDNNTensor& given) {
  std::vector<uint8_t>& memory =
      GetDeviceMemory(given.sysMem[0], tensor.properties.alignedByteSize);
  std::ranges::fill(memory, kGarbage);
  tensor.DispatchOnType([&]<typename T>(T) {
    for (int64_t i = 0; i < tensor.CountElements(); ++i) {
      const DnnTensor::Element element = tensor.LocateElement(i);
      const auto stored = static_cast<T>(
          values[i % values.size()] / element.scale + element.zero_point);
      std::memcpy(&memory[element.offset], &stored, sizeof(T));
    }
  });
}

// A call that releases something does so even if it fails.
int32_t CountRelease(const char* function) {
  --dnn_device.resource_count;
  return dnn_device.ShouldFail(function) ? HB_DNN_TIMEOUT : 0;
}

}  // namespace

#define RETURN_IF_DNN_FAULT() \
  if (dnn_device.ShouldFail(__func__)) return HB_DNN_TIMEOUT

kiln::plugins::FakeDevice* GetFakeDevice() { return &dnn_device; }

// NOLINTBEGIN(readability-identifier-naming)
const char* hbDNNGetVersion() { return "1.24.5_(fake)"; }

const char* hbDNNGetErrorDesc(int32_t code) {
  return code == HB_DNN_TIMEOUT ? "timeout" : "rejected";
}

int32_t hbSysAllocCachedMem(hbSysMem* memory, uint32_t size) {
  RETURN_IF_DNN_FAULT();
  FAKE_REQUIRE(size > 0);
  Allocation allocation = {std::vector(size + kGuardBytes, kGarbage),
                           std::vector(size, kGarbage)};
  memory->virAddr = allocation.cpu.data();
  memory->memSize = size;
  dnn_allocations.emplace(memory->virAddr, std::move(allocation));
  ++dnn_device.resource_count;
  return 0;
}

int32_t hbSysFlushMem(hbSysMem* memory, int32_t flag) {
  Allocation& allocation = FindAllocation(*memory);
  RETURN_IF_DNN_FAULT();
  if (flag == HB_SYS_MEM_CACHE_CLEAN) {
    std::copy_n(allocation.cpu.begin(), allocation.device.size(),
                allocation.device.begin());
  } else {
    FAKE_REQUIRE(flag == HB_SYS_MEM_CACHE_INVALIDATE);
    std::ranges::copy(allocation.device, allocation.cpu.begin());
  }
  return 0;
}

int32_t hbSysFreeMem(hbSysMem* memory) {
  FindAllocation(*memory);
  FAKE_REQUIRE(dnn_tasks.empty());
  dnn_allocations.erase(memory->virAddr);
  return CountRelease(__func__);
}

int32_t hbDNNInitializeFromDDR(hbPackedDNNHandle_t* packed, const void** data,
                               int32_t* sizes, int32_t count) {
  RETURN_IF_DNN_FAULT();
  FAKE_REQUIRE(count == 1);
  const FakeModel text(
      {static_cast<const char*>(data[0]), static_cast<size_t>(sizes[0])});
  if (text.inputs.empty()) return HB_DNN_INVALID_MODEL;
  if (text.fault == "chip" || text.fault == "driver")
    return HB_DNN_INCOMPATIBLE_MODEL;
  DnnModel& model = dnn_models.emplace_back();
  model.fault = text.fault;
  for (const FakeTensor& tensor : text.inputs)
    model.inputs.emplace_back(tensor, "");
  for (const FakeTensor& tensor : text.outputs)
    model.outputs.emplace_back(tensor, text.fault);
  *packed = &model;
  ++dnn_device.resource_count;
  return 0;
}

int32_t hbDNNRelease(hbPackedDNNHandle_t packed) {
  FAKE_REQUIRE(dnn_tasks.empty());
  dnn_models.erase(FindHandle(dnn_models, packed));
  return CountRelease(__func__);
}

int32_t hbDNNGetModelNameList(const char*** names, int32_t* count,
                              hbPackedDNNHandle_t packed) {
  RETURN_IF_DNN_FAULT();
  static const char* model_names[] = {"first", "second"};
  *names = model_names;
  *count = FindHandle(dnn_models, packed)->fault == "two-models" ? 2 : 1;
  return 0;
}

int32_t hbDNNGetModelHandle(hbDNNHandle_t* handle, hbPackedDNNHandle_t packed,
                            const char* name) {
  RETURN_IF_DNN_FAULT();
  FAKE_REQUIRE(std::string(name) == "first");
  *handle = &*FindHandle(dnn_models, packed);
  return 0;
}

int32_t hbDNNGetInputCount(int32_t* count, hbDNNHandle_t handle) {
  RETURN_IF_DNN_FAULT();
  *count = static_cast<int32_t>(FindHandle(dnn_models, handle)->inputs.size());
  return 0;
}

int32_t hbDNNGetOutputCount(int32_t* count, hbDNNHandle_t handle) {
  RETURN_IF_DNN_FAULT();
  *count = static_cast<int32_t>(FindHandle(dnn_models, handle)->outputs.size());
  return 0;
}

int32_t hbDNNGetInputName(const char** name, hbDNNHandle_t handle,
                          int32_t index) {
  RETURN_IF_DNN_FAULT();
  *name = GetTensor(FindHandle(dnn_models, handle)->inputs, index).name.c_str();
  return 0;
}

int32_t hbDNNGetOutputName(const char** name, hbDNNHandle_t handle,
                           int32_t index) {
  RETURN_IF_DNN_FAULT();
  *name =
      GetTensor(FindHandle(dnn_models, handle)->outputs, index).name.c_str();
  return 0;
}

int32_t hbDNNGetInputTensorProperties(hbDNNTensorProperties* properties,
                                      hbDNNHandle_t handle, int32_t index) {
  RETURN_IF_DNN_FAULT();
  *properties =
      GetTensor(FindHandle(dnn_models, handle)->inputs, index).properties;
  return 0;
}

int32_t hbDNNGetOutputTensorProperties(hbDNNTensorProperties* properties,
                                       hbDNNHandle_t handle, int32_t index) {
  RETURN_IF_DNN_FAULT();
  *properties =
      GetTensor(FindHandle(dnn_models, handle)->outputs, index).properties;
  return 0;
}

int32_t hbDNNInfer(hbDNNTaskHandle_t* task, hbDNNTensor** outputs,
                   const hbDNNTensor* inputs, hbDNNHandle_t handle,
                   hbDNNInferCtrlParam* control) {
  RETURN_IF_DNN_FAULT();
  // A handle that is not null would add to an earlier task.
  FAKE_REQUIRE(*task == nullptr && control->more == 0);
  const DnnModel& model = *FindHandle(dnn_models, handle);
  dnn_tasks.push_back({&model, inputs, *outputs});
  *task = &dnn_tasks.back();
  ++dnn_device.resource_count;
  return 0;
}

// The outputs exist only after this call.
int32_t hbDNNWaitTaskDone(hbDNNTaskHandle_t handle, int32_t timeout) {
  RETURN_IF_DNN_FAULT();
  FAKE_REQUIRE(timeout > 0);
  const Task& task = *FindHandle(dnn_tasks, handle);
  std::vector<std::vector<float>> values;
  for (const DnnTensor& input : task.model->inputs)
    values.push_back(ReadInput(input, task.inputs[values.size()]));
  size_t index = 0;
  for (const DnnTensor& output : task.model->outputs) {
    WriteOutput(values[index % values.size()], output, task.outputs[index]);
    ++index;
  }
  return 0;
}

int32_t hbDNNReleaseTask(hbDNNTaskHandle_t task) {
  dnn_tasks.erase(FindHandle(dnn_tasks, task));
  return CountRelease(__func__);
}
// NOLINTEND(readability-identifier-naming)
