#include "verify/datasets/pictures.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/folder.h"

namespace kiln {

namespace fs = std::filesystem;

fs::path PortablePath(std::string text) {
  std::ranges::replace(text, '\\', '/');
  return text;
}

fs::path FolderHolding(const fs::path& name,
                       std::span<const fs::path> folders) {
  const auto found = std::ranges::find_if(
      folders, [&](const fs::path& folder) { return Exists(folder / name); });
  return found == folders.end() ? folders.front() : *found;
}

std::vector<Sample> SamplesOf(std::span<const fs::path> pictures) {
  std::vector<Sample> samples;
  std::map<CocoId, int> uses;
  for (const fs::path& path : pictures) {
    const std::string stem = path.stem().string();
    int64_t number = 0;
    const bool numeric = std::ranges::all_of(stem, absl::ascii_isdigit) &&
                         absl::SimpleAtoi(stem, &number);
    samples.push_back({.path = path, .id = numeric ? CocoId(number) : stem});
    ++uses[samples.back().id];
  }
  for (Sample& sample : samples) {
    if (uses[sample.id] > 1) sample.id = sample.path.string();
  }
  std::ranges::stable_sort(samples, {}, &Sample::id);
  return samples;
}

}  // namespace kiln
