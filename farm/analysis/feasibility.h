#ifndef KILN_FARM_ANALYSIS_FEASIBILITY_H_
#define KILN_FARM_ANALYSIS_FEASIBILITY_H_

#include "absl/status/status.h"
#include "farm/analysis/policy.h"
#include "farm/protocol/soak.pb.h"

// What the gates of board_gates.h need, as far as it is known before a soak.
namespace kiln::farm {

// Fails if no board could pass `policy` with this soak. `spec` needs no blobs.
absl::Status CheckFeasibility(const Policy& policy, const SoakSpec& spec,
                              bool has_evaluations);

// `disk_bytes` leaves out the blobs.
BoardRequirements GetBoardRequirements(const Policy& policy,
                                       const SoakSpec& spec);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_FEASIBILITY_H_
