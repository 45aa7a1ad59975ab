#ifndef KILN_RUNTIME_BACKENDS_DELEGATE_RUNNER_API_H_
#define KILN_RUNTIME_BACKENDS_DELEGATE_RUNNER_API_H_

// The C interface between Kiln and an inference runtime. This header is
// all that a runner needs of Kiln; docs/runners.md shows how to write one.
//
// It is stable: later versions only add members at the ends of these structs,
// and Kiln loads runners of its own version or any earlier one.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KILN_RUNNER_VERSION 2
// The size of each `error` buffer, for one line and its terminating zero.
#define KILN_RUNNER_ERROR_BYTES 512

// The one element type that decoders read.
#define KILN_FLOAT32 0
// Since version 2: the type of an encoded image.
#define KILN_UINT8 1

// How an input reaches the runner. For any but the first, Kiln passes 8-bit
// pixels, and the vendor's model must have the normalization folded in.
// NOLINTBEGIN(readability-identifier-naming): C names
enum KilnEncoding {
  // The float32 tensor.
  KILN_ENCODING_FLOAT = 0,
  // N x H x W x C, with the channels in the source's order, or reversed.
  KILN_ENCODING_PIXELS = 1,
  KILN_ENCODING_REVERSED_PIXELS = 2,
  // N x (H * 3 / 2) x W: BT.601 luma, then interleaved U and V.
  KILN_ENCODING_NV12_FULL_RANGE = 3,
  KILN_ENCODING_NV12_LIMITED_RANGE = 4,
  // Only in a KilnTensorSpec: the input is an image, and the runner chooses.
  KILN_ENCODING_ANY = -1,
};
// NOLINTEND(readability-identifier-naming)

// A float tensor of the source model or of the subgraph.
struct KilnTensorSpec {
  // Its name in the vendor's model, or "" if its index there is the same.
  const char* name;
  int32_t rank;
  const int64_t* shape;
  // A KilnEncoding. KILN_ENCODING_FLOAT for an output.
  int32_t encoding;
  // For an image: whether `shape` is N x H x W x C rather than N x C x H x W,
  // and whether its first channel is blue.
  int32_t channels_last;
  int32_t bgr;
};

// Row-major, with no padding.
struct KilnTensor {
  int32_t type;
  int32_t rank;
  const int64_t* shape;
  const void* data;
};

// Valid only during `open`.
struct KilnOpenOptions {
  // The model's file, or a delegated subgraph's bytes. It is untrusted input.
  const void* model;
  size_t model_bytes;
  // At least 1.
  int32_t threads;
  // The text of NAME.conf beside the runner on the board, or "".
  const char* settings;

  // Since version 2. What the model was compiled for and by, such as "rk3588"
  // and "2.5.0". Each is "" if Kiln does not know.
  const char* chip;
  const char* toolchain_version;
  // What each run passes and must return. A count is 0 if Kiln does not know.
  const struct KilnTensorSpec* inputs;
  size_t input_count;
  const struct KilnTensorSpec* outputs;
  size_t output_count;
};

// One thread at a time calls these for a session; a process may have several
// sessions. In a soak, each runs in a child process under a watchdog, so a
// crash or a hang is recorded and harms nothing else.
struct KilnRunner {
  // KILN_RUNNER_VERSION.
  uint32_t version;
  // Returns a session, or NULL after filling `error`.
  void* (*open)(const struct KilnOpenOptions* options, char* error);
  // What does the work, such as a driver and its version, for the report.
  const char* (*describe)(void* session);
  // `input` is the float tensor that the source model takes. Points `outputs`
  // at the source model's outputs, in its order and shapes, which stay valid
  // until the next call. Returns how many, or 0 after filling `error`.
  size_t (*run)(void* session, const struct KilnTensor* input,
                const struct KilnTensor** outputs, char* error);
  // May be NULL. A test of the runtime's own: returns 1 if it passes, or 0
  // after filling `error`.
  int (*self_test)(void* session, char* error);
  void (*close)(void* session);

  // Since version 2. May be NULL. It replaces `run`, which may then be NULL,
  // and takes any number of inputs.
  size_t (*run_inputs)(void* session, const struct KilnTensor* inputs,
                       size_t input_count, const struct KilnTensor** outputs,
                       char* error);
  // Since version 2. The KilnEncoding of input `index`, which must be its
  // spec's unless that is KILN_ENCODING_ANY. NULL means float for all.
  int32_t (*get_input_encoding)(void* session, size_t index);
};

// What a runner's shared library exports.
__attribute__((visibility("default"))) const struct KilnRunner* KilnGetRunner(
    void);

#ifdef __cplusplus
}
#endif

#endif  // KILN_RUNTIME_BACKENDS_DELEGATE_RUNNER_API_H_
