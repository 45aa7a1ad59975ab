#include "base/folder.h"

#include <algorithm>
#include <set>
#include <system_error>

#include "absl/strings/ascii.h"

namespace kiln {

namespace fs = std::filesystem;

std::string Ending(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool SameFile(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

absl::StatusOr<std::vector<fs::path>> ListFiles(
    const fs::path& folder, absl::FunctionRef<bool(const fs::path&)> wanted) {
  std::vector<fs::path> files;
  // In order, so that a folder with two names is always listed under the same.
  std::set<fs::path> pending = {folder};
  std::set<fs::path> visited;
  while (!pending.empty()) {
    const fs::path current = pending.extract(pending.begin()).value();
    std::error_code error;
    if (!visited.insert(fs::canonical(current, error)).second) continue;
    for (fs::directory_iterator entry(current, error);
         !error && entry != fs::directory_iterator(); entry.increment(error)) {
      if (entry->path().filename().string().starts_with('.')) continue;
      if (IsFolder(entry->path())) {
        pending.insert(entry->path());
      } else if (wanted(entry->path())) {
        files.push_back(entry->path());
      }
    }
    if (error) return absl::ErrnoToStatus(error.value(), current.string());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace kiln
