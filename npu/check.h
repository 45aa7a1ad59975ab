#ifndef KILN_NPU_CHECK_H_
#define KILN_NPU_CHECK_H_

#include "absl/status/statusor.h"
#include "compiler/check.h"

namespace kiln::npu {

// CheckModel for a compile with the target's toolchain: each node's placement
// is "npu", or "float" with the reason that it stays on the CPU.
absl::StatusOr<ModelCheck> CheckPlacement(const SourceModel& source,
                                          const Target& target);

}  // namespace kiln::npu

#endif  // KILN_NPU_CHECK_H_
