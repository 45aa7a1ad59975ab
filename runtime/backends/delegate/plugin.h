#ifndef KILN_RUNTIME_BACKENDS_DELEGATE_PLUGIN_H_
#define KILN_RUNTIME_BACKENDS_DELEGATE_PLUGIN_H_

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/backends/delegate/runner_api.h"

namespace kiln {

// A loaded runner library.
struct Plugin {
  // The members that the library's version lacks are null.
  KilnRunner api = {};
  // The non-blank lines of NAME.conf beside the library.
  std::string settings;
};

// The absolute path of every NAME.so in `directory`, by NAME. A name from a
// model file or from the network is only ever a key into this map.
std::map<std::string, std::filesystem::path> FindPlugins(
    const std::filesystem::path& directory);

// Loads `library` for the rest of the process's life.
absl::StatusOr<Plugin> LoadPlugin(const std::filesystem::path& library);

}  // namespace kiln

#endif  // KILN_RUNTIME_BACKENDS_DELEGATE_PLUGIN_H_
