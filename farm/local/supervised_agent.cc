#include "farm/local/supervised_agent.h"

#include <optional>
#include <sstream>
#include <utility>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"
#include "farm/protocol/text.h"
#include "farm/transport/agent_rpc.h"

namespace kiln::farm {
namespace {

constexpr absl::Duration kMonitorInterval = absl::Milliseconds(100);
// Counting probes, not time, ignores a suspension of this process.
constexpr int kMaxFailedProbes = 6;
// The supervisor gives up on this many processes in a row that each lasted less
// than kStableUptime.
constexpr int kMaxConsecutiveFailures = 5;
constexpr absl::Duration kStableUptime = absl::Minutes(2);

const absl::Status& GetCallStatus(const absl::Status& status) { return status; }

template <typename T>
const absl::Status& GetCallStatus(const absl::StatusOr<T>& result) {
  return result.status();
}

}  // namespace

absl::StatusOr<std::unique_ptr<SupervisedAgent>> SupervisedAgent::Launch(
    const std::filesystem::path& program,
    const std::filesystem::path& state_directory, absl::Duration reply_timeout,
    const std::filesystem::path& toolchain) {
  std::vector<std::string> command = {program.string(), "embedded",
                                      "--state=" + state_directory.string()};
  if (!toolchain.empty())
    command.push_back("--toolchain=" + toolchain.string());
  std::unique_ptr<SupervisedAgent> agent(
      new SupervisedAgent(std::move(command), reply_timeout));
  agent->thread_ = std::thread(&SupervisedAgent::Supervise, agent.get());
  agent->first_start_ended_.WaitForNotification();
  KILN_RETURN_IF_ERROR(agent->GetSupervisionStatus());
  return agent;
}

SupervisedAgent::~SupervisedAgent() {
  stopping_.Notify();
  CancelCalls();
  if (thread_.joinable()) thread_.join();
}

absl::Status SupervisedAgent::GetSupervisionStatus() const {
  const std::lock_guard lock(mutex_);
  return supervision_status_;
}

std::vector<std::string> SupervisedAgent::TakeWarnings() {
  const std::lock_guard lock(mutex_);
  return std::exchange(warnings_, {});
}

std::shared_ptr<AgentApi> SupervisedAgent::GetConnection() const {
  const std::lock_guard lock(mutex_);
  return connection_;
}

void SupervisedAgent::Supervise() {
  absl::StatusOr<std::unique_ptr<Child>> process = StartProcess();
  if (!process.ok()) {
    const std::lock_guard lock(mutex_);
    supervision_status_ = process.status();
  }
  first_start_ended_.Notify();
  if (!process.ok()) return;
  for (int failure_count = 0;; process = StartProcess()) {
    const absl::Duration start_time = Uptime();
    const absl::Status failure =
        process.ok() ? MonitorProcess(**process) : process.status();
    if (failure.ok() || stopping_.HasBeenNotified()) return;
    if (Uptime() - start_time >= kStableUptime) failure_count = 0;
    const std::lock_guard lock(mutex_);
    if (++failure_count == kMaxConsecutiveFailures) {
      supervision_status_ = absl::UnavailableError(
          absl::StrCat("the agent failed ", failure_count,
                       " times in a row; the last: ", failure.message()));
      return;
    }
    warnings_.push_back(absl::StrCat(failure.message(), " at ",
                                     TimeText(absl::Now()),
                                     ", and is restarted."));
  }
}

absl::StatusOr<std::unique_ptr<Child>> SupervisedAgent::StartProcess() {
  KILN_ASSIGN_OR_RETURN(auto process, Child::Start(command_));
  std::istringstream greeting(
      process->link().Receive(absl::Minutes(1)).value_or(""));
  Address address;
  Access access;
  if (!(greeting >> address.port >> access.token)) {
    return absl::UnavailableError(absl::StrCat(
        command_[0], ": did not start; it ", process->End(absl::Seconds(1))));
  }
  KILN_ASSIGN_OR_RETURN(auto connection, ConnectAgentApi(address, access));
  const std::lock_guard lock(mutex_);
  connection_ = std::move(connection);
  return process;
}

absl::Status SupervisedAgent::MonitorProcess(Child& process) {
  const absl::Duration probe_interval = reply_timeout_ / kMaxFailedProbes;
  absl::Duration last_probe_time = Uptime();
  int failed_probe_count = 0;
  while (!stopping_.WaitForNotificationWithTimeout(kMonitorInterval)) {
    if (!process.Running()) {
      return absl::UnavailableError("kiln-agent " +
                                    process.End(absl::ZeroDuration()));
    }
    if (Uptime() - last_probe_time < probe_interval) continue;
    last_probe_time = Uptime();
    const absl::Status probe =
        GetConnection()->Describe(probe_interval).status();
    failed_probe_count = IsUnreachable(probe) ? failed_probe_count + 1 : 0;
    if (failed_probe_count == kMaxFailedProbes) {
      process.End(absl::ZeroDuration());
      return absl::UnavailableError(
          absl::StrCat("kiln-agent did not answer for ",
                       DurationText(absl::ToDoubleSeconds(reply_timeout_))));
    }
  }
  process.End(absl::Seconds(3));
  return absl::OkStatus();
}

template <typename Call>
std::invoke_result_t<Call, AgentApi&> SupervisedAgent::CallWithRetries(
    const Call& call) {
  const int64_t cancellation_count = cancellation_count_;
  std::optional<absl::Duration> first_failure_time;
  for (;; absl::SleepFor(kMonitorInterval)) {
    auto result = call(*GetConnection());
    const absl::Status& status = GetCallStatus(result);
    // An agent that shuts down cancels its calls.
    if (!IsUnreachable(status) && !absl::IsCancelled(status)) return result;
    first_failure_time = first_failure_time.value_or(Uptime());
    if (cancellation_count != cancellation_count_ ||
        !GetSupervisionStatus().ok() ||
        Uptime() - *first_failure_time >
            kMaxConsecutiveFailures * kStableUptime)
      return result;
  }
}

absl::StatusOr<UploadReply> SupervisedAgent::Upload(const Chunk& chunk) {
  return CallWithRetries([&](AgentApi& agent) { return agent.Upload(chunk); });
}

absl::StatusOr<Chunk> SupervisedAgent::Download(
    const DownloadRequest& request) {
  return CallWithRetries(
      [&](AgentApi& agent) { return agent.Download(request); });
}

absl::StatusOr<Description> SupervisedAgent::Describe(absl::Duration timeout) {
  return CallWithRetries(
      [&](AgentApi& agent) { return agent.Describe(timeout); });
}

absl::StatusOr<SelfTest> SupervisedAgent::Flash(const SoakSpec& spec) {
  return CallWithRetries([&](AgentApi& agent) { return agent.Flash(spec); });
}

absl::StatusOr<Board> SupervisedAgent::Start(const SoakSpec& spec) {
  return CallWithRetries([&](AgentApi& agent) { return agent.Start(spec); });
}

absl::StatusOr<PullReply> SupervisedAgent::Pull(const PullRequest& request) {
  return CallWithRetries([&](AgentApi& agent) { return agent.Pull(request); });
}

absl::Status SupervisedAgent::Stop(const SoakName& name) {
  return CallWithRetries([&](AgentApi& agent) { return agent.Stop(name); });
}

absl::Status SupervisedAgent::Release(const SoakName& name) {
  return CallWithRetries([&](AgentApi& agent) { return agent.Release(name); });
}

absl::StatusOr<TraceReply> SupervisedAgent::Trace(const TraceRequest& request) {
  return CallWithRetries([&](AgentApi& agent) { return agent.Trace(request); });
}

void SupervisedAgent::CancelCalls() {
  ++cancellation_count_;
  if (const auto connection = GetConnection()) connection->CancelCalls();
}

}  // namespace kiln::farm
