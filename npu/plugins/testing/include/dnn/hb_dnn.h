#ifndef KILN_NPU_PLUGINS_TESTING_INCLUDE_DNN_HB_DNN_H_
#define KILN_NPU_PLUGINS_TESTING_INCLUDE_DNN_HB_DNN_H_

// The names that rdk_x5.cc uses from libdnn, for fake_dnn.cc. Values and struct
// layouts are not the vendor's, so nothing built with this runs on a board.
// tools/test_npu_plugins repeats the tests with the vendor's header.

#include <cstdint>

// NOLINTBEGIN
#define HB_DNN_TENSOR_MAX_DIMENSIONS 8
#define HB_DNN_INITIALIZE_INFER_CTRL_PARAM(control) ((control)->more = 0)

using hbPackedDNNHandle_t = void*;
using hbDNNHandle_t = void*;
using hbDNNTaskHandle_t = void*;

enum { HB_SYS_MEM_CACHE_CLEAN, HB_SYS_MEM_CACHE_INVALIDATE };
enum { HB_DNN_LAYOUT_NCHW, HB_DNN_LAYOUT_NHWC };
enum { NONE, SCALE, SHIFT };
enum {
  HB_DNN_IMG_TYPE_BGR,
  HB_DNN_IMG_TYPE_NV12,
  HB_DNN_IMG_TYPE_NV12_SEPARATE,
  HB_DNN_IMG_TYPE_RGB,
  HB_DNN_IMG_TYPE_Y,
  HB_DNN_TENSOR_TYPE_F32,
  HB_DNN_TENSOR_TYPE_S16,
  HB_DNN_TENSOR_TYPE_S32,
  HB_DNN_TENSOR_TYPE_S64,
  HB_DNN_TENSOR_TYPE_S8,
  HB_DNN_TENSOR_TYPE_U8,
};

struct hbSysMem {
  uint32_t memSize;
  void* virAddr;
};
struct hbDNNTensorShape {
  int32_t numDimensions, dimensionSize[HB_DNN_TENSOR_MAX_DIMENSIONS];
};
struct hbDNNQuantiScale {
  int32_t scaleLen, zeroPointLen;
  float* scaleData;
  int8_t* zeroPointData;
};
struct hbDNNQuantiShift {
  uint8_t* shiftData;
  int32_t shiftLen;
};
struct hbDNNTensorProperties {
  int32_t alignedByteSize, quantiType, quantizeAxis, tensorLayout, tensorType;
  int32_t stride[HB_DNN_TENSOR_MAX_DIMENSIONS];
  hbDNNTensorShape alignedShape, validShape;
  hbDNNQuantiScale scale;
  hbDNNQuantiShift shift;
};
struct hbDNNTensor {
  hbDNNTensorProperties properties;
  hbSysMem sysMem[2];
};
struct hbDNNInferCtrlParam {
  int32_t more;
};

extern "C" {
int32_t hbSysAllocCachedMem(hbSysMem*, uint32_t);
int32_t hbSysFlushMem(hbSysMem*, int32_t);
int32_t hbSysFreeMem(hbSysMem*);
const char* hbDNNGetVersion();
int32_t hbDNNInitializeFromDDR(hbPackedDNNHandle_t*, const void**, int32_t*,
                               int32_t);
int32_t hbDNNRelease(hbPackedDNNHandle_t);
int32_t hbDNNGetModelNameList(const char***, int32_t*, hbPackedDNNHandle_t);
int32_t hbDNNGetModelHandle(hbDNNHandle_t*, hbPackedDNNHandle_t, const char*);
int32_t hbDNNGetInputCount(int32_t*, hbDNNHandle_t);
int32_t hbDNNGetOutputCount(int32_t*, hbDNNHandle_t);
int32_t hbDNNGetInputName(const char**, hbDNNHandle_t, int32_t);
int32_t hbDNNGetOutputName(const char**, hbDNNHandle_t, int32_t);
int32_t hbDNNGetInputTensorProperties(hbDNNTensorProperties*, hbDNNHandle_t,
                                      int32_t);
int32_t hbDNNGetOutputTensorProperties(hbDNNTensorProperties*, hbDNNHandle_t,
                                       int32_t);
int32_t hbDNNInfer(hbDNNTaskHandle_t*, hbDNNTensor**, const hbDNNTensor*,
                   hbDNNHandle_t, hbDNNInferCtrlParam*);
int32_t hbDNNWaitTaskDone(hbDNNTaskHandle_t, int32_t);
int32_t hbDNNReleaseTask(hbDNNTaskHandle_t);
}
// NOLINTEND

#endif  // KILN_NPU_PLUGINS_TESTING_INCLUDE_DNN_HB_DNN_H_
