#ifndef KILN_VERIFY_DIAGNOSE_DIAGNOSIS_H_
#define KILN_VERIFY_DIAGNOSE_DIAGNOSIS_H_

#include "absl/status/status.h"
#include "verify/diagnose/stages.h"
#include "verify/diagnose/verification.h"

namespace kiln {

// Adds to `result` what needs no further inference: the causes that the
// files show, and the images that differ most.
void SummarizeLoss(const DiagnosisContext& context, Verification& result);

// Then adds the stages, the preprocessing that explains the outputs, and the
// layers' errors. Neither function changes the verdict.
absl::Status LocateLoss(const DiagnosisContext& context, Verification& result);

}  // namespace kiln

#endif  // KILN_VERIFY_DIAGNOSE_DIAGNOSIS_H_
