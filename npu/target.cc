#include "npu/target.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "npu/toolchain/toolchain.h"

namespace kiln::npu {

absl::StatusOr<Target> FindNpuTarget(std::string_view name) {
  const std::vector<std::string> names = ListToolchainTargets();
  KILN_REQUIRE(std::ranges::contains(names, name),
               "--toolchain needs --target ", absl::StrJoin(names, " or "));
  return FindTarget(name);
}

format::Delegate::Toolchain DescribeToolchain(const Target& target) {
  format::Delegate::Toolchain record;
  record.set_name(target.toolchain().name());
  record.set_version(target.toolchain().version());
  record.set_chip(target.toolchain().chip());
  record.set_target(target.name());
  return record;
}

}  // namespace kiln::npu
