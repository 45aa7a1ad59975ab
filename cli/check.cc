#include "workflow/check.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/subcommands.h"

namespace kiln::cli {
namespace {

Summary Summarize(const CheckRequest& request, const CheckResult& result) {
  const ModelCheck& check = result.check;
  const Target& target = result.target;
  std::string text = absl::StrFormat("%-10s %8s  %-20s %s\n", "placement",
                                     "MMAC", "operator", "node");
  for (const NodeCheck& node : check.nodes) {
    absl::StrAppendFormat(
        &text, "%-10s %8s  %-20s %s%s\n", node.placement,
        node.multiplies > 0 ? absl::StrFormat("%.1f", node.multiplies / 1e6)
                            : "",
        node.type, node.name,
        node.fallback.empty() ? "" : "  (CPU: " + node.fallback + ")");
  }
  absl::StrAppendFormat(
      &text,
      "\nNodes   %s\nWork    %.1f million multiply-adds, %.1f%% on integers\n"
      "Memory  about %.2f MB of weights, and %.2f MB for each session\n",
      absl::StrJoin(result.placement_counts, ", ", absl::PairFormatter(" x")),
      check.multiplies / 1e6,
      100.0 * check.integer_multiplies / std::max<int64_t>(check.multiplies, 1),
      check.weight_bytes / 1e6, check.arena_bytes / 1e6);
  if (!request.model.toolchain.empty()) {
    absl::StrAppend(&text, "With ", target.toolchain().name(), ", ",
                    result.cpu_fallback_count, " nodes stay on the CPU.\n");
  } else if (!target.operators().empty()) {
    absl::StrAppend(&text, "On ", target.name(), ", ",
                    result.cpu_fallback_count, " nodes would fall to the CPU.");
    absl::StrAppend(&text,
                    target.advisory().empty()
                        ? ""
                        : " This is advice from " + target.advisory() +
                              "; its compiler has the last word.",
                    "\n");
  }
  for (const std::string& blocker : check.blockers)
    absl::StrAppend(&text, "Cannot compile: ", blocker, "\n");
  text += check.blockers.empty()
              ? "It compiles."
              : "The figures cover only what comes before the blockers.";
  for (const SharedScale& shared : result.shared_scales)
    absl::StrAppend(&text, "\nBadly quantized: ", shared.message, ".");
  return {text, result.compiles() ? ExitStatus::kDone : ExitStatus::kFail};
}

}  // namespace

Command MakeCheck() { return MakeCommand(CheckSourceModel, Summarize); }

}  // namespace kiln::cli
