#include "workflow/farm_jobs.h"

#include "base/status.h"
#include "farm/protocol/json.h"
#include "workflow/json.h"
#include "workflow/lab_parameters.h"

namespace kiln {

absl::StatusOr<FarmJobsResult> GetFarmJobs(const FarmStatusRequest& request,
                                           const Callbacks& /*callbacks*/) {
  KILN_ASSIGN_OR_RETURN(const auto lab, farm::ConnectToLab(request.lab));
  FarmJobsResult result;
  KILN_ASSIGN_OR_RETURN(result.status, farm::AskStatus(*lab, request.job_id));
  return result;
}

absl::StatusOr<FarmJobsResult> CancelFarmJob(const FarmCancelRequest& request,
                                             const Callbacks& /*callbacks*/) {
  KILN_ASSIGN_OR_RETURN(const auto lab, farm::ConnectToLab(request.lab));
  KILN_RETURN_IF_ERROR(farm::CancelJob(*lab, request.job_id).status());
  FarmJobsResult result;
  KILN_ASSIGN_OR_RETURN(result.status, farm::AskStatus(*lab, request.job_id));
  return result;
}

absl::StatusOr<FarmJobsResult> RemoveFarmJob(const FarmRemoveRequest& request,
                                             const Callbacks& /*callbacks*/) {
  KILN_ASSIGN_OR_RETURN(const auto lab, farm::ConnectToLab(request.lab));
  farm::RemoveRequest removal;
  removal.set_job(request.job_id);
  removal.set_force(request.force);
  KILN_RETURN_IF_ERROR(lab->Remove(removal).status());
  FarmJobsResult result;
  KILN_ASSIGN_OR_RETURN(result.status, farm::AskStatus(*lab, request.job_id));
  return result;
}

void DeclareParameters(FarmStatusRequest& request, Parameters& parameters) {
  parameters.Add("job", &request.job_id, "A job's id");
  DeclareLabParameters(request.lab.address, request.lab.folder, parameters);
}

void DeclareParameters(FarmCancelRequest& request, Parameters& parameters) {
  parameters.Add("job", &request.job_id, "A job's id").Required();
  DeclareLabParameters(request.lab.address, request.lab.folder, parameters);
}

void DeclareParameters(FarmRemoveRequest& request, Parameters& parameters) {
  parameters.Add("job", &request.job_id, "A job's id").Required();
  parameters.Add("--force", &request.force,
                 "Also a release, a signed report or a schedule's baseline");
  DeclareLabParameters(request.lab.address, request.lab.folder, parameters);
}

std::string ToJson(const FarmJobsResult& result) {
  return SerializeJson(
      {{"jobs", Json::parse(farm::ToJson(result.status))["jobs"]}});
}

}  // namespace kiln
