#ifndef KILN_FARM_RUNNERS_LIBRARY_H_
#define KILN_FARM_RUNNERS_LIBRARY_H_

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace kiln::farm {

// By name, the library of each runner that a board offers: every NAME.so in
// `directory`, and "kiln" with an empty path. A name from the network is only
// ever looked up here.
std::map<std::string, std::filesystem::path> FindRunners(
    const std::filesystem::path& directory);

// Where an agent's own runners are.
std::filesystem::path RunnersBeside(const std::filesystem::path& agent);

// The runners that `agent` offers: those in `directory`, which by default is
// the installer's, and then those beside it.
std::map<std::string, std::filesystem::path> FindAgentRunners(
    const std::filesystem::path& agent,
    const std::filesystem::path& directory = {});

// The runners that the delegated subgraphs of a model name. Empty if `bytes`
// are not a .kiln file with such a model.
std::set<std::string> ListSubgraphRunners(std::string_view bytes,
                                          std::string_view model_name = "");

}  // namespace kiln::farm

#endif  // KILN_FARM_RUNNERS_LIBRARY_H_
