// The runner for the RK3588's NPU, over Rockchip's librknnrt. It uses the
// general API, in which the library pads, quantizes and synchronizes caches.

#include <rknn_api.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "npu/plugins/device_tensor.h"
#include "npu/plugins/npu_session.h"
#include "npu/plugins/status.h"

#define RETURN_IF_RKNN_ERROR(function, ...) \
  PLUGIN_RETURN_IF_ERROR(ToRknnStatus(#function, function(__VA_ARGS__)))

namespace kiln::plugins {
namespace {

const char* DescribeRknnError(int code) {
  switch (code) {
    case RKNN_ERR_TIMEOUT:
      return "timeout";
    case RKNN_ERR_DEVICE_UNAVAILABLE:
      return "the NPU is unavailable; check its driver and your permissions";
    case RKNN_ERR_MALLOC_FAIL:
      return "out of memory";
    case RKNN_ERR_MODEL_INVALID:
      return "the model is not an .rknn file that this librknnrt can load";
    case RKNN_ERR_DEVICE_UNMATCH:
    case RKNN_ERR_INCOMPATILE_PRE_COMPILE_MODEL:
    case RKNN_ERR_INCOMPATILE_OPTIMIZATION_LEVEL_VERSION:
      return "the NPU driver does not match; upgrade it and librknnrt";
    case RKNN_ERR_TARGET_PLATFORM_UNMATCH:
      return "the model was compiled for another chip";
    default:
      return "librknnrt prints the cause";
  }
}

Status ToRknnStatus(const char* function, int code) {
  PLUGIN_REQUIRE(code >= 0, function, " returned ", code, " (",
                 DescribeRknnError(code), ")");
  return {};
}

std::string ToString(std::span<const char> field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

class RknnModel final : public NpuModel {
 public:
  ~RknnModel() override {
    if (is_initialized_) rknn_destroy(context_);
  }

  Status Load(std::span<char> bytes, const Settings& settings) override {
    takes_pixels_ = settings.at("input") == "pixels";
    RETURN_IF_RKNN_ERROR(rknn_init, &context_, bytes.data(),
                         static_cast<uint32_t>(bytes.size()), 0, nullptr);
    is_initialized_ = true;
    rknn_sdk_version version = {};
    PLUGIN_RETURN_IF_ERROR(Query(RKNN_QUERY_SDK_VERSION, version));
    runtime_version = ToString(version.api_version);
    description = "librknnrt " + runtime_version + ", driver " +
                  ToString(version.drv_version);
    PLUGIN_RETURN_IF_ERROR(SelectCores(settings.at("cores")));

    rknn_input_output_num counts = {};
    PLUGIN_RETURN_IF_ERROR(Query(RKNN_QUERY_IN_OUT_NUM, counts));
    bindings_.resize(counts.n_input);
    rknn_inputs_.resize(counts.n_input);
    rknn_outputs_.resize(counts.n_output);
    for (uint32_t i = 0; i < counts.n_input; ++i) {
      rknn_tensor_attr attributes = {};
      PLUGIN_RETURN_IF_ERROR(
          QueryTensor(RKNN_QUERY_INPUT_ATTR, i, attributes, inputs));
      rknn_inputs_[i].index = i;
      rknn_inputs_[i].fmt = attributes.fmt;
    }
    for (uint32_t i = 0; i < counts.n_output; ++i) {
      rknn_tensor_attr attributes = {};
      PLUGIN_RETURN_IF_ERROR(
          QueryTensor(RKNN_QUERY_OUTPUT_ATTR, i, attributes, outputs));
    }
    return {};
  }

  Status BindInput(size_t index, const KilnTensorSpec& spec,
                   int32_t& encoding) override {
    rknn_input& input = rknn_inputs_[index];
    Shape shape = inputs[index].shape;
    const auto element_count = static_cast<uint32_t>(CountElements(shape));
    // librknnrt reports an ONNX input of rank 4 as N x H x W x C. Given NCHW
    // data, it may log an error, return success and run on stale memory.
    if (shape.size() == 4) {
      if (input.fmt == RKNN_TENSOR_NCHW)
        std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
      input.fmt = RKNN_TENSOR_NHWC;
    }
    if (spec.encoding == KILN_ENCODING_ANY
            ? takes_pixels_
            : spec.encoding != KILN_ENCODING_FLOAT) {
      PLUGIN_REQUIRE(shape == GetPixelShape(spec), "its N x H x W x C is ",
                     FormatShape(shape), " in the model, not ",
                     FormatShape(GetPixelShape(spec)));
      encoding = spec.encoding == KILN_ENCODING_REVERSED_PIXELS
                     ? KILN_ENCODING_REVERSED_PIXELS
                     : KILN_ENCODING_PIXELS;
      input.type = RKNN_TENSOR_UINT8;
      input.size = element_count;
      return {};
    }
    encoding = KILN_ENCODING_FLOAT;
    input.type = RKNN_TENSOR_FLOAT32;
    input.size = element_count * sizeof(float);
    if (shape.size() == 4 &&
        !(spec.channels_last != 0 && shape == GetPixelShape(spec))) {
      Binding& binding = bindings_[index];
      binding.staging.resize(element_count);
      binding.layout.strides = ComputeStrides(shape, sizeof(float));
      for (Shape* axes : {&shape, &binding.layout.strides})
        std::rotate(axes->begin() + 1, axes->begin() + 3, axes->end());
      binding.layout.shape = shape;
    }
    PLUGIN_REQUIRE(HasSameAxes(shape, GetShape(spec)), "it is ",
                   FormatShape(shape), " in the model, not ",
                   FormatShape(GetShape(spec)));
    return {};
  }

  Status Run(std::span<const void* const> input_data,
             std::span<float* const> output_data) override {
    for (size_t i = 0; i < input_data.size(); ++i) {
      Binding& binding = bindings_[i];
      // The library only reads it.
      rknn_inputs_[i].buf = const_cast<void*>(input_data[i]);
      if (binding.staging.empty()) continue;
      WriteFloats(static_cast<const float*>(input_data[i]), binding.layout,
                  binding.staging.data());
      rknn_inputs_[i].buf = binding.staging.data();
    }
    RETURN_IF_RKNN_ERROR(rknn_inputs_set, context_,
                         static_cast<uint32_t>(rknn_inputs_.size()),
                         rknn_inputs_.data());
    RETURN_IF_RKNN_ERROR(rknn_run, context_, nullptr);
    const auto output_count = static_cast<uint32_t>(output_data.size());
    for (uint32_t i = 0; i < output_count; ++i) {
      rknn_output& output = rknn_outputs_[i];
      output.index = i;
      output.want_float = 1;
      output.is_prealloc = 1;
      output.buf = output_data[i];
      output.size = static_cast<uint32_t>(CountElements(outputs[i].shape) *
                                          sizeof(float));
    }
    RETURN_IF_RKNN_ERROR(rknn_outputs_get, context_, output_count,
                         rknn_outputs_.data(), nullptr);
    RETURN_IF_RKNN_ERROR(rknn_outputs_release, context_, output_count,
                         rknn_outputs_.data());
    return {};
  }

 private:
  // Transposes an NCHW input to NHWC, unless `staging` is empty.
  struct Binding {
    DeviceTensor layout;
    std::vector<float> staging;
  };

  template <typename Result>
  Status Query(rknn_query_cmd command, Result& result) const {
    RETURN_IF_RKNN_ERROR(rknn_query, context_, command, &result,
                         sizeof(result));
    return {};
  }

  // Appends the tensor to `tensors`.
  Status QueryTensor(rknn_query_cmd command, uint32_t index,
                     rknn_tensor_attr& attributes,
                     std::vector<ModelTensor>& tensors) const {
    attributes.index = index;
    PLUGIN_RETURN_IF_ERROR(Query(command, attributes));
    PLUGIN_REQUIRE(attributes.n_dims <= RKNN_MAX_DIMS,
                   "librknnrt reports a tensor of rank ", attributes.n_dims);
    tensors.push_back({ToString(attributes.name),
                       {attributes.dims, attributes.dims + attributes.n_dims}});
    return CheckShape(tensors.back().shape);
  }

  Status SelectCores(const std::string& cores) const {
    if (cores == "auto") return {};
    const std::map<std::string, rknn_core_mask> masks = {
        {"0", RKNN_NPU_CORE_0},
        {"1", RKNN_NPU_CORE_1},
        {"2", RKNN_NPU_CORE_2},
        {"all", RKNN_NPU_CORE_0_1_2}};
    RETURN_IF_RKNN_ERROR(rknn_set_core_mask, context_, masks.at(cores));
    return {};
  }

  rknn_context context_ = 0;
  bool is_initialized_ = false;
  // For a model that was made without Kiln.
  bool takes_pixels_ = true;
  std::vector<Binding> bindings_;
  std::vector<rknn_input> rknn_inputs_;
  std::vector<rknn_output> rknn_outputs_;
};

}  // namespace

Vendor GetVendor() {
  return {.library_name = "librknnrt",
          .chip = "rk3588",
          .setting_values = {{"cores", {"auto", "0", "1", "2", "all"}},
                             {"input", {"pixels", "float"}}},
          .create_model = []() -> std::unique_ptr<NpuModel> {
            return std::make_unique<RknnModel>();
          }};
}

}  // namespace kiln::plugins
