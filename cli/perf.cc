#include "workflow/perf.h"

#include "absl/strings/str_format.h"
#include "cli/subcommands.h"
#include "npu/toolchain/simulator.h"

namespace kiln::cli {
namespace {

Summary Summarize(const PerfRequest& /*request*/, const PerfResult& result) {
  if (const auto* estimate = std::get_if<ModelEstimate>(&result.report))
    return {FormatEstimate(*estimate)};
  const auto& profile = std::get<ModelProfile>(result.report);
  std::string text = absl::StrFormat(
      "%7s %6s %7s %7s %7s  %-9s %-15s %-12s %-15s %s\n", "ms", "time", "MMAC",
      "MB", "ceiling", "op", "", "kernel", "output", "name");
  for (const LayerProfile& layer : profile.layers) {
    absl::StrAppendFormat(
        &text, "%7.3f %5.1f%% %7.1f %7.2f %6.0f%%  %-9s %-15s %-12s %-15s %s\n",
        layer.milliseconds, 100 * layer.time_fraction, layer.mac_count / 1e6,
        layer.bytes / 1e6, 100 * layer.ceiling_fraction, layer.op, layer.detail,
        layer.kernel, layer.output_shape, layer.name);
  }
  if (profile.vendor_estimate_ms) {
    absl::StrAppendFormat(
        &text,
        "%7.3f ms on the NPU by the vendor's estimate, and %.3f ms measured on "
        "this machine's CPU (%s)\n%s",
        *profile.vendor_estimate_ms,
        profile.total_ms - *profile.vendor_estimate_ms, profile.isa,
        npu::kSimulatedNote);
    return {text};
  }
  absl::StrAppendFormat(&text, "%7.3f ms in all on %s, %.0f%% of the ceiling",
                        profile.total_ms, profile.isa,
                        100 * profile.ceiling_fraction);
  return {text};
}

}  // namespace

Command MakePerf() { return MakeCommand(ProfileModel, Summarize); }

}  // namespace kiln::cli
