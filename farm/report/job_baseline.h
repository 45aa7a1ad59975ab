#ifndef KILN_FARM_REPORT_JOB_BASELINE_H_
#define KILN_FARM_REPORT_JOB_BASELINE_H_

#include <optional>

#include "absl/status/statusor.h"
#include "farm/analysis/baseline.pb.h"
#include "farm/protocol/lab_api.h"

namespace kiln::farm {

// The baseline that the lab chose when it queued `job`, if any. Every report of
// the job must use it, so that all give one verdict.
absl::StatusOr<std::optional<Baseline>> FetchJobBaseline(LabApi& lab,
                                                         const Job& job);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_JOB_BASELINE_H_
