#ifndef KILN_FARM_LAB_JOB_LABELS_H_
#define KILN_FARM_LAB_JOB_LABELS_H_

#include <string>

#include "absl/status/status.h"
#include "farm/protocol/lab.pb.h"

// What a stored job's fields mean to its users.
namespace kiln::farm {

// Such as "release", "smoke (not a release)" or "release (simulated)". Empty if
// the policy is unknown.
std::string DescribePolicy(const Job& job);

// NotFound, with the reason, if the job's evidence was removed. Unavailable if
// it stands for a schedule's failure to submit, and so never had any.
absl::Status CheckHasEvidence(const Job& job);

}  // namespace kiln::farm

#endif  // KILN_FARM_LAB_JOB_LABELS_H_
