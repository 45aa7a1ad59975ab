#include "farm/controller/queue.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "farm/lab/orders.h"
#include "farm/protocol/fit.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

constexpr int kMaxBoardsPerSlot = 3;

// The state that `event` takes a stored message to. `name` is for the error.
template <typename Stored, typename EventType>
auto CheckTransition(std::string_view name, const Stored& stored,
                     EventType event)
    -> absl::StatusOr<decltype(GetState(stored))> {
  if (const auto next = GetNextState(GetState(stored), event)) return *next;
  return absl::InternalError(absl::StrCat(name, ": the event '", GetName(event),
                                          "' is illegal in the state '",
                                          GetName(GetState(stored)), "'"));
}

// The only writer of a job's `state`, `cancelled` and `closed`.
absl::Status ApplyEvent(Job& job, JobEvent event) {
  KILN_ASSIGN_OR_RETURN(const JobState next,
                        CheckTransition(job.id(), job, event));
  if (next == JobState::kRunning) job.set_state(Job::RUNNING);
  if (next == JobState::kCancelling) job.set_cancelled(true);
  if (next == JobState::kReporting) job.set_state(Job::REPORTING);
  if (next == JobState::kDone) job.set_state(Job::DONE);
  if (next == JobState::kClosed) job.set_closed(true);
  return absl::OkStatus();
}

// `board` is the one that kLeased gives the slot.
absl::Status ApplyEvent(const Job& job, Slot& slot, SlotEvent event,
                        const BoardStatus& board = {}) {
  KILN_ASSIGN_OR_RETURN(const SlotState next,
                        CheckTransition(job.id(), slot, event));
  if (next == GetState(slot)) return absl::OkStatus();
  if (next == SlotState::kLeased) {
    slot.set_board(board.name());
    slot.set_soak_id(board.soak_id());
    slot.set_lease(board.leases());
  } else if (next == SlotState::kWaiting) {
    slot.add_tried(slot.board());
    slot.clear_board();
    slot.clear_soak_id();
  } else {
    slot.set_done(true);
  }
  return absl::OkStatus();
}

// `argument` is the job's id for kLeased, and the reason for kQuarantined.
absl::Status ApplyEvent(BoardStatus& board, AllocationEvent event,
                        std::string_view argument = "") {
  KILN_ASSIGN_OR_RETURN(const AllocationState next,
                        CheckTransition(board.name(), board, event));
  if (event == AllocationEvent::kLeased) {
    board.set_leases(board.leases() + 1);
    board.set_job(argument);
    board.set_soak_id(absl::StrCat(argument, "/", board.name()));
    board.mutable_health()->clear_soaked_us();
  }
  if (event == AllocationEvent::kQuarantined) board.set_quarantine(argument);
  if (next == AllocationState::kFree || next == AllocationState::kQuarantined) {
    board.clear_job();
    board.clear_soak_id();
  }
  if (next == AllocationState::kFree || next == AllocationState::kLeased)
    board.clear_quarantine();
  return absl::OkStatus();
}

bool IsWaiting(const Slot& slot) {
  return GetState(slot) == SlotState::kWaiting;
}

// The working boards that match `job` and that it has not had, busy or not.
std::vector<std::string> FindCandidateBoards(const LabState& state,
                                             const Job& job) {
  std::set<std::string_view> used;
  for (const Slot& slot : job.slots()) {
    used.insert(slot.board());
    used.insert(slot.tried().begin(), slot.tried().end());
  }
  std::vector<std::string> names;
  for (const auto& [name, board] : state.boards) {
    if (board.health().online() && board.quarantine().empty() &&
        !used.contains(name) && MatchesOrder(board, job.order()) &&
        CheckRequirements(job.order().requirements(),
                          board.health().description())
            .ok()) {
      names.push_back(name);
    }
  }
  return names;
}

// The index of the slot that `board` is leased to, in the job `board.job()`.
std::optional<int> FindSlotIndex(const LabState& state,
                                 const BoardStatus& board) {
  const auto job = state.jobs.find(board.job());
  if (job == state.jobs.end()) return std::nullopt;
  const auto& slots = job->second.slots();
  const auto slot = std::ranges::find(slots, board.soak_id(), &Slot::soak_id);
  if (slot == slots.end()) return std::nullopt;
  return slot - slots.begin();
}

absl::Status ReportIfFinished(Job& job) {
  if (!std::ranges::all_of(job.slots(), &Slot::done)) return absl::OkStatus();
  return ApplyEvent(job, JobEvent::kAllSlotsFinished);
}

}  // namespace

JobState GetState(const Job& job) {
  if (job.closed()) return JobState::kClosed;
  if (job.state() == Job::DONE) return JobState::kDone;
  if (job.state() == Job::REPORTING) return JobState::kReporting;
  if (job.cancelled()) return JobState::kCancelling;
  return job.state() == Job::RUNNING ? JobState::kRunning : JobState::kQueued;
}

SlotState GetState(const Slot& slot) {
  if (slot.done()) return SlotState::kFinished;
  return slot.board().empty() ? SlotState::kWaiting : SlotState::kLeased;
}

AllocationState GetState(const BoardStatus& board) {
  using enum AllocationState;
  if (board.soak_id().empty())
    return board.quarantine().empty() ? kFree : kQuarantined;
  return board.quarantine().empty() ? kLeased : kDraining;
}

std::string_view GetJobId(std::string_view soak_id) {
  return soak_id.substr(0, soak_id.find('/'));
}

absl::Status AddJob(LabState& state, const Job& request, absl::Time now) {
  KILN_RETURN_IF_ERROR(CheckOrder(state.boards, request.order()));
  KILN_REQUIRE(state.jobs.size() < kMaxOpenJobs, "the lab already has ",
               kMaxOpenJobs, " open jobs; wait, or cancel some");
  int64_t last = 0;
  for (const auto& [id, job] : state.jobs)
    last = std::max(last, job.position());
  Job& job = state.jobs[request.id()];
  job.set_id(request.id());
  *job.mutable_order() = request.order();
  job.set_schedule(request.schedule());
  job.set_baseline_job(request.baseline_job());
  job.set_baseline_sha256(request.baseline_sha256());
  job.set_position(last + 1);
  job.set_submitted(TimeText(now));
  while (job.slots_size() < job.order().board_count()) job.add_slots();
  return absl::OkStatus();
}

absl::Status CancelJob(Job& job) {
  KILN_RETURN_IF_ERROR(ApplyEvent(job, JobEvent::kCancelRequested));
  if (GetState(job) != JobState::kCancelling) return absl::OkStatus();
  for (Slot& slot : *job.mutable_slots())
    KILN_RETURN_IF_ERROR(ApplyEvent(job, slot, SlotEvent::kJobCancelled));
  return ReportIfFinished(job);
}

absl::Status RecordVerdict(Job& job, std::string_view verdict,
                           std::string_view cause) {
  if (GetState(job) == JobState::kReporting) {
    job.set_verdict(verdict);
    job.set_cause(cause);
  }
  return ApplyEvent(job, JobEvent::kReportWritten);
}

absl::Status RecordConclusion(LabState& state, Job& job, const Job& concluded,
                              absl::Time now) {
  if (GetState(job) == JobState::kReporting) {
    *job.mutable_order() = concluded.order();
    if (concluded.has_result()) *job.mutable_result() = concluded.result();
    job.set_qualifies_release(concluded.qualifies_release());
    job.set_ended(TimeText(now));
    const auto schedule = state.schedules.find(job.schedule());
    if (schedule != state.schedules.end() && concluded.verdict() == "PASS" &&
        !job.result().figures_sha256().empty()) {
      schedule->second.set_last_pass_job(job.id());
    }
  }
  return RecordVerdict(job, concluded.verdict(), concluded.cause());
}

absl::Status CloseJob(Job& job) {
  return ApplyEvent(job, JobEvent::kAnnounced);
}

absl::Status ClaimBoards(LabState& state, const LabConfig& config,
                         const std::set<std::string>& dead) {
  ControllerStatus& self = state.controllers[config.name];
  self.set_name(config.name);
  self.set_beat(self.beat() + 1);
  self.clear_boards();
  for (const BoardConfig& own : config.boards) self.add_boards(own.name);
  // One that is gone is remembered while it has a soak to come back to.
  std::set<std::string> forgotten = dead;
  for (const auto& [name, board] : state.boards) {
    if (!board.soak_id().empty()) forgotten.erase(board.controller());
  }
  std::set<std::pair<std::string, std::string>> listings;
  std::set<std::string> listed;
  for (const auto& [name, controller] : state.controllers) {
    if (forgotten.contains(name)) continue;
    for (const std::string& board : controller.boards()) {
      listed.insert(board);
      if (!dead.contains(name)) listings.emplace(name, board);
    }
  }
  for (const std::string& name : forgotten) state.controllers.erase(name);

  for (const BoardConfig& own : config.boards) {
    BoardStatus& board = state.boards[own.name];
    if (!listings.contains({board.controller(), own.name})) {
      board.set_name(own.name);
      board.set_controller(config.name);
    }
    if (board.controller() == config.name)
      board.mutable_tags()->Assign(own.tags.begin(), own.tags.end());
  }
  for (auto& [name, board] : state.boards) {
    if (listings.contains({board.controller(), name})) continue;
    const std::string trouble = listed.contains(name)
                                    ? "its controller is not running"
                                    : "it was taken out of the lab";
    board.mutable_health()->set_online(false);
    board.mutable_health()->set_trouble(trouble);
    if (!board.soak_id().empty() &&
        (!listed.contains(name) || state.jobs.at(board.job()).cancelled())) {
      KILN_RETURN_IF_ERROR(EndLease(state, board, {.lab_fault = trouble},
                                    config.quarantine_after));
    }
  }
  std::erase_if(state.boards, [&](const auto& each) {
    return !listed.contains(each.first) && each.second.quarantine().empty();
  });
  return absl::OkStatus();
}

absl::Status LeaseBoards(LabState& state, absl::Time now) {
  std::set<std::string> free;
  for (const auto& [name, board] : state.boards) {
    if (GetState(board) == AllocationState::kFree && board.health().online())
      free.insert(name);
  }
  std::vector<Job*> waiting;
  for (auto& [id, job] : state.jobs) {
    if (std::ranges::any_of(job.slots(), IsWaiting)) waiting.push_back(&job);
  }
  std::ranges::sort(waiting, {}, [](const Job* job) {
    return std::pair(-int64_t{job->order().priority()}, job->position());
  });
  for (Job* job : waiting) {
    if (free.empty()) break;
    const size_t required = std::ranges::count_if(job->slots(), IsWaiting);
    std::vector<std::string> boards = FindCandidateBoards(state, *job);
    // A job that the working boards cannot fill blocks no other.
    if (boards.size() < required) continue;
    std::erase_if(boards,
                  [&](const auto& name) { return !free.contains(name); });
    boards.resize(std::min(boards.size(), required));
    for (const std::string& name : boards) free.erase(name);
    if (boards.size() < required) continue;
    auto next = boards.begin();
    for (Slot& slot : *job->mutable_slots()) {
      if (!IsWaiting(slot)) continue;
      BoardStatus& board = state.boards.at(*next++);
      KILN_RETURN_IF_ERROR(
          ApplyEvent(board, AllocationEvent::kLeased, job->id()));
      KILN_RETURN_IF_ERROR(ApplyEvent(*job, slot, SlotEvent::kLeased, board));
    }
    if (GetState(*job) == JobState::kQueued) job->set_started(TimeText(now));
    KILN_RETURN_IF_ERROR(ApplyEvent(*job, JobEvent::kBoardsLeased));
  }
  return absl::OkStatus();
}

bool HasReplacementBoard(const LabState& state, const BoardStatus& board) {
  const std::optional<int> slot_index = FindSlotIndex(state, board);
  if (!slot_index) return false;
  const Job& job = state.jobs.at(board.job());
  return !job.cancelled() &&
         job.slots(*slot_index).tried_size() + 1 < kMaxBoardsPerSlot &&
         std::ssize(FindCandidateBoards(state, job)) >
             std::ranges::count_if(job.slots(), IsWaiting);
}

absl::Status EndLease(LabState& state, BoardStatus& board,
                      const LeaseOutcome& outcome, int quarantine_after) {
  const std::optional<int> slot_index = FindSlotIndex(state, board);
  if (!slot_index) {
    return absl::InternalError(absl::StrCat(
        board.name(), ": no open job has its lease '", board.soak_id(), "'"));
  }
  Job& job = state.jobs.at(board.job());
  Slot& slot = *job.mutable_slots(*slot_index);
  if (outcome.retryable && HasReplacementBoard(state, board)) {
    KILN_RETURN_IF_ERROR(ApplyEvent(job, slot, SlotEvent::kRequeued));
  } else {
    KILN_RETURN_IF_ERROR(ApplyEvent(job, slot, SlotEvent::kSoakEnded));
    slot.set_lab_fault(Printable(outcome.lab_fault));
  }
  KILN_RETURN_IF_ERROR(ReportIfFinished(job));
  KILN_RETURN_IF_ERROR(ApplyEvent(board, AllocationEvent::kReleased));
  if (outcome.lab_fault.empty() && !job.cancelled()) board.set_faults(0);
  if (!outcome.counts_against_board) return absl::OkStatus();
  return CountFault(board, outcome.lab_fault, quarantine_after);
}

absl::Status CountFault(BoardStatus& board, std::string_view fault,
                        int quarantine_after) {
  board.set_faults(board.faults() + 1);
  if (board.faults() < quarantine_after || !board.quarantine().empty())
    return absl::OkStatus();
  return ApplyEvent(board, AllocationEvent::kQuarantined,
                    absl::StrCat(board.faults(), " faults in a row; the last: ",
                                 Printable(fault)));
}

absl::Status SetQuarantine(BoardStatus& board, std::string_view reason) {
  KILN_RETURN_IF_ERROR(ApplyEvent(board,
                                  reason.empty()
                                      ? AllocationEvent::kRestored
                                      : AllocationEvent::kQuarantined,
                                  Printable(reason.substr(0, 200))));
  board.set_reset(GetState(board) == AllocationState::kFree);
  board.set_faults(0);
  return absl::OkStatus();
}

}  // namespace kiln::farm
