#ifndef KILN_FARM_CONTROLLER_QUEUE_H_
#define KILN_FARM_CONTROLLER_QUEUE_H_

#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "farm/controller/lifecycle.h"
#include "farm/lab/config.h"
#include "farm/store/lab_store.h"

// The lab's rules, as changes to its state. LabStore::Update makes each atomic.
// Every change of state is checked against lifecycle.h: an illegal one is an
// Internal error, which rolls the update back.
namespace kiln::farm {

JobState GetState(const Job& job);
SlotState GetState(const Slot& slot);
AllocationState GetState(const BoardStatus& board);

// The id of the job that a lab's soak is part of.
std::string_view GetJobId(std::string_view soak_id);

// Reads only the id, the order, the schedule and the baseline of `request`.
absl::Status AddJob(LabState& state, const Job& request, absl::Time now);

// Finishes the slots that wait. The boards' drivers finish the others.
absl::Status CancelJob(Job& job);

// Records the verdict, unless another controller already has.
absl::Status RecordVerdict(Job& job, std::string_view verdict,
                           std::string_view cause);

// The same with all that ControllerOptions::conclude gave `concluded`. A PASS
// becomes its schedule's last.
absl::Status RecordConclusion(LabState& state, Job& job, const Job& concluded,
                              absl::Time now);

absl::Status CloseJob(Job& job);

// Gives controller `config.name` those of its boards that no live controller
// has, and removes the boards that no controller lists.
absl::Status ClaimBoards(LabState& state, const LabConfig& config,
                         const std::set<std::string>& dead);

// Leases free boards to jobs, by priority and then in order. A job starts on
// all of its boards at once, and those it waits for go to no later job.
absl::Status LeaseBoards(LabState& state, absl::Time now);

struct LeaseOutcome {
  // Empty if the lab did its part, whatever the model did.
  std::string lab_fault;
  // Whether the fault counts towards the board's quarantine.
  bool counts_against_board = false;
  // Whether nothing was recorded, so that another board could run the soak.
  bool retryable = false;
};

// Whether another working board could take over this board's lease.
bool HasReplacementBoard(const LabState& state, const BoardStatus& board);

absl::Status EndLease(LabState& state, BoardStatus& board,
                      const LeaseOutcome& outcome, int quarantine_after);

// Quarantines the board at `quarantine_after` consecutive faults.
absl::Status CountFault(BoardStatus& board, std::string_view fault,
                        int quarantine_after);

// A user's request. An empty `reason` restores the board.
absl::Status SetQuarantine(BoardStatus& board, std::string_view reason);

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_QUEUE_H_
