#include "farm/report/job_baseline.h"

#include <string>

#include "base/status.h"

namespace kiln::farm {

absl::StatusOr<std::optional<Baseline>> FetchJobBaseline(LabApi& lab,
                                                         const Job& job) {
  if (job.baseline_sha256().empty()) return std::nullopt;
  const std::string subject = "the baseline " + job.baseline_job();
  KILN_ASSIGN_OR_RETURN(const std::string bytes,
                        About(subject, FetchBlob(lab, job.baseline_sha256())));
  Baseline baseline;
  KILN_REQUIRE(baseline.ParseFromString(bytes), subject, " does not parse");
  return baseline;
}

}  // namespace kiln::farm
