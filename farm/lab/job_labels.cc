#include "farm/lab/job_labels.h"

#include "absl/strings/str_cat.h"

namespace kiln::farm {

std::string DescribePolicy(const Job& job) {
  if (!job.order().has_policy()) return "";
  const PolicyLabel& policy = job.order().policy();
  if (job.result().simulated()) return policy.name() + " (simulated)";
  if (!policy.release()) return policy.name() + " (not a release)";
  return policy.name() == "release" ? "release" : policy.name() + " (release)";
}

absl::Status CheckHasEvidence(const Job& job) {
  if (job.removal() != Job::NOT_REMOVED) {
    return absl::NotFoundError(
        absl::StrCat("the evidence of job ", job.id(), " was removed by ",
                     job.removal() == Job::EXPIRED ? "`retention` in lab.yaml"
                                                   : "`kiln farm remove`"));
  }
  if (job.state() == Job::DONE && job.slots().empty())
    return absl::UnavailableError(absl::StrCat(job.id(), ": ", job.cause()));
  return absl::OkStatus();
}

}  // namespace kiln::farm
