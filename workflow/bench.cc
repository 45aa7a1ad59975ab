#include "workflow/bench.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "npu/toolchain/simulator.h"
#include "workflow/json.h"
#include "workflow/model_parameters.h"

namespace kiln {

absl::StatusOr<BenchResult> BenchModel(const BenchRequest& request,
                                       const Callbacks& /*callbacks*/) {
  const absl::Time start = absl::Now();
  KILN_ASSIGN_OR_RETURN(const auto model,
                        OpenModel(request.model, {.isa = request.isa}));
  const double load_ms = absl::ToDoubleMilliseconds(absl::Now() - start);
  LatencyOptions options = request.options;
  SessionOptions& session = options.session;
  if (session.threads == 0) {
    session.threads =
        session.cpus.empty() ? AvailableCpus() : session.cpus.size();
  }
  KILN_ASSIGN_OR_RETURN(const Latency latency, MeasureLatency(model, options));
  const int64_t batch_size = std::max<int64_t>(options.batch, 1);
  return BenchResult{.model_name = model->metadata().name(),
                     .isa = std::string(model->isa()),
                     .thread_count = session.threads,
                     .measured = options.batch > 0        ? "batch to outputs"
                                 : options.source.empty() ? "tensor to outputs"
                                                          : "frame to results",
                     .batch_size = batch_size,
                     .load_ms = load_ms,
                     .frames_per_second = 1000 * batch_size / latency.mean,
                     .latency = latency,
                     .simulated = npu::IsSimulated(*model)};
}

void DeclareParameters(BenchRequest& request, Parameters& parameters) {
  LatencyOptions& options = request.options;
  parameters.Add(
      "--source", &options.source,
      "An image or a video: time from a decoded frame to its results");
  parameters
      .Add("--batch", &options.batch,
           "Time batches of this many tensors, for the most frames a second")
      .Within(1, 4096);
  parameters.Add("--cpus", &options.session.cpus,
                 "Keep the threads on these CPUs, such as 4,5");
  parameters.Add("--seconds", &options.seconds, "How long to measure")
      .Within(0, 3600);
  parameters.Add("--runs", &options.runs, "Measure this many runs instead")
      .Within(1, 1e7);
  parameters.Add("--warmup", &options.warmup_runs, "Runs before measuring")
      .Within(0, 1e7);
  DeclareRuntimeParameters(request.isa, options.session.threads, parameters);
  DeclareSimulatorParameter(request.model, parameters);
  DeclareModelParameters(request.model, parameters).help =
      "A .kiln file, or an ONNX file to run in float";
}

std::string ToJson(const BenchResult& result) {
  const Latency& latency = result.latency;
  return SerializeJson({{"isa", result.isa},
                        {"simulated", result.simulated},
                        {"threads", result.thread_count},
                        {"measured", result.measured},
                        {"runs", latency.runs},
                        {"batch", result.batch_size},
                        {"load_ms", result.load_ms},
                        {"fps", result.frames_per_second},
                        {"latency_ms",
                         {{"p50", latency.p50},
                          {"p90", latency.p90},
                          {"p99", latency.p99},
                          {"max", latency.max},
                          {"min", latency.min},
                          {"mean", latency.mean}}}});
}

}  // namespace kiln
