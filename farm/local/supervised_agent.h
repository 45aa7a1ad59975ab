#ifndef KILN_FARM_LOCAL_SUPERVISED_AGENT_H_
#define KILN_FARM_LOCAL_SUPERVISED_AGENT_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/synchronization/notification.h"
#include "base/subprocess.h"
#include "farm/protocol/agent_api.h"

namespace kiln::farm {

// A kiln-agent process that is restarted if it exits or stops answering, as
// systemd does on a board. It resumes its soak from its journal, which records
// the gap. Calls are repeated until the new process answers.
class SupervisedAgent : public AgentApi {
 public:
  // A process that answers no call for `reply_timeout` is killed. `toolchain`
  // is the agent's --toolchain.
  static absl::StatusOr<std::unique_ptr<SupervisedAgent>> Launch(
      const std::filesystem::path& program,
      const std::filesystem::path& state_directory,
      absl::Duration reply_timeout,
      const std::filesystem::path& toolchain = {});
  ~SupervisedAgent() override;

  // Unavailable once the agent has failed too often to be restarted again.
  absl::Status GetSupervisionStatus() const;
  // One for each restart since the last call.
  std::vector<std::string> TakeWarnings();

  absl::StatusOr<UploadReply> Upload(const Chunk& chunk) override;
  absl::StatusOr<Chunk> Download(const DownloadRequest& request) override;
  absl::StatusOr<Description> Describe(absl::Duration timeout) override;
  absl::StatusOr<SelfTest> Flash(const SoakSpec& spec) override;
  absl::StatusOr<Board> Start(const SoakSpec& spec) override;
  absl::StatusOr<PullReply> Pull(const PullRequest& request) override;
  absl::Status Stop(const SoakName& name) override;
  absl::Status Release(const SoakName& name) override;
  absl::StatusOr<TraceReply> Trace(const TraceRequest& request) override;
  void CancelCalls() override;

 private:
  SupervisedAgent(std::vector<std::string> command,
                  absl::Duration reply_timeout)
      : command_(std::move(command)), reply_timeout_(reply_timeout) {}

  void Supervise();
  absl::StatusOr<std::unique_ptr<Child>> StartProcess();
  // Returns why the process has to be replaced, or OK on shutdown.
  absl::Status MonitorProcess(Child& process);
  std::shared_ptr<AgentApi> GetConnection() const;
  template <typename Call>
  std::invoke_result_t<Call, AgentApi&> CallWithRetries(const Call& call);

  const std::vector<std::string> command_;
  const absl::Duration reply_timeout_;
  mutable std::mutex mutex_;
  std::shared_ptr<AgentApi> connection_;
  absl::Status supervision_status_;
  std::vector<std::string> warnings_;
  std::atomic<int64_t> cancellation_count_ = 0;
  absl::Notification first_start_ended_;
  absl::Notification stopping_;
  // Starts every process, since a Child ends with the thread that started it.
  std::thread thread_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_LOCAL_SUPERVISED_AGENT_H_
