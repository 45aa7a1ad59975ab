#ifndef KILN_WORKFLOW_FARM_JOBS_H_
#define KILN_WORKFLOW_FARM_JOBS_H_

#include <string>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "farm/client/client.h"
#include "farm/protocol/lab.pb.h"
#include "workflow/callbacks.h"

namespace kiln {

struct FarmStatusRequest {
  farm::LabPlace lab;
  // Empty selects the queue and the latest jobs.
  std::string job_id;
};

struct FarmCancelRequest {
  farm::LabPlace lab;
  std::string job_id;
};

struct FarmRemoveRequest {
  farm::LabPlace lab;
  std::string job_id;
  bool force = false;
};

struct FarmJobsResult {
  farm::LabStatus status;
};

// `kiln farm status`.
absl::StatusOr<FarmJobsResult> GetFarmJobs(const FarmStatusRequest& request,
                                           const Callbacks& callbacks = {});

// `kiln farm cancel`. Returns the job's status afterwards.
absl::StatusOr<FarmJobsResult> CancelFarmJob(const FarmCancelRequest& request,
                                             const Callbacks& callbacks = {});

// `kiln farm remove`. Returns the job's status afterwards.
absl::StatusOr<FarmJobsResult> RemoveFarmJob(const FarmRemoveRequest& request,
                                             const Callbacks& callbacks = {});

void DeclareParameters(FarmStatusRequest& request, Parameters& parameters);
void DeclareParameters(FarmCancelRequest& request, Parameters& parameters);
void DeclareParameters(FarmRemoveRequest& request, Parameters& parameters);
std::string ToJson(const FarmJobsResult& result);

}  // namespace kiln

#endif  // KILN_WORKFLOW_FARM_JOBS_H_
