#ifndef KILN_FARM_CONTROLLER_REQUEST_HANDLER_H_
#define KILN_FARM_CONTROLLER_REQUEST_HANDLER_H_

#include <functional>
#include <mutex>
#include <string>

#include "farm/controller/admission.h"
#include "farm/controller/controller.h"
#include "farm/protocol/agent_api.h"
#include "farm/protocol/lab_api.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {

// Serves users' calls. All but Trace only read and write the store.
class RequestHandler : public LabApi {
 public:
  // Returns the agent of one of this controller's boards, or null.
  using AgentLookup = std::function<AgentApi*(const std::string& board)>;

  // Calls `on_change` when a call gives the controller work.
  RequestHandler(LabStore& store, const ControllerOptions& options,
                 std::function<void()> on_change, AgentLookup find_agent);

  // For LabStatus.trouble.
  void SetTrouble(std::string trouble);

  absl::StatusOr<UploadReply> Upload(const Chunk& chunk) override;
  absl::StatusOr<Chunk> Download(const DownloadRequest& request) override;
  absl::Status Submit(const Job& request) override;
  absl::StatusOr<Job> Cancel(const JobName& name) override;
  absl::StatusOr<Job> Remove(const RemoveRequest& request) override;
  absl::StatusOr<LabStatus> GetStatus(const JobName& name) override;
  absl::StatusOr<ReadReply> Read(const ReadRequest& request) override;
  absl::Status SetSchedule(const Schedule& request) override;
  absl::Status SetQuarantine(const Quarantine& request) override;
  absl::StatusOr<TraceReply> Trace(const TraceRequest& request) override;

 protected:
  const Admission& admission() const { return admission_; }

 private:
  absl::Status QueueJob(LabState& state, Job job) const;
  absl::Status UpdateState(absl::FunctionRef<absl::Status(LabState&)> change);

  LabStore& store_;
  const Admission admission_;
  const decltype(ControllerOptions::remove_job) remove_job_;
  const std::function<void()> on_change_;
  const AgentLookup find_agent_;
  std::mutex mutex_;
  std::string trouble_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_REQUEST_HANDLER_H_
