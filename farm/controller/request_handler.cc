#include "farm/controller/request_handler.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "farm/controller/dispatch.h"
#include "farm/controller/queue.h"
#include "farm/lab/cron.h"
#include "farm/lab/job_labels.h"
#include "farm/lab/orders.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

constexpr int kClosedJobsShown = 20;

absl::Status CheckNotDeclared(const LabState& state, const std::string& name) {
  const auto found = state.schedules.find(name);
  KILN_REQUIRE(found == state.schedules.end() ||
                   !state.controllers.contains(found->second.controller()),
               "the schedule ", name, " is in the lab.yaml of the controller ",
               found->second.controller(), "; change it there");
  return absl::OkStatus();
}

}  // namespace

RequestHandler::RequestHandler(LabStore& store,
                               const ControllerOptions& options,
                               std::function<void()> on_change,
                               AgentLookup find_agent)
    : store_(store),
      admission_(store, options.read_free_bytes),
      remove_job_(options.remove_job),
      on_change_(std::move(on_change)),
      find_agent_(std::move(find_agent)) {}

void RequestHandler::SetTrouble(std::string trouble) {
  const std::lock_guard lock(mutex_);
  trouble_ = std::move(trouble);
}

absl::Status RequestHandler::UpdateState(
    absl::FunctionRef<absl::Status(LabState&)> change) {
  KILN_RETURN_IF_ERROR(store_.Update(change));
  on_change_();
  return absl::OkStatus();
}

absl::StatusOr<UploadReply> RequestHandler::Upload(const Chunk& chunk) {
  KILN_ASSIGN_OR_RETURN(const int64_t received, store_.AppendBlob(chunk));
  if (chunk.data().empty() && received < chunk.total_bytes())
    KILN_RETURN_IF_ERROR(
        admission_.CheckUpload(chunk.total_bytes() - received));
  UploadReply reply;
  reply.set_received(received);
  return reply;
}

absl::StatusOr<Chunk> RequestHandler::Download(const DownloadRequest& request) {
  if (request.offset() == 0)
    KILN_RETURN_IF_ERROR(store_.ReadBlob(request.sha256()).status());
  KILN_ASSIGN_OR_RETURN(const int64_t bytes,
                        store_.BlobBytes(request.sha256()));
  Chunk chunk;
  chunk.set_sha256(request.sha256());
  chunk.set_total_bytes(bytes);
  chunk.set_offset(request.offset());
  KILN_ASSIGN_OR_RETURN(*chunk.mutable_data(),
                        store_.ReadChunk(request.sha256(), request.offset()));
  return chunk;
}

absl::Status RequestHandler::QueueJob(LabState& state, Job job) const {
  if (!job.schedule().empty()) {
    const auto found = state.schedules.find(job.schedule());
    KILN_REQUIRE(found != state.schedules.end() && found->second.pending(),
                 "--schedule: no schedule ", Printable(job.schedule()),
                 " of lab.yaml is waiting for its job");
    Schedule& schedule = found->second;
    if (!schedule.order().baseline().empty())
      job.mutable_order()->set_baseline(schedule.order().baseline());
    schedule.set_pending(false);
    schedule.set_last_job(job.id());
    schedule.clear_trouble();
  }
  KILN_RETURN_IF_ERROR(admission_.AdmitToQueue(state, job));
  return AddJob(state, job, absl::Now());
}

absl::Status RequestHandler::Submit(const Job& request) {
  Job job = request;
  KILN_RETURN_IF_ERROR(admission_.CompleteOrder(*job.mutable_order()));
  return UpdateState([&](LabState& state) -> absl::Status {
    const absl::StatusOr<Job> known = store_.ReadJob(job.id());
    if (absl::IsNotFound(known.status())) return QueueJob(state, job);
    KILN_RETURN_IF_ERROR(known.status());
    KILN_REQUIRE(known->order().spec_sha256() == job.order().spec_sha256(),
                 "another job has the id ", job.id());
    return absl::OkStatus();
  });
}

absl::StatusOr<Job> RequestHandler::Cancel(const JobName& name) {
  const auto cancel = [&](LabState& state) {
    const auto job = state.jobs.find(name.id());
    return job == state.jobs.end() ? absl::OkStatus() : CancelJob(job->second);
  };
  KILN_RETURN_IF_ERROR(UpdateState(cancel));
  return store_.ReadJob(name.id());
}

absl::StatusOr<Job> RequestHandler::Remove(const RemoveRequest& request) {
  KILN_REQUIRE(remove_job_, "this controller removes no jobs");
  return remove_job_(request);
}

absl::StatusOr<LabStatus> RequestHandler::GetStatus(const JobName& name) {
  const bool all = name.id().empty();
  LabStatus status;
  status.set_protocol_version(kProtocolVersion);
  KILN_ASSIGN_OR_RETURN(LabState state, store_.ReadState());
  for (auto& [board_name, board] : state.boards) {
    if (all || board.job() == name.id())
      *status.add_boards() = std::move(board);
  }
  if (all) {
    KILN_ASSIGN_OR_RETURN(const std::optional<int64_t> available_bytes,
                          admission_.GetAvailableBytes(state));
    if (available_bytes) status.set_available_bytes(*available_bytes);
    KILN_ASSIGN_OR_RETURN(auto closed, store_.ReadClosedJobs(kClosedJobsShown));
    for (Job& job : closed) state.jobs[job.id()] = std::move(job);
    for (auto& [id, job] : state.jobs) *status.add_jobs() = std::move(job);
    for (auto& [key, each] : state.schedules) *status.add_schedules() = each;
  } else {
    KILN_ASSIGN_OR_RETURN(*status.add_jobs(), store_.ReadJob(name.id()));
  }
  const std::lock_guard lock(mutex_);
  status.set_trouble(trouble_);
  return status;
}

absl::StatusOr<ReadReply> RequestHandler::Read(const ReadRequest& request) {
  ReadReply reply;
  if (request.after() == 0) {
    KILN_ASSIGN_OR_RETURN(*reply.mutable_soak(),
                          store_.ReadSoak(request.soak_id()));
  }
  KILN_ASSIGN_OR_RETURN(
      *reply.mutable_records(),
      store_.records().Read(request.soak_id(), request.after()));
  if (!reply.records().empty()) return reply;
  // A removal during the reading must not look like the soak's end.
  const absl::StatusOr<Job> job = store_.ReadJob(GetJobId(request.soak_id()));
  if (absl::IsAborted(job.status())) return job.status();
  if (job.ok()) KILN_RETURN_IF_ERROR(CheckHasEvidence(*job));
  return reply;
}

absl::Status RequestHandler::SetSchedule(const Schedule& request) {
  KILN_RETURN_IF_ERROR(CheckName("schedule", request.name()));
  if (request.cron().empty()) {
    return UpdateState([&](LabState& state) {
      KILN_RETURN_IF_ERROR(CheckNotDeclared(state, request.name()));
      state.schedules.erase(request.name());
      return absl::OkStatus();
    });
  }
  KILN_ASSIGN_OR_RETURN(const Cron cron, Cron::Parse(request.cron()));
  Schedule schedule;
  schedule.set_name(request.name());
  schedule.set_cron(request.cron());
  *schedule.mutable_order() = request.order();
  schedule.set_next(
      absl::ToUnixSeconds(cron.Next(absl::Now(), absl::LocalTimeZone())));
  KILN_RETURN_IF_ERROR(admission_.CompleteOrder(*schedule.mutable_order()));
  if (const std::string& baseline = schedule.order().baseline();
      !baseline.empty() && baseline != kLastPassBaseline) {
    KILN_RETURN_IF_ERROR(admission_.ReadBaselineJob(baseline).status());
  }
  return UpdateState([&](LabState& state) {
    KILN_RETURN_IF_ERROR(CheckNotDeclared(state, schedule.name()));
    // A new model is compared with the last that passed.
    schedule.set_last_pass_job(
        state.schedules[schedule.name()].last_pass_job());
    state.schedules[schedule.name()] = schedule;
    return state.schedules.size() > kMaxSchedules
               ? Invalid("the lab already has ", kMaxSchedules, " schedules")
               : AdmitOrder(state.boards, *schedule.mutable_order()).status();
  });
}

absl::Status RequestHandler::SetQuarantine(const Quarantine& request) {
  KILN_RETURN_IF_ERROR(CheckName("board", request.board()));
  return UpdateState([&](LabState& state) -> absl::Status {
    KILN_REQUIRE(state.boards.contains(request.board()),
                 "the lab has no board ", request.board(),
                 "; `kiln farm boards` lists them");
    return farm::SetQuarantine(state.boards[request.board()], request.reason());
  });
}

absl::StatusOr<TraceReply> RequestHandler::Trace(const TraceRequest& request) {
  AgentApi* board = find_agent_(request.board());
  KILN_REQUIRE(board != nullptr, "this controller has no board ",
               Printable(request.board()), "; `kiln farm boards` lists them");
  absl::StatusOr<TraceReply> reply = TraceBoard(store_, *board, request);
  if (reply.ok()) return reply;
  // A caller would take a silent board for a silent lab, and wait.
  return About(request.board(), absl::InternalError(reply.status().message()));
}

}  // namespace kiln::farm
