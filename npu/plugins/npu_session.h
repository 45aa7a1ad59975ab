#ifndef KILN_NPU_PLUGINS_NPU_SESSION_H_
#define KILN_NPU_PLUGINS_NPU_SESSION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "npu/plugins/device_tensor.h"
#include "npu/plugins/status.h"
#include "runtime/backends/delegate/runner_api.h"

// The vendor-independent part of an NPU runner. It implements KilnGetRunner,
// and one other source file implements GetVendor.
namespace kiln::plugins {

// A tensor of the vendor's model.
struct ModelTensor {
  std::string name;
  Shape shape;
};

// The value of each key of NAME.conf, with the defaults filled in.
using Settings = std::map<std::string, std::string>;

// A model in a vendor's runtime. Indices are in that model's order. The
// destructor releases whatever was acquired, after any failure too.
class NpuModel {
 public:
  virtual ~NpuModel() = default;

  // Fills the members below. `bytes` is not empty, and outlives the model.
  virtual Status Load(std::span<char> bytes, const Settings& settings) = 0;

  // Prepares the input for `spec`, and sets `encoding` to a KilnEncoding that
  // the model takes. An error need not name the tensor.
  virtual Status BindInput(size_t index, const KilnTensorSpec& spec,
                           int32_t& encoding) = 0;

  // Each input is row-major in its encoding, and each output is row-major.
  virtual Status Run(std::span<const void* const> input_data,
                     std::span<float* const> output_data) = 0;

  std::vector<ModelTensor> inputs;
  std::vector<ModelTensor> outputs;
  // Starts with MAJOR.MINOR.
  std::string runtime_version;
  std::string description;
};

struct Vendor {
  // Of the vendor's runtime, such as "libdnn".
  std::string library_name;
  // As in KilnOpenOptions.
  std::string chip;
  // The allowed values of each setting. The first is the default.
  std::map<std::string, std::vector<std::string>> setting_values;
  std::unique_ptr<NpuModel> (*create_model)();
};

Vendor GetVendor();

inline std::span<const int64_t> GetShape(const KilnTensorSpec& spec) {
  return {spec.shape, static_cast<size_t>(spec.rank)};
}

// N x H x W x C, for a `spec` of rank 4.
Shape GetPixelShape(const KilnTensorSpec& spec);

}  // namespace kiln::plugins

#endif  // KILN_NPU_PLUGINS_NPU_SESSION_H_
