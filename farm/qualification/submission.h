#ifndef KILN_FARM_QUALIFICATION_SUBMISSION_H_
#define KILN_FARM_QUALIFICATION_SUBMISSION_H_

#include "farm/protocol/run.pb.h"
#include "farm/qualification/candidate.h"
#include "farm/qualification/request.h"

namespace kiln::farm {

// A JobSpec's run: the candidate's, with its format version, release, contract,
// calibration set and the warnings so far. Call it after the last step that can
// warn.
Run DescribeSubmission(const QualificationRequest& request,
                       const ReleaseCandidate& candidate);

}  // namespace kiln::farm

#endif  // KILN_FARM_QUALIFICATION_SUBMISSION_H_
