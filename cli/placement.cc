#include "cli/placement.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_format.h"

namespace kiln::cli {

std::string FormatPlacement(const InspectResult& contents) {
  std::string text;
  for (const SubgraphSummary& subgraph : contents.subgraphs) {
    absl::StrAppendFormat(
        &text, "%-13s %s on %s: %.1f%% of the MACs", "Subgraph", subgraph.name,
        subgraph.runner,
        100.0 * subgraph.mac_count / std::max<int64_t>(contents.mac_count, 1));
    if (subgraph.estimated_ms > 0) {
      absl::StrAppendFormat(&text, ", %.2f ms as estimated by %s",
                            subgraph.estimated_ms, subgraph.toolchain);
    }
    text += "\n";
  }
  std::map<std::string, std::vector<std::string>> names_by_reason;
  for (const format::CpuNode& node : contents.metadata.cpu_nodes())
    names_by_reason[node.reason()].push_back(node.name());
  for (const auto& [reason, names] : names_by_reason) {
    absl::StrAppendFormat(
        &text, "%-13s %s%s: %s\n", "On the CPU", names[0],
        names.size() > 1 ? absl::StrFormat(" and %d more", names.size() - 1)
                         : "",
        reason);
  }
  return text;
}

}  // namespace kiln::cli
