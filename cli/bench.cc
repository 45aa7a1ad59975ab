#include "workflow/bench.h"

#include "absl/strings/str_format.h"
#include "cli/subcommands.h"

namespace kiln::cli {
namespace {

Summary Summarize(const BenchRequest& /*request*/, const BenchResult& result) {
  const Latency& latency = result.latency;
  return {absl::StrFormat(
      "%s, %s: %s, %d thread%s, %d runs\n"
      "p50 %.3f ms   p90 %.3f ms   p99 %.3f ms   max %.3f ms   %.1f frames/s%s",
      result.model_name, result.measured, result.isa, result.thread_count,
      result.thread_count == 1 ? "" : "s", latency.runs, latency.p50,
      latency.p90, latency.p99, latency.max, result.frames_per_second,
      result.simulated
          ? "\nSimulated: these are the times of the vendor's "
            "simulator. `kiln perf` gives its estimate for the chip."
          : "")};
}

}  // namespace

Command MakeBench() { return MakeCommand(BenchModel, Summarize); }

}  // namespace kiln::cli
