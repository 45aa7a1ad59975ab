// A runner for tests: a YOLO head with two classes and three anchors, of which
// the first scores the input's first two numbers. Its model is the text
// "GAIN OFFSET FIRST PERIOD LENGTH": from the run FIRST on, the first LENGTH of
// each PERIOD runs give score * GAIN + OFFSET. Runs count from 0.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "farm/runners/runner_api.h"

enum { kAnchorCount = 3, kFirstScore = 4 * kAnchorCount, kValueCount = 18 };

struct Session {
  float gain, offset;
  long first_run, period, length, run_count;
  float values[kValueCount];
  struct KilnTensor output;
};

static void* Open(const struct KilnOpenOptions* options, char* error) {
  static const int64_t kShape[] = {1, 6, kAnchorCount};
  char script[64];
  snprintf(script, sizeof(script), "%.*s", (int)options->model_bytes,
           (const char*)options->model);
  struct Session* session = calloc(1, sizeof(struct Session));
  char* next = script;
  session->gain = strtof(next, &next);
  session->offset = strtof(next, &next);
  session->first_run = strtol(next, &next, 10);
  session->period = strtol(next, &next, 10);
  session->length = strtol(next, &next, 10);
  session->output =
      (struct KilnTensor){KILN_FLOAT32, 3, kShape, session->values};
  return session;
}

static const char* Describe(void* session) { return "scripted detector"; }

static size_t Run(void* opaque, const struct KilnTensor* input,
                  const struct KilnTensor** outputs, char* error) {
  static const float kBoxes[kFirstScore] = {16, 48, 48, 16, 48, 16,
                                            20, 20, 20, 20, 20, 20};
  struct Session* session = opaque;
  const float* x = input->data;
  const float scores[] = {x[0], 0.01f, 0.01f, x[1], 0.01f, 0.01f};
  memcpy(session->values, kBoxes, sizeof(kBoxes));
  const long run = session->run_count++ - session->first_run;
  const int is_faulty = run >= 0 && session->period > 0 &&
                        run % session->period < session->length;
  for (int i = 0; i < kValueCount - kFirstScore; ++i) {
    session->values[kFirstScore + i] =
        is_faulty ? scores[i] * session->gain + session->offset : scores[i];
  }
  *outputs = &session->output;
  return 1;
}

const struct KilnRunner* KilnGetRunner(void) {
  static const struct KilnRunner kRunner = {
      KILN_RUNNER_VERSION, Open, Describe, Run, NULL, free};
  return &kRunner;
}
