#include "base/cgroup/cpu_quota.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr int kUnlimited = std::numeric_limits<int>::max();

bool ListsCpuController(std::string_view controllers) {
  return absl::StrContains(absl::StrCat(",", controllers, ","), ",cpu,");
}

// Each line of /proc/self/cgroup is "ID:CONTROLLERS:PATH".
fs::path ReadCgroupPath(const fs::path& root, bool is_v2) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 &&
        (is_v2 ? fields[1].empty() : ListsCpuController(fields[1]))) {
      return fields[2];
    }
  }
  return {};
}

fs::path UnescapeMountPath(std::string_view text) {
  return absl::StrReplaceAll(
      text,
      {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

// No limit is "max" in v2, which does not parse, and -1 in v1.
int ReadCgroupLimit(const fs::path& directory, bool is_v2) {
  int64_t quota_us = 0;
  int64_t period_us = 0;
  if (is_v2) {
    std::ifstream(directory / "cpu.max") >> quota_us >> period_us;
  } else {
    std::ifstream(directory / "cpu.cfs_quota_us") >> quota_us;
    std::ifstream(directory / "cpu.cfs_period_us") >> period_us;
  }
  if (quota_us <= 0 || period_us <= 0) return kUnlimited;
  return static_cast<int>(
      std::min<int64_t>((quota_us - 1) / period_us + 1, kUnlimited));
}

// A line of mountinfo is "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE
// OPTIONS"; see proc_pid_mountinfo(5).
int ReadMountLimit(const fs::path& root, std::string_view line) {
  const std::vector<std::string_view> fields = absl::StrSplit(line, ' ');
  if (fields.size() < 10) return kUnlimited;
  const std::string_view type = fields[fields.size() - 3];
  const bool is_v2 = type == "cgroup2";
  if (!is_v2 && (type != "cgroup" || !ListsCpuController(fields.back())))
    return kUnlimited;
  // A container's mount starts at its own cgroup, not at the hierarchy's root.
  const fs::path relative =
      ReadCgroupPath(root, is_v2)
          .lexically_relative(UnescapeMountPath(fields[3]));
  if (relative.empty() || *relative.begin() == "..") return kUnlimited;
  fs::path directory = root / UnescapeMountPath(fields[4]).relative_path();
  int limit = ReadCgroupLimit(directory, is_v2);
  for (const fs::path& component : relative) {
    directory /= component;
    limit = std::min(limit, ReadCgroupLimit(directory, is_v2));
  }
  return limit;
}

}  // namespace

std::optional<int> ReadCpuQuota(const fs::path& root) {
  int limit = kUnlimited;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);)
    limit = std::min(limit, ReadMountLimit(root, line));
  return limit == kUnlimited ? std::nullopt : std::optional(limit);
}

}  // namespace kiln
