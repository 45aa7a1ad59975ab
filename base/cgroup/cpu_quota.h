#ifndef KILN_BASE_CGROUP_CPU_QUOTA_H_
#define KILN_BASE_CGROUP_CPU_QUOTA_H_

#include <filesystem>
#include <optional>

namespace kiln {

// The lowest CPU bandwidth limit of this process's cgroup and its visible
// ancestors, under cgroup v1 or v2, rounded up to whole CPUs. Empty if there is
// none. `root` is the directory that holds proc/ and the cgroup mounts.
std::optional<int> ReadCpuQuota(const std::filesystem::path& root);

}  // namespace kiln

#endif  // KILN_BASE_CGROUP_CPU_QUOTA_H_
