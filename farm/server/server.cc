#include "farm/server/server.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/time/clock.h"
#include "base/folder.h"
#include "base/staging_directory.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "farm/controller/controller.h"
#include "farm/controller/queue.h"
#include "farm/lab/disk_space.h"
#include "farm/lab/job_labels.h"
#include "farm/protocol/json.h"
#include "farm/protocol/text.h"
#include "farm/report/collect.h"
#include "farm/report/job_baseline.h"
#include "farm/server/conclusion.h"
#include "farm/server/http.h"
#include "farm/server/newest_model.h"
#include "farm/server/webhook.h"
#include "farm/store/postgres.h"
#include "farm/transport/agent_rpc.h"
#include "farm/transport/lab_rpc.h"
#include "farm/transport/usb_host.h"

namespace kiln::farm {
namespace {

using std::filesystem::path;

constexpr char kStagingStem[] = ".unfinished";
constexpr int kMaxSettlePeriods = 60;
constexpr absl::Duration kSubmitTimeout = absl::Hours(12);

// A controller that is killed leaves one behind. One that cannot be removed
// only wastes space.
void RemoveStagedReports(const path& reports) {
  std::error_code ignored;
  for (const path& entry :
       std::filesystem::directory_iterator(reports, ignored)) {
    if (entry.filename().string().starts_with(kStagingStem))
      std::filesystem::remove_all(entry, ignored);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<LabServer>> LabServer::Start(
    const LabFolder& folder, std::function<void(std::string_view)> log,
    const path& kiln_program) {
  KILN_ASSIGN_OR_RETURN(const LabConfig config, folder.ReadConfig());
  KILN_ASSIGN_OR_RETURN(const Access users,
                        folder.AccessAs("controller", kUserRole));
  KILN_RETURN_IF_ERROR(CheckReach(config.listen, users));
  KILN_RETURN_IF_ERROR(CheckReach(config.http, users));
  std::unique_ptr<LabServer> owner(new LabServer(folder, kiln_program));
  LabServer* server = owner.get();
  KILN_ASSIGN_OR_RETURN(server->lock_,
                        DirectoryLock::Acquire(folder.root, "controller"));
  // It may be on a read-only mount, or belong to root.
  if (const absl::Status status = folder.MakeConfigPrivate(); !status.ok())
    log(status.message());
  RemoveStagedReports(folder.reports);
  KILN_ASSIGN_OR_RETURN(auto database,
                        config.database.empty()
                            ? OpenSqlite(folder.database, SqliteUse::kLab)
                            : OpenPostgres(config.database));
  KILN_ASSIGN_OR_RETURN(server->store_, LabStore::Open(std::move(database)));
  server->retention_.emplace(*server->store_, folder.reports);

  ControllerOptions options = {.config = config, .log = log};
  options.connect = [boards = Access{users.credentials, kBoardRole}](
                        const BoardConfig& board) {
    return board.usb_serial.empty() ? ConnectAgentApi(board.address, boards)
                                    : ConnectOverUsb(board.usb_serial, boards);
  };
  options.conclude = std::bind_front(&LabServer::Conclude, server);
  if (!config.webhook.empty()) {
    options.announce = [url = config.webhook, server](const Job& job) {
      return PostJson(url, ToJson(job), server->stop_.get_token());
    };
  }
  options.read_free_bytes = std::bind_front(&LabServer::ReadFreeBytes, server);
  options.submit_schedule =
      std::bind_front(&LabServer::SubmitNewestModel, server);
  options.remove_job = [server](const RemoveRequest& request) {
    absl::StatusOr<Job> job = server->retention_->RemoveJob(request);
    server->maintenance_due_.Notify();
    return job;
  };
  KILN_ASSIGN_OR_RETURN(server->controller_,
                        StartController(*server->store_, std::move(options)));
  KILN_ASSIGN_OR_RETURN(server->service_, ServeLabApi(config.listen, users,
                                                      *server->controller_));
  server->local_address_ = GetLocalAddress(server->address()).Text();
  server->startup_ended_.Notify();

  const auto report = [server](std::string_view id) -> absl::StatusOr<path> {
    KILN_ASSIGN_OR_RETURN(const Job job, server->store_->ReadJob(id));
    KILN_REQUIRE(job.state() >= Job::REPORTING, "the job has not ended");
    KILN_RETURN_IF_ERROR(CheckHasEvidence(job));
    return server->ReportFolder(*server->controller_, job);
  };
  KILN_ASSIGN_OR_RETURN(server->pages_, ServePages(config.http, users,
                                                   {*server->store_, report}));
  server->pages_url_ = (users.credentials ? "https://" : "http://") +
                       server->pages_->address().Text();
  server->maintenance_thread_ = std::thread(&LabServer::RunMaintenance, server,
                                            config.retention, std::move(log));
  return owner;
}

LabServer::~LabServer() {
  stop_.request_stop();
  if (!startup_ended_.HasBeenNotified()) startup_ended_.Notify();
  maintenance_due_.Notify();
  if (maintenance_thread_.joinable()) maintenance_thread_.join();
}

absl::StatusOr<path> LabServer::ReportFolder(LabApi& lab, const Job& job) {
  const path folder = folder_.reports / job.id();
  if (Exists(folder)) return folder;
  const std::lock_guard lock(reports_);
  if (Exists(folder)) return folder;
  KILN_ASSIGN_OR_RETURN(
      StagingDirectory staging,
      StagingDirectory::CreateNumbered(folder_.reports, kStagingStem));
  KILN_ASSIGN_OR_RETURN(const auto baseline, FetchJobBaseline(lab, job));
  KILN_RETURN_IF_ERROR(
      CollectReport(lab, job, staging.path(), {.baseline = baseline}).status());
  KILN_RETURN_IF_ERROR(staging.CommitAs(folder));
  return folder;
}

absl::Status LabServer::Conclude(LabApi& lab, Job& job) {
  KILN_ASSIGN_OR_RETURN(const path folder, ReportFolder(lab, job));
  maintenance_due_.Notify();
  return ReadConclusion(*store_, folder, job);
}

absl::StatusOr<int64_t> LabServer::ReadFreeBytes() const {
  // Either may be a link to another disk.
  KILN_ASSIGN_OR_RETURN(int64_t free_bytes, GetFreeBytes(folder_.root));
  if (Exists(folder_.database)) {
    KILN_ASSIGN_OR_RETURN(free_bytes, GetFreeBytes(folder_.database));
  }
  // Free pages serve only the database, which takes half of what a job needs.
  KILN_ASSIGN_OR_RETURN(const int64_t reusable_bytes,
                        store_->CountReusableBytes());
  if (Exists(folder_.reports)) {
    KILN_ASSIGN_OR_RETURN(const int64_t bytes, GetFreeBytes(folder_.reports));
    free_bytes = std::min(free_bytes, bytes);
  }
  return free_bytes + std::min(reusable_bytes, free_bytes);
}

// The controller links no compiler, and a compiler that crashes must not take
// it down, so a process does the work as any user's would.
absl::Status LabServer::SubmitNewestModel(const ScheduleConfig& schedule) {
  startup_ended_.WaitForNotification();
  const std::stop_token stop = stop_.get_token();
  std::error_code ignored;
  const path root = std::filesystem::absolute(folder_.root, ignored);
  KILN_ASSIGN_OR_RETURN(const path model,
                        FindNewestModel(root, schedule.model));
  KILN_ASSIGN_OR_RETURN(
      const std::string version,
      WaitUntilComplete(model, schedule.settle_time,
                        kMaxSettlePeriods * schedule.settle_time, stop));
  const absl::StatusOr<std::string> output =
      RunProgram({kiln_program_, "farm", "submit", model, "--config",
                  root / schedule.config, "--lab", root, "--farm",
                  local_address_, "--schedule", schedule.name},
                 "", kSubmitTimeout, stop);
  if (stop.stop_requested())
    return absl::CancelledError("the controller is stopping");
  if (!output.ok()) {
    // Warnings and progress come before the error.
    const std::string_view text = output.status().message();
    const size_t error_index = text.rfind("kiln: ");
    return Invalid(model.filename().string(), ": ",
                   error_index == text.npos ? text : text.substr(error_index));
  }
  if (GetFileVersion(model).value_or("") == version) return absl::OkStatus();
  KILN_RETURN_IF_ERROR(store_->Update([&](LabState& state) {
    const auto stored = state.schedules.find(schedule.name);
    if (stored == state.schedules.end()) return absl::OkStatus();
    const auto job = state.jobs.find(stored->second.last_job());
    return job == state.jobs.end() ? absl::OkStatus() : CancelJob(job->second);
  }));
  return Invalid(model.string(),
                 ": changed while it was compiled, so its job was cancelled");
}

void LabServer::RunMaintenance(
    const RetentionConfig& limits,
    const std::function<void(std::string_view)>& log) {
  const absl::Duration interval = std::min(
      absl::Hours(1), limits.max_age.value_or(absl::InfiniteDuration()));
  const auto maintain = [&]() -> absl::Status {
    KILN_RETURN_IF_ERROR(BackfillConclusions(*store_, folder_.reports));
    KILN_ASSIGN_OR_RETURN(const RetentionResult result,
                          retention_->Enforce(limits, absl::Now()));
    for (const std::string& id : result.expired_jobs)
      log(id + ": removed by retention");
    KILN_REQUIRE(result.excess_bytes == 0,
                 "what must be kept exceeds max_size by ",
                 (result.excess_bytes >> 20) + 1, " MiB");
    return absl::OkStatus();
  };
  for (; !stop_.stop_requested(); maintenance_due_.WaitFor(interval)) {
    if (const absl::Status status = maintain(); !status.ok())
      log("retention: " + Printable(status.message()));
  }
}

}  // namespace kiln::farm
