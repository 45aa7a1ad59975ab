// A strict fake of librknnrt's general API. The library converts types itself,
// so a model's types and quantization are ignored.

#include <rknn_api.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "npu/plugins/testing/fake_device.h"

namespace {

using kiln::plugins::FakeModel;
using kiln::plugins::FakeTensor;

struct RknnContext {
  FakeModel model;
  // Set by rknn_inputs_set, then moved by rknn_run, then consumed.
  std::vector<std::vector<float>> inputs = {};
  std::vector<std::vector<float>> results = {};
  bool holds_outputs = false;
};

kiln::plugins::FakeDevice rknn_device;
std::map<rknn_context, RknnContext> rknn_contexts;
rknn_context last_rknn_handle = 0;

RknnContext& FindContext(rknn_context handle) {
  FAKE_REQUIRE(rknn_contexts.contains(handle));
  return rknn_contexts.at(handle);
}

template <typename Result>
Result& CastResult(void* result, uint32_t size) {
  FAKE_REQUIRE(size == sizeof(Result));
  return *static_cast<Result*>(result);
}

void DescribeTensor(const std::vector<FakeTensor>& tensors,
                    rknn_tensor_attr& attributes) {
  const FakeTensor& tensor = tensors.at(attributes.index);
  std::snprintf(attributes.name, sizeof(attributes.name), "%s",
                tensor.name.c_str());
  attributes.n_dims = static_cast<uint32_t>(tensor.shape.size());
  std::ranges::copy(tensor.shape, attributes.dims);
  attributes.fmt =
      tensor.layout == "nhwc" ? RKNN_TENSOR_NHWC : RKNN_TENSOR_NCHW;
  if (tensor.shape.size() != 4) attributes.fmt = RKNN_TENSOR_UNDEFINED;
}

std::vector<float> ReadRknnInput(const FakeTensor& tensor,
                                 const rknn_input& input) {
  const bool is_float = input.type == RKNN_TENSOR_FLOAT32;
  const int64_t count = tensor.CountElements();
  FAKE_REQUIRE(input.pass_through == 0 &&
               (is_float || input.type == RKNN_TENSOR_UINT8));
  FAKE_REQUIRE(input.size == count * (is_float ? 4 : 1));
  FAKE_REQUIRE(input.fmt == (tensor.shape.size() == 4 ? RKNN_TENSOR_NHWC
                                                      : RKNN_TENSOR_UNDEFINED));
  const int64_t channel_count =
      tensor.shape.size() == 4 ? tensor.shape[tensor.layout == "nhwc" ? 3 : 1]
                               : 1;
  const int64_t pixel_count = count / tensor.shape[0] / channel_count;
  std::vector<float> values;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t plane = i / pixel_count;
    const int64_t index =
        (plane / channel_count * pixel_count + i % pixel_count) *
            channel_count +
        plane % channel_count;
    values.push_back(is_float ? static_cast<const float*>(input.buf)[index]
                              : static_cast<float>(static_cast<const uint8_t*>(
                                    input.buf)[index]));
  }
  return values;
}

}  // namespace

#define RETURN_IF_RKNN_FAULT() \
  if (rknn_device.ShouldFail(__func__)) return RKNN_ERR_TIMEOUT

kiln::plugins::FakeDevice* GetFakeDevice() { return &rknn_device; }

// NOLINTBEGIN(readability-identifier-naming)
int rknn_init(rknn_context* handle, void* data, uint32_t size, uint32_t flags,
              rknn_init_extend* extend) {
  // The handle means nothing after a failure.
  *handle = ++last_rknn_handle;
  RETURN_IF_RKNN_FAULT();
  FAKE_REQUIRE(size > 0 && flags == 0 && extend == nullptr);
  const FakeModel model({static_cast<const char*>(data), size});
  if (model.inputs.empty()) return RKNN_ERR_MODEL_INVALID;
  if (model.fault == "chip") return RKNN_ERR_TARGET_PLATFORM_UNMATCH;
  if (model.fault == "driver") return RKNN_ERR_DEVICE_UNMATCH;
  rknn_contexts.emplace(*handle, RknnContext{model});
  ++rknn_device.resource_count;
  return 0;
}

int rknn_destroy(rknn_context handle) {
  FAKE_REQUIRE(!FindContext(handle).holds_outputs);
  rknn_contexts.erase(handle);
  --rknn_device.resource_count;
  RETURN_IF_RKNN_FAULT();
  return 0;
}

int rknn_query(rknn_context handle, rknn_query_cmd command, void* result,
               uint32_t size) {
  const FakeModel& model = FindContext(handle).model;
  RETURN_IF_RKNN_FAULT();
  if (command == RKNN_QUERY_SDK_VERSION) {
    auto& version = CastResult<rknn_sdk_version>(result, size);
    std::snprintf(version.api_version, sizeof(version.api_version),
                  "2.5.0 (fake)");
    std::snprintf(version.drv_version, sizeof(version.drv_version), "0.9.8");
  } else if (command == RKNN_QUERY_IN_OUT_NUM) {
    auto& counts = CastResult<rknn_input_output_num>(result, size);
    counts.n_input = static_cast<uint32_t>(model.inputs.size());
    counts.n_output = static_cast<uint32_t>(model.outputs.size());
  } else {
    FAKE_REQUIRE(command == RKNN_QUERY_INPUT_ATTR ||
                 command == RKNN_QUERY_OUTPUT_ATTR);
    DescribeTensor(
        command == RKNN_QUERY_INPUT_ATTR ? model.inputs : model.outputs,
        CastResult<rknn_tensor_attr>(result, size));
  }
  return 0;
}

int rknn_set_core_mask(rknn_context handle, rknn_core_mask mask) {
  FindContext(handle);
  RETURN_IF_RKNN_FAULT();
  const std::map<rknn_core_mask, std::string> names = {
      {RKNN_NPU_CORE_0, "0"},
      {RKNN_NPU_CORE_1, "1"},
      {RKNN_NPU_CORE_2, "2"},
      {RKNN_NPU_CORE_0_1_2, "all"}};
  rknn_device.cores = names.at(mask);
  return 0;
}

int rknn_inputs_set(rknn_context handle, uint32_t count, rknn_input* inputs) {
  RknnContext& context = FindContext(handle);
  context.inputs.clear();
  RETURN_IF_RKNN_FAULT();
  FAKE_REQUIRE(count == context.model.inputs.size());
  for (uint32_t i = 0; i < count; ++i) {
    FAKE_REQUIRE(inputs[i].index == i);
    context.inputs.push_back(ReadRknnInput(context.model.inputs[i], inputs[i]));
  }
  return 0;
}

int rknn_run(rknn_context handle, rknn_run_extend* extend) {
  RknnContext& context = FindContext(handle);
  FAKE_REQUIRE(!context.inputs.empty() && !context.holds_outputs &&
               extend == nullptr);
  context.results.clear();
  RETURN_IF_RKNN_FAULT();
  context.results.swap(context.inputs);
  return 0;
}

int rknn_outputs_get(rknn_context handle, uint32_t count, rknn_output* outputs,
                     rknn_output_extend* extend) {
  RknnContext& context = FindContext(handle);
  FAKE_REQUIRE(!context.results.empty() && extend == nullptr);
  RETURN_IF_RKNN_FAULT();
  FAKE_REQUIRE(count == context.model.outputs.size());
  for (uint32_t k = 0; k < count; ++k) {
    const rknn_output& output = outputs[k];
    const int64_t element_count = context.model.outputs[k].CountElements();
    FAKE_REQUIRE(output.index == k && output.want_float == 1 &&
                 output.is_prealloc == 1);
    FAKE_REQUIRE(output.size == element_count * 4);
    const std::vector<float>& values =
        context.results[k % context.results.size()];
    for (int64_t i = 0; i < element_count; ++i)
      static_cast<float*>(output.buf)[i] = values[i % values.size()];
  }
  context.results.clear();
  context.holds_outputs = true;
  return 0;
}

int rknn_outputs_release(rknn_context handle, uint32_t count,
                         rknn_output* /*outputs*/) {
  RknnContext& context = FindContext(handle);
  FAKE_REQUIRE(context.holds_outputs && count == context.model.outputs.size());
  context.holds_outputs = false;
  RETURN_IF_RKNN_FAULT();
  return 0;
}
// NOLINTEND(readability-identifier-naming)
