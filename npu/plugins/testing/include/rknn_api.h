#ifndef KILN_NPU_PLUGINS_TESTING_INCLUDE_RKNN_API_H_
#define KILN_NPU_PLUGINS_TESTING_INCLUDE_RKNN_API_H_

// The names that rk3588.cc uses from librknnrt, for fake_rknn.cc. Values and
// struct layouts are not the vendor's, so nothing built with this runs on a
// board. tools/test_npu_plugins repeats the tests with the vendor's header.

#include <cstdint>

// NOLINTBEGIN
#define RKNN_MAX_DIMS 8

using rknn_context = uint64_t;

enum {
  RKNN_ERR_DEVICE_UNAVAILABLE = -100,
  RKNN_ERR_DEVICE_UNMATCH,
  RKNN_ERR_INCOMPATILE_OPTIMIZATION_LEVEL_VERSION,
  RKNN_ERR_INCOMPATILE_PRE_COMPILE_MODEL,
  RKNN_ERR_MALLOC_FAIL,
  RKNN_ERR_MODEL_INVALID,
  RKNN_ERR_TARGET_PLATFORM_UNMATCH,
  RKNN_ERR_TIMEOUT,
};
enum rknn_query_cmd {
  RKNN_QUERY_IN_OUT_NUM,
  RKNN_QUERY_INPUT_ATTR,
  RKNN_QUERY_OUTPUT_ATTR,
  RKNN_QUERY_SDK_VERSION,
};
enum rknn_core_mask {
  RKNN_NPU_CORE_0,
  RKNN_NPU_CORE_0_1_2,
  RKNN_NPU_CORE_1,
  RKNN_NPU_CORE_2,
};
enum rknn_tensor_format {
  RKNN_TENSOR_NCHW,
  RKNN_TENSOR_NHWC,
  RKNN_TENSOR_UNDEFINED
};
enum rknn_tensor_type { RKNN_TENSOR_FLOAT32, RKNN_TENSOR_UINT8 };

struct rknn_sdk_version {
  char api_version[64], drv_version[64];
};
struct rknn_input_output_num {
  uint32_t n_input, n_output;
};
struct rknn_tensor_attr {
  char name[64];
  uint32_t dims[RKNN_MAX_DIMS], index, n_dims;
  rknn_tensor_format fmt;
};
struct rknn_input {
  void* buf;
  uint32_t index, size;
  rknn_tensor_format fmt;
  rknn_tensor_type type;
  uint8_t pass_through;
};
struct rknn_output {
  void* buf;
  uint32_t index, size;
  uint8_t is_prealloc, want_float;
};
struct rknn_init_extend;
struct rknn_output_extend;
struct rknn_run_extend;

extern "C" {
int rknn_init(rknn_context*, void*, uint32_t, uint32_t, rknn_init_extend*);
int rknn_destroy(rknn_context);
int rknn_query(rknn_context, rknn_query_cmd, void*, uint32_t);
int rknn_set_core_mask(rknn_context, rknn_core_mask);
int rknn_inputs_set(rknn_context, uint32_t, rknn_input*);
int rknn_run(rknn_context, rknn_run_extend*);
int rknn_outputs_get(rknn_context, uint32_t, rknn_output*, rknn_output_extend*);
int rknn_outputs_release(rknn_context, uint32_t, rknn_output*);
}
// NOLINTEND

#endif  // KILN_NPU_PLUGINS_TESTING_INCLUDE_RKNN_API_H_
