#include "runtime/backends/delegate/plugin.h"

#include <dlfcn.h>

#include <cstddef>
#include <cstring>
#include <system_error>

#include "base/status.h"
#include "base/typed_text.h"

namespace kiln {

std::map<std::string, std::filesystem::path> FindPlugins(
    const std::filesystem::path& directory) {
  std::map<std::string, std::filesystem::path> libraries;
  std::error_code ignored;
  for (const std::filesystem::path& file :
       std::filesystem::directory_iterator(directory, ignored)) {
    if (file.extension() == ".so")
      libraries.emplace(file.stem(), std::filesystem::absolute(file, ignored));
  }
  return libraries;
}

absl::StatusOr<Plugin> LoadPlugin(const std::filesystem::path& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle != nullptr ? dlsym(handle, "KilnGetRunner") : nullptr;
  KILN_REQUIRE(entry != nullptr, absl::NullSafeStringView(dlerror()));
  const KilnRunner* api = reinterpret_cast<decltype(&KilnGetRunner)>(entry)();
  KILN_REQUIRE(api != nullptr, library.string(),
               ": KilnGetRunner returned NULL");
  KILN_REQUIRE(api->version >= 1 && api->version <= KILN_RUNNER_VERSION,
               library.string(), ": has runner interface version ",
               api->version, " and this Kiln loads up to ", KILN_RUNNER_VERSION,
               "; upgrade Kiln");
  Plugin plugin;
  std::memcpy(&plugin.api, api,
              api->version == 1 ? offsetof(KilnRunner, run_inputs)
                                : sizeof(KilnRunner));
  KILN_REQUIRE(api->open != nullptr && api->describe != nullptr &&
                   (api->run != nullptr || plugin.api.run_inputs != nullptr) &&
                   api->close != nullptr,
               library.string(),
               ": open, describe, run and close must not be NULL");
  const auto settings_path =
      std::filesystem::path(library).replace_extension(".conf");
  std::error_code ignored;
  if (!std::filesystem::exists(settings_path, ignored)) return plugin;
  KILN_ASSIGN_OR_RETURN(const auto lines, ReadLines(settings_path));
  for (const TextLine& line : lines)
    absl::StrAppend(&plugin.settings, line.text, "\n");
  return plugin;
}

}  // namespace kiln
