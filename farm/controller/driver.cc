#include "farm/controller/driver.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/subprocess.h"
#include "farm/controller/clock_check.h"
#include "farm/controller/dispatch.h"
#include "farm/protocol/fit.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/records.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

constexpr int kMaxNotes = 1000;
constexpr int kMaxBlobResends = 10;
constexpr absl::Duration kHookTimeout = absl::Minutes(2);

SoakName MakeSoakName(std::string_view soak_id) {
  SoakName name;
  name.set_id(soak_id);
  return name;
}

std::unexpected<Fault> MakeBoardFault(std::string message) {
  return std::unexpected(Fault{FaultDomain::kBoard, std::move(message)});
}

}  // namespace

Driver::Driver(DriverContext& context, const BoardConfig& board,
               std::unique_ptr<AgentApi> agent)
    : context_(context), board_(board), agent_(std::move(agent)) {
  health_.set_trouble("it has not answered yet");
  thread_ = std::thread([this] { Run(); });
}

Driver::~Driver() {
  RequestStop();
  thread_.join();
}

void Driver::RequestStop() {
  stop_.request_stop();
  wakeup_.Notify();
  agent_->CancelCalls();
}

void Driver::Assign(const Assignment& assignment) {
  const std::lock_guard lock(mutex_);
  if (assignment == assignment_) return;
  if (!assignment_.soak_id.empty()) agent_->CancelCalls();
  assignment_ = assignment;
  reassigned_ = true;
  wakeup_.Notify();
}

BoardStatus::Health Driver::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

std::string Driver::store_error() const {
  const std::lock_guard lock(mutex_);
  return store_error_;
}

bool Driver::IsStepCurrent() const {
  const std::lock_guard lock(mutex_);
  return !stop_.stop_requested() && !reassigned_;
}

void Driver::Run() {
  const absl::Duration interval = context_.config.check_every;
  while (!stop_.stop_requested()) {
    {
      const std::lock_guard lock(mutex_);
      step_ = assignment_;
      reassigned_ = false;
    }
    // The controller may not have seen yet that the soak finished.
    if (step_.soak_id == finished_soak_id_) step_.soak_id.clear();
    const bool leased = step_.owned && !step_.soak_id.empty();
    FaultOr<> result;
    if (step_.owned) {
      result = leased ? DriveSoak() : PollIdleBoard();
    } else {
      result = HandleEvent(HealthEvent::kUnassigned);
    }
    if (result.has_value()) {
      if (!leased) wakeup_.WaitFor(interval);
    } else if (result.error().domain != FaultDomain::kLink || IsStepCurrent()) {
      // Otherwise Assign or RequestStop cancelled the call, and a link that
      // really is down fails the next step too.
      HandleFailure(result.error());
      wakeup_.WaitFor(std::min(interval, absl::Seconds(1)));
    }
  }
}

FaultOr<> Driver::PollIdleBoard() {
  KILN_ASSIGN_OR_RETURN_FAULT(const Description description, DescribeBoard());
  KILN_RETURN_IF_FAULT(ReleaseStaleSoak(description));
  KILN_RETURN_IF_FAULT(HandleEvent(HealthEvent::kStepSucceeded));
  if (!step_.reset) return {};
  return UpdateBoard([](LabState&, BoardStatus& board) {
    board.set_reset(false);
    return absl::OkStatus();
  });
}

FaultOr<> Driver::DriveSoak() {
  const std::string& id = step_.soak_id;
  LabStore& store = context_.store;
  KILN_ASSIGN_OR_RETURN_FAULT(const Job job,
                              FromStore(store.ReadJob(GetJobId(id))));
  const auto slot = std::ranges::find(job.slots(), id, &Slot::soak_id);
  if (slot == job.slots().end() || slot->done()) return FinishLease({});
  KILN_ASSIGN_OR_RETURN_FAULT(JobSpec spec,
                              FromStore(store.ReadSpec(job.order())));
  spec.mutable_soak()->set_id(id);
  KILN_ASSIGN_OR_RETURN_FAULT(const Store::Tail tail,
                              FromStore(store.records().ReadTail(id)));
  if (tail.sequence > 0) {
    KILN_ASSIGN_OR_RETURN_FAULT(
        const Records last,
        FromStore(store.records().Read(id, tail.sequence - 1)));
    if (EndsSoak(last[0])) return FinishLease({});
  }

  KILN_ASSIGN_OR_RETURN_FAULT(const Description description, DescribeBoard());
  if (description.soak_id() != id) {
    // Starting again would discard whatever the lost records showed.
    KILN_ASSIGN_OR_RETURN_FAULT(const Soak soak, FromStore(store.ReadSoak(id)));
    if (tail.sequence > 0 || soak.has_clock_reference()) {
      return FinishLease({.lab_fault = "the board has lost the soak's journal",
                          .counts_against_board = true});
    }
    if (step_.cancelled) return FinishLease({});
  }
  KILN_ASSIGN_OR_RETURN_FAULT(const bool started,
                              StartSoak(spec.soak(), description));
  return started ? PullRecords(spec, tail.sequence) : FinishLease({});
}

FaultOr<Description> Driver::DescribeBoard() {
  KILN_ASSIGN_OR_RETURN_FAULT(
      Description description,
      FromAgent(agent_->Describe(
          std::min(kCallTimeout, context_.config.silent_after))));
  if (description.protocol_version() != kProtocolVersion) {
    return MakeBoardFault(absl::StrCat(
        "its agent speaks protocol ", description.protocol_version(),
        " and kiln speaks ", kProtocolVersion, "; use both from one release"));
  }
  const std::lock_guard lock(mutex_);
  *health_.mutable_description() = description;
  return description;
}

// Frees the board of a soak that this lab has finished, and of no other.
FaultOr<> Driver::ReleaseStaleSoak(const Description& description) {
  const std::string& soak_id = description.soak_id();
  if (soak_id.empty() || soak_id == step_.soak_id) return {};
  const FaultOr<Job> job = FromStore(context_.store.ReadJob(GetJobId(soak_id)));
  if (!job && job.error().domain == FaultDomain::kStore)
    return std::unexpected(job.error());
  const bool leased =
      job && std::ranges::any_of(job->slots(), [&](const Slot& slot) {
        return slot.soak_id() == soak_id && !slot.done();
      });
  if (leased || (!job && !step_.reset)) {
    return MakeBoardFault(absl::StrCat(
        "it is busy with the soak ", Printable(soak_id),
        leased ? ""
               : " of another lab; `kiln farm boards --restore` ends that"));
  }
  return FromAgent(agent_->Release(MakeSoakName(soak_id)));
}

FaultOr<bool> Driver::StartSoak(const SoakSpec& spec,
                                const Description& description) {
  const bool resumed = description.soak_id() == spec.id();
  if (resumed && running_soak_id_ == spec.id()) return true;
  KILN_ASSIGN_OR_RETURN_FAULT(Soak soak,
                              FromStore(context_.store.ReadSoak(spec.id())));
  const auto save_soak = [&](const Board& board) {
    const std::string simulation = resumed ? soak.board().simulation() : "";
    *soak.mutable_board() = board;
    MergeSimulation(simulation, *soak.mutable_board());
    soak.mutable_board()->set_name(board_.name);
    soak.mutable_board()->mutable_tags()->Assign(board_.tags.begin(),
                                                 board_.tags.end());
    return FromStore(context_.store.WriteSoak(spec.id(), soak));
  };
  if (!resumed) {
    KILN_RETURN_IF_FAULT(ReleaseStaleSoak(description));
    KILN_ASSIGN_OR_RETURN_FAULT(
        *soak.mutable_self_test(),
        FlashBoard(context_.store, *agent_, spec,
                   [this] { return !IsStepCurrent(); }));
    KILN_RETURN_IF_FAULT(save_soak(description.board()));
    if (!soak.self_test().passed()) return false;
  }
  const int64_t request_us = ReadControllerClockUs();
  KILN_ASSIGN_OR_RETURN_FAULT(
      const Board board,
      FromAgent(About("starting the soak", agent_->Start(spec))));
  last_reply_us_ = ReadControllerClockUs();
  if (!resumed) {
    *soak.mutable_clock_reference() =
        MakeClockSample(request_us, /*board_us=*/0, /*board_reboot_count=*/0);
  }
  KILN_RETURN_IF_FAULT(save_soak(board));
  if (resumed) {
    KILN_RETURN_IF_FAULT(
        AddNote(Note::CONTROLLER_RESUMED, context_.config.name));
  }
  running_soak_id_ = spec.id();
  Log((resumed ? "took up " : "began ") + spec.id());
  return true;
}

// A record is acknowledged only once the store has it.
FaultOr<> Driver::PullRecords(const JobSpec& job, int64_t acknowledged) {
  const absl::Duration interval = context_.config.check_every;
  if (step_.cancelled)
    KILN_RETURN_IF_FAULT(FromAgent(agent_->Stop(MakeSoakName(step_.soak_id))));
  PullRequest request;
  request.set_soak_id(step_.soak_id);
  request.set_wait_us(absl::ToInt64Microseconds(interval));
  absl::Duration last_described = Uptime();
  KILN_ASSIGN_OR_RETURN_FAULT(
      Soak soak, FromStore(context_.store.ReadSoak(step_.soak_id)));
  int resend_count = 0;
  while (IsStepCurrent()) {
    request.set_acknowledged(acknowledged);
    const int64_t request_us = ReadControllerClockUs();
    absl::StatusOr<PullReply> pulled = agent_->Pull(request);
    if (pulled.ok() ||
        ClassifyAgentError(pulled.status()).domain != FaultDomain::kLink)
      last_reply_us_ = ReadControllerClockUs();
    if (absl::IsDataLoss(pulled.status())) {
      if (++resend_count > kMaxBlobResends) {
        return FinishLease({.lab_fault = absl::StrCat(
                                Printable(pulled.status().message()),
                                ", even after ", kMaxBlobResends, " uploads"),
                            .counts_against_board = true});
      }
      KILN_RETURN_IF_FAULT(ResendBlobs(job.soak()));
      continue;
    }
    KILN_ASSIGN_OR_RETURN_FAULT(PullReply reply, FromAgent(std::move(pulled)));
    KILN_ASSIGN_OR_RETURN_FAULT(
        const std::string clock_fault,
        AuditReply(reply, request_us, job.soak().duration_us(), soak));
    if (!clock_fault.empty()) {
      return FinishLease(
          {.lab_fault = clock_fault, .counts_against_board = true});
    }
    for (Record& record : *reply.mutable_records()) {
      if (!record.has_event() && !record.window().warmup()) resend_count = 0;
      if (record.has_evaluation()) {
        KILN_RETURN_IF_FAULT(
            ScoreEvaluation(job, *record.mutable_evaluation()));
      }
    }
    KILN_RETURN_IF_FAULT(FromStore(
        context_.store.records().Append(step_.soak_id, reply.records())));
    acknowledged += reply.records_size();
    KILN_RETURN_IF_FAULT(HandleEvent(HealthEvent::kStepSucceeded));
    {
      const std::lock_guard lock(mutex_);
      health_.set_soaked_us(reply.soaked_us());
    }
    if (std::ranges::any_of(reply.records(), EndsSoak)) return FinishLease({});
    if (!reply.journal_error().empty()) {
      return FinishLease({.lab_fault = Printable(reply.journal_error()),
                          .counts_against_board = true});
    }
    if (Uptime() - last_described < interval) continue;
    last_described = Uptime();
    KILN_RETURN_IF_FAULT(DescribeBoard());
  }
  return {};
}

FaultOr<std::string> Driver::AuditReply(const PullReply& reply,
                                        int64_t request_us, int64_t duration_us,
                                        Soak& soak) {
  const bool newly_simulated =
      MergeSimulation(Printable(reply.simulation()), *soak.mutable_board());
  bool new_reference = false;
  if (const std::optional<int64_t> board_us = GetBoardTimeUs(reply);
      board_us && !HasSimulatedClock(soak.board())) {
    const ClockSample sample =
        MakeClockSample(request_us, *board_us, reply.reboot_count());
    new_reference = !AreComparable(soak.clock_reference(), sample);
    if (new_reference) *soak.mutable_clock_reference() = sample;
    const absl::Status status =
        CheckBoardClock(soak.clock_reference(), sample, duration_us);
    if (!status.ok()) return std::string(status.message());
  }
  if (!newly_simulated && !new_reference) return "";
  // The stored copy may have newer notes.
  LabStore& store = context_.store;
  KILN_ASSIGN_OR_RETURN_FAULT(Soak stored,
                              FromStore(store.ReadSoak(step_.soak_id)));
  *stored.mutable_board() = soak.board();
  *stored.mutable_clock_reference() = soak.clock_reference();
  KILN_RETURN_IF_FAULT(FromStore(store.WriteSoak(step_.soak_id, stored)));
  return "";
}

FaultOr<> Driver::ResendBlobs(const SoakSpec& spec) {
  KILN_RETURN_IF_FAULT(SendSoakBlobs(context_.store, *agent_, spec,
                                     [this] { return !IsStepCurrent(); }));
  // The agent repeats its error until the runner has started again.
  wakeup_.WaitFor(std::max(context_.config.check_every, absl::Seconds(2)));
  return {};
}

FaultOr<> Driver::ScoreEvaluation(const JobSpec& job, Evaluation& evaluation) {
  absl::Status download_status;
  const auto download = [&](std::string_view sha256) {
    absl::StatusOr<std::string> blob = FetchBlob(*agent_, sha256);
    download_status.Update(blob.status());
    return blob;
  };
  const absl::Status status =
      context_.scorer.ComputeScore(job.key_sha256(), download, evaluation);
  if (!status.ok()) KILN_RETURN_IF_FAULT(FromAgent(download_status));
  return FromStore(status);
}

void Driver::HandleFailure(const Fault& fault) {
  const FaultOr<> handled =
      HandleEvent(ToHealthEvent(fault.domain), fault.message);
  if (!handled) {
    // The step is repeated, and with it the actions that did not complete.
    ReportStoreFault(absl::StrCat(handled.error().message,
                                  " (while handling: ", fault.message, ")"));
  } else if (fault.domain != FaultDomain::kStore) {
    // A board that stays down must not make the store look broken.
    const std::lock_guard lock(mutex_);
    store_error_.clear();
  }
}

FaultOr<> Driver::HandleEvent(HealthEvent event, const std::string& message) {
  KILN_ASSIGN_OR_RETURN_FAULT(const HealthInputs inputs,
                              ReadHealthInputs(event));
  const HealthTransition transition =
      GetTransition(health_state_, event, inputs);
  health_state_ = transition.next;
  for (const HealthAction action : transition.actions)
    KILN_RETURN_IF_FAULT(ExecuteAction(action, inputs, message));
  return {};
}

FaultOr<HealthInputs> Driver::ReadHealthInputs(HealthEvent event) const {
  HealthInputs inputs = {.lease = step_.soak_id.empty()
                                      ? LeasePhase::kNone
                                      : LeasePhase::kRecording,
                         .job_cancelled = step_.cancelled,
                         .quarantined = step_.quarantined,
                         .has_power_cycle_hook = !board_.power_cycle.empty(),
                         .now = Uptime(),
                         .silent_after = context_.config.silent_after,
                         .give_up_after = context_.config.give_up_after};
  // Only these events depend on kStarting, so the others skip the query.
  const bool may_end_lease = event == HealthEvent::kJobFault ||
                             event == HealthEvent::kLinkFault ||
                             event == HealthEvent::kBoardFault;
  if (may_end_lease && inputs.lease != LeasePhase::kNone) {
    KILN_ASSIGN_OR_RETURN_FAULT(
        const Store::Tail tail,
        FromStore(context_.store.records().ReadTail(step_.soak_id)));
    if (tail.sequence == 0) inputs.lease = LeasePhase::kStarting;
  }
  return inputs;
}

FaultOr<> Driver::ExecuteAction(HealthAction action, const HealthInputs& inputs,
                                const std::string& message) {
  const bool retryable = inputs.lease == LeasePhase::kStarting;
  switch (action) {
    case HealthAction::kMarkOnline:
      MarkOnline();
      return {};
    case HealthAction::kMarkOffline: {
      const std::lock_guard lock(mutex_);
      health_.set_online(false);
      health_.set_trouble(message);
      return {};
    }
    case HealthAction::kLogFault:
      Log(message);
      return {};
    case HealthAction::kReportStoreFault:
      ReportStoreFault(message);
      return {};
    case HealthAction::kNoteContactLost:
      KILN_RETURN_IF_FAULT(AddNote(Note::CONTACT_LOST, message));
      return HandleEvent(HealthEvent::kContactLossNoted);
    case HealthAction::kNoteContactRestored:
      KILN_RETURN_IF_FAULT(AddNote(Note::CONTACT_RESTORED, ""));
      return HandleEvent(HealthEvent::kContactRestoreNoted);
    case HealthAction::kPowerCycle:
      return PowerCycleBoard();
    case HealthAction::kAbortLease:
      return FinishLease({.lab_fault = message, .retryable = retryable});
    case HealthAction::kFailLease:
    case HealthAction::kReassignLease:
      return FinishLease(
          {.lab_fault = message,
           .counts_against_board = true,
           .retryable = retryable},
          /*only_if_replaceable=*/action == HealthAction::kReassignLease);
    case HealthAction::kCountFault:
      KILN_RETURN_IF_FAULT(UpdateBoard([&](LabState&, BoardStatus& board) {
        return CountFault(board, message, context_.config.quarantine_after);
      }));
      return HandleEvent(HealthEvent::kFaultCounted);
  }
  std::unreachable();
}

FaultOr<> Driver::FinishLease(const LeaseOutcome& outcome,
                              bool only_if_replaceable) {
  bool lease_kept = false;
  KILN_RETURN_IF_FAULT(UpdateBoard([&](LabState& state, BoardStatus& board) {
    if (board.soak_id() != step_.soak_id) return absl::OkStatus();
    lease_kept = only_if_replaceable && !HasReplacementBoard(state, board);
    if (lease_kept) return absl::OkStatus();
    return EndLease(state, board, outcome, context_.config.quarantine_after);
  }));
  if (lease_kept) return {};
  finished_soak_id_ = step_.soak_id;
  Log(absl::StrCat("ended ", finished_soak_id_,
                   outcome.lab_fault.empty() ? "" : ": ", outcome.lab_fault));
  {
    const std::lock_guard lock(mutex_);
    health_.clear_soaked_us();
  }
  context_.state_changed.Notify();
  return HandleEvent(HealthEvent::kLeaseEnded);
}

FaultOr<> Driver::PowerCycleBoard() {
  // Without the note, the report would blame the model for the reboot.
  KILN_RETURN_IF_FAULT(AddNote(Note::POWER_CYCLED, ""));
  const absl::StatusOr<std::string> output =
      RunProgram(board_.power_cycle, "", kHookTimeout, stop_.get_token());
  Log(output.ok() ? "was power-cycled" : Printable(output.status().message()));
  return HandleEvent(HealthEvent::kPowerCycled);
}

int64_t Driver::MeasureSilenceUs(const Soak& soak,
                                 int64_t last_record_us) const {
  const int64_t now_us = ReadControllerClockUs();
  if (running_soak_id_ == step_.soak_id) return now_us - last_reply_us_;
  // The silence began before this controller did.
  const int64_t outage_us =
      absl::ToInt64Microseconds(Uptime() - health_state_.outage_start);
  const ClockSample& reference = soak.clock_reference();
  if (!AreComparable(reference,
                     MakeClockSample(now_us, /*board_us=*/0,
                                     reference.board_reboot_count())))
    return outage_us;
  const int64_t board_now_us =
      reference.board_us() + now_us - reference.reply_us();
  return std::max(outage_us, board_now_us - last_record_us);
}

FaultOr<> Driver::AddNote(Note::Kind kind, std::string_view detail) {
  const std::string& id = step_.soak_id;
  if (id.empty()) return {};
  LabStore& store = context_.store;
  KILN_ASSIGN_OR_RETURN_FAULT(Soak soak, FromStore(store.ReadSoak(id)));
  if (soak.notes_size() >= kMaxNotes) {
    Log(absl::StrCat(id, " already has ", kMaxNotes, " notes; not stored: ",
                     Note::Kind_Name(kind), " ", detail));
    return {};
  }
  KILN_ASSIGN_OR_RETURN_FAULT(const Store::Tail tail,
                              FromStore(store.records().ReadTail(id)));
  Note& note = *soak.add_notes();
  note.set_kind(kind);
  note.set_time_us(tail.time_us);
  note.set_when(TimeText(absl::Now()));
  note.set_detail(detail);
  if (kind == Note::POWER_CYCLED)
    note.set_silence_us(MeasureSilenceUs(soak, tail.time_us));
  return FromStore(store.WriteSoak(id, soak));
}

// Does nothing if the board has been removed from the lab.
FaultOr<> Driver::UpdateBoard(
    absl::FunctionRef<absl::Status(LabState&, BoardStatus&)> update) {
  return FromStore(context_.store.Update([&](LabState& state) {
    const auto board = state.boards.find(board_.name);
    if (board == state.boards.end()) return absl::OkStatus();
    return update(state, board->second);
  }));
}

void Driver::MarkOnline() {
  const std::lock_guard lock(mutex_);
  store_error_.clear();
  if (health_.online()) return;
  health_.set_online(true);
  health_.clear_trouble();
  Log("is online");
  context_.state_changed.Notify();
}

void Driver::ReportStoreFault(const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(store_error_, message).empty()) Log(message);
}

void Driver::Log(std::string_view text) const {
  context_.log(absl::StrCat(board_.name, ": ", text));
}

}  // namespace kiln::farm
