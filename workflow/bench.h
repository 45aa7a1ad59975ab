#ifndef KILN_WORKFLOW_BENCH_H_
#define KILN_WORKFLOW_BENCH_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "verify/latency/latency.h"
#include "verify/models/open_model.h"
#include "workflow/callbacks.h"

namespace kiln {

struct BenchRequest {
  ModelRequest model;
  // Empty selects the fastest.
  std::string isa;
  // Zero threads is one for each of `session.cpus`, or else for each CPU.
  LatencyOptions options = {.session = {.threads = 0}};
};

struct BenchResult {
  std::string model_name;
  std::string isa;
  int thread_count = 0;
  // What one run covers, such as "frame to results".
  std::string measured;
  int64_t batch_size = 1;
  double load_ms = 0;
  double frames_per_second = 0;
  Latency latency;
  // If so, the times are a vendor's simulator's, and say nothing of a chip.
  bool simulated = false;
};

// `kiln bench`.
absl::StatusOr<BenchResult> BenchModel(const BenchRequest& request,
                                       const Callbacks& callbacks = {});

void DeclareParameters(BenchRequest& request, Parameters& parameters);
std::string ToJson(const BenchResult& result);

}  // namespace kiln

#endif  // KILN_WORKFLOW_BENCH_H_
