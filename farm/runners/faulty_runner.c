// A runner for tests, in plain C, whose "model" begins with the name of the
// fault that it has. Its two class scores are the input's first two numbers.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "farm/runners/runner_api.h"

enum { kFaultyFrame = 20 };

struct State {
  char fault[16];
  int frames;
  float scores[2];
  struct KilnTensor output;
};

static int Has(const struct State* state, const char* fault) {
  return strncmp(state->fault, fault, strlen(fault)) == 0;
}

static void SetLimit(int resource, rlim_t value) {
  const struct rlimit limit = {value, value};
  setrlimit(resource, &limit);
}

static void* WaitForever(void* unused) {
  for (;;) pause();
  return unused;
}

static void ConsumeResources(const struct State* state) {
  if (Has(state, "fd-limit")) SetLimit(RLIMIT_NOFILE, 48);
  if (Has(state, "fd-")) open("/dev/null", O_RDONLY);
  pthread_t thread;
  for (int i = 0; i < 4 && Has(state, "thread-leak"); ++i)
    pthread_create(&thread, NULL, WaitForever, NULL);
  if (Has(state, "address-limit") && state->frames == kFaultyFrame) {
    // Leaves 8 MiB.
    char text[64] = "";
    const int file = open("/proc/self/statm", O_RDONLY);
    if (read(file, text, sizeof(text) - 1) > 0)
      SetLimit(RLIMIT_AS, strtoull(text, NULL, 10) * getpagesize() + (8 << 20));
    close(file);
  }
}

static void* Open(const struct KilnOpenOptions* options, char* error) {
  static const int64_t kShape[] = {1, 2};
  struct State* state = calloc(1, sizeof(struct State));
  const size_t most = sizeof(state->fault) - 1;
  memcpy(state->fault, options->model,
         options->model_bytes < most ? options->model_bytes : most);
  state->output = (struct KilnTensor){KILN_FLOAT32, 2, kShape, state->scores};
  return state;
}

static const char* Describe(void* session) { return "faulty"; }

static size_t Run(void* session, const struct KilnTensor* input,
                  const struct KilnTensor** outputs, char* error) {
  struct State* state = session;
  usleep(1000);
  memcpy(state->scores, input->data, sizeof(state->scores));
  *outputs = &state->output;
  if (Has(state, "noisy")) state->scores[1] *= 1 + state->frames % 7 * 1e-3f;
  ConsumeResources(state);
  if (Has(state, "biased")) state->scores[0] *= 0.87f;
  if (Has(state, "wrong")) state->scores[1] += 100;
  if (++state->frames != kFaultyFrame) return 1;
  if (Has(state, "flip")) state->scores[0] = -state->scores[0];
  if (Has(state, "stall")) usleep(300000);
  if (Has(state, "crash")) raise(SIGKILL);
  if (Has(state, "hang")) {
    signal(SIGTERM, SIG_IGN);
    pause();
  }
  snprintf(error, KILN_RUNNER_ERROR_BYTES, "out of luck");
  return Has(state, "error") ? 0 : 1;
}

static int SelfTest(void* session, char* error) {
  if (Has(session, "dead")) raise(SIGKILL);
  snprintf(error, KILN_RUNNER_ERROR_BYTES, "wrong digest");
  return !Has(session, "self-test");
}

const struct KilnRunner* KilnGetRunner(void) {
  static const struct KilnRunner kRunner = {
      KILN_RUNNER_VERSION, Open, Describe, Run, SelfTest, free};
  return &kRunner;
}
