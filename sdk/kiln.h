#ifndef KILN_SDK_KILN_H_
#define KILN_SDK_KILN_H_

// Kiln's runtime for C99, and for any language that can call C.
//
// A function that can fail returns NULL if it did not, and otherwise an error
// to free. Any number of threads may use one model at once. Later releases only
// add functions and constants: these structures keep their layout.

// NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size):
// this is C.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct KilnError KilnError;
typedef struct KilnModel KilnModel;
typedef struct KilnResults KilnResults;
typedef struct KilnOutputs KilnOutputs;

// Such as "0.3.0".
const char* kiln_version(void);

// One line, which lasts as long as the error.
const char* kiln_error_message(const KilnError* error);
// Each function that frees also takes NULL.
void kiln_error_free(KilnError* error);

// Zeros are the defaults.
typedef struct KilnOptions {
  // For each call. Zero means one for each available CPU.
  int32_t threads;
  // The lowest score to report. Zero means the model's own.
  float score;
  // An instruction set. NULL means the fastest; all give the same bytes.
  const char* isa;
  // Chooses among the models of a file that `kiln pack` made.
  const char* name;
} KilnOptions;

// `options` may be NULL.
KilnError* kiln_model_load(const char* path, const KilnOptions* options,
                           KilnModel** model);
// The same for a model with delegated subgraphs. `runner_directory` holds
// NAME.so for each runner that they name. NULL means /opt/kiln/runners.
KilnError* kiln_model_load_with_runners(const char* path,
                                        const KilnOptions* options,
                                        const char* runner_directory,
                                        KilnModel** model);
void kiln_model_free(KilnModel* model);

// Pictures in, results out.

enum KilnPixelFormat {
  KILN_RGB,
  KILN_BGR,
  KILN_GRAY,
  KILN_NV12,
  KILN_NV21,
  KILN_I420,
  KILN_YUYV
};

enum KilnYuvSpace {
  // As the model was compiled, with --yuv.
  KILN_YUV_OF_MODEL,
  KILN_BT601_LIMITED,
  KILN_BT601_FULL,
  KILN_BT709_LIMITED,
  KILN_BT709_FULL
};

// 8 bits a channel. The fields after `data` may be zero.
typedef struct KilnImage {
  int32_t width;
  int32_t height;
  // A KilnPixelFormat.
  int32_t format;
  const uint8_t* data;
  // Bytes from one row to the next. Zero means no padding.
  int64_t stride;
  // A KilnYuvSpace.
  int32_t yuv;
  // The other planes. One that is NULL starts where the last one ends.
  const uint8_t* chroma[2];
  int64_t chroma_stride;
} KilnImage;

typedef struct KilnKeypoint {
  float x, y, score;
} KilnKeypoint;

// An object's pixels within a rectangle of the picture, row by row: 1 on it, 0
// off it.
typedef struct KilnMask {
  int32_t left, top, width, height;
  const uint8_t* pixels;
} KilnMask;

// A detection or a class. What the model does not give is zero.
typedef struct KilnResult {
  int32_t label;
  const char* name;
  float score;
  // In the picture's pixels.
  float left, top, right, bottom;
  KilnMask mask;
  const KilnKeypoint* keypoints;
  size_t keypoint_count;
} KilnResult;

KilnError* kiln_run(const KilnModel* model, const KilnImage* image,
                    KilnResults** results);
// Best first, and NULL after the last. It lasts as long as `results`.
const KilnResult* kiln_result(const KilnResults* results, size_t index);
void kiln_results_free(KilnResults* results);

// Tensors in, tensors out.

enum KilnType {
  KILN_TYPE_FLOAT32,
  KILN_TYPE_UINT8,
  KILN_TYPE_INT8,
  KILN_TYPE_INT16,
  KILN_TYPE_INT64,
  KILN_TYPE_INT32,
  KILN_TYPE_BOOL
};

// A row-major tensor.
typedef struct KilnArray {
  const char* name;
  // A KilnType.
  int32_t type;
  size_t rank;
  const int64_t* shape;
  // An element q stands for (q - zero_point) * scale.
  float scale;
  int32_t zero_point;
  const void* data;
  size_t bytes;
} KilnArray;

// What the model takes and gives, with no data; NULL after the last. They last
// as long as the model.
const KilnArray* kiln_model_input(const KilnModel* model, size_t index);
const KilnArray* kiln_model_output(const KilnModel* model, size_t index);

// Reads each input's type, shape and data in place. Copy kiln_model_input's
// tensor and set its `data`.
KilnError* kiln_execute(const KilnModel* model, const KilnArray* inputs,
                        size_t count, KilnOutputs** outputs);
// NULL after the last. It lasts as long as `outputs`.
const KilnArray* kiln_output(const KilnOutputs* outputs, size_t index);
void kiln_outputs_free(KilnOutputs* outputs);

#ifdef __cplusplus
}  // extern "C"
#endif

// NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size)

#endif  // KILN_SDK_KILN_H_
