#ifndef KILN_NPU_TARGET_H_
#define KILN_NPU_TARGET_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/targets/target.h"
#include "runtime/format/op.pb.h"

namespace kiln::npu {

// The built-in target of this name, which must have a toolchain.
absl::StatusOr<Target> FindNpuTarget(std::string_view name);

// What a compiled subgraph records of the target's toolchain.
format::Delegate::Toolchain DescribeToolchain(const Target& target);

}  // namespace kiln::npu

#endif  // KILN_NPU_TARGET_H_
