#ifndef KILN_NPU_QUANTIZE_H_
#define KILN_NPU_QUANTIZE_H_

#include "absl/status/statusor.h"
#include "compiler/quantize/options.h"
#include "compiler/targets/target.h"
#include "npu/partition.h"

namespace kiln::npu {

// Returns partition.graph, with the same nodes and value ids, in which the
// subgraphs hold int8 weights and round wherever the target's chip does. Each
// activation has one scale. The CPU's nodes stay float.
absl::StatusOr<Graph> QuantizeSubgraphs(const Partition& partition,
                                        const Target& target,
                                        const Calibration& calibration,
                                        const CompileOptions& options);

}  // namespace kiln::npu

#endif  // KILN_NPU_QUANTIZE_H_
