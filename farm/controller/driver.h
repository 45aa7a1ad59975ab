#ifndef KILN_FARM_CONTROLLER_DRIVER_H_
#define KILN_FARM_CONTROLLER_DRIVER_H_

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "base/event.h"
#include "farm/controller/board_health.h"
#include "farm/controller/evaluation_scorer.h"
#include "farm/controller/fault.h"
#include "farm/controller/queue.h"
#include "farm/lab/config.h"
#include "farm/protocol/agent_api.h"

namespace kiln::farm {

// What a controller's drivers share.
struct DriverContext {
  LabStore& store;
  const LabConfig& config;
  std::function<void(std::string_view)> log;
  EvaluationScorer scorer{store};
  // Makes the controller read the lab's state again.
  AutoResetEvent state_changed;
};

// What the lab's state requires of one board.
struct Assignment {
  // Whether this controller drives the board.
  bool owned = false;
  std::string soak_id;
  bool cancelled = false;
  bool quarantined = false;
  bool reset = false;

  bool operator==(const Assignment&) const = default;
};

// Drives one board, on a thread of its own. Each step starts from what the
// store and the board report, so either side can die between any two. The
// response to a failed step is decided by board_health.h.
class Driver {
 public:
  Driver(DriverContext& context, const BoardConfig& board,
         std::unique_ptr<AgentApi> agent);
  ~Driver();

  // Returns at once, so that many drivers can stop in parallel.
  void RequestStop();
  void Assign(const Assignment& assignment);

  AgentApi& agent() const { return *agent_; }
  BoardStatus::Health health() const;
  // Why it cannot use the store; empty if it can.
  std::string store_error() const;

 private:
  void Run();
  bool IsStepCurrent() const;

  // The steps.
  FaultOr<> PollIdleBoard();
  FaultOr<> DriveSoak();

  FaultOr<Description> DescribeBoard();
  FaultOr<> ReleaseStaleSoak(const Description& description);
  // Returns false if the model failed its self-test.
  FaultOr<bool> StartSoak(const SoakSpec& spec, const Description& description);
  FaultOr<> PullRecords(const JobSpec& job, int64_t acknowledged);
  // Updates `soak`, and its stored copy, with the reply's simulation mark and
  // clock. Returns the lab fault if the reply's times cannot be trusted.
  FaultOr<std::string> AuditReply(const PullReply& reply, int64_t request_us,
                                  int64_t duration_us, Soak& soak);
  FaultOr<> ResendBlobs(const SoakSpec& spec);
  FaultOr<> ScoreEvaluation(const JobSpec& job, Evaluation& evaluation);

  // The health state machine's inputs and effects. These and the functions
  // below fail only if the store does.
  void HandleFailure(const Fault& fault);
  FaultOr<> HandleEvent(HealthEvent event, const std::string& message = "");
  FaultOr<> ExecuteAction(HealthAction action, const HealthInputs& inputs,
                          const std::string& message);
  FaultOr<HealthInputs> ReadHealthInputs(HealthEvent event) const;

  // With `only_if_replaceable`, keeps the lease unless another board can run
  // the soak.
  FaultOr<> FinishLease(const LeaseOutcome& outcome,
                        bool only_if_replaceable = false);
  FaultOr<> PowerCycleBoard();
  // For Note.silence_us.
  int64_t MeasureSilenceUs(const Soak& soak, int64_t last_record_us) const;
  FaultOr<> AddNote(Note::Kind kind, std::string_view detail);
  FaultOr<> UpdateBoard(
      absl::FunctionRef<absl::Status(LabState&, BoardStatus&)> update);
  void MarkOnline();
  void ReportStoreFault(const std::string& message);
  void Log(std::string_view text) const;

  DriverContext& context_;
  const BoardConfig& board_;
  const std::unique_ptr<AgentApi> agent_;

  // Used by `thread_` only.
  Assignment step_;
  std::string running_soak_id_;
  std::string finished_soak_id_;
  // When the board last replied about `running_soak_id_`.
  int64_t last_reply_us_ = 0;
  HealthState health_state_;

  mutable std::mutex mutex_;
  Assignment assignment_;
  // Whether `assignment_` changed after the current step read it.
  bool reassigned_ = false;
  BoardStatus::Health health_;
  std::string store_error_;

  AutoResetEvent wakeup_;
  std::stop_source stop_;
  std::thread thread_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_DRIVER_H_
