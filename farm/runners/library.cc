#include "farm/runners/library.h"

#include <system_error>

#include "farm/protocol/checks.h"
#include "farm/protocol/limits.h"
#include "runtime/backends/delegate/plugin.h"
#include "runtime/backends/delegate/subgraphs.h"
#include "runtime/format/file.h"

namespace kiln::farm {

std::map<std::string, std::filesystem::path> FindRunners(
    const std::filesystem::path& directory) {
  std::map<std::string, std::filesystem::path> runners = FindPlugins(directory);
  std::erase_if(runners, [](const auto& entry) {
    return !CheckName("runner", entry.first).ok();
  });
  runners[kKilnRunner] = "";
  return runners;
}

std::filesystem::path RunnersBeside(const std::filesystem::path& agent) {
  std::error_code ignored;
  return canonical(agent, ignored).parent_path() / "runners";
}

std::map<std::string, std::filesystem::path> FindAgentRunners(
    const std::filesystem::path& agent,
    const std::filesystem::path& directory) {
  auto runners =
      FindRunners(directory.empty() ? kDefaultRunnerDirectory : directory);
  runners.merge(FindRunners(RunnersBeside(agent)));
  return runners;
}

std::set<std::string> ListSubgraphRunners(std::string_view bytes,
                                          std::string_view model_name) {
  const absl::StatusOr<format::File> file = ParseFile(bytes, model_name);
  if (!file.ok() || file->models_size() != 1) return {};
  std::set<std::string> runners;
  for (const format::StoredNode& node : file->models(0).nodes()) {
    if (node.op().has_delegate()) runners.insert(node.op().delegate().runner());
  }
  return runners;
}

}  // namespace kiln::farm
