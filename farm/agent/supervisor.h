#ifndef KILN_FARM_AGENT_SUPERVISOR_H_
#define KILN_FARM_AGENT_SUPERVISOR_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "base/event.h"
#include "farm/agent/journal.h"
#include "farm/agent/offline_timer.h"
#include "farm/agent/options.h"
#include "farm/telemetry/sensors.h"

// Models run in a child process, under a watchdog. What a model does wrong is a
// result; an error is the board's own.
namespace kiln::farm {

absl::StatusOr<SelfTest> SuperviseSelfTest(const AgentOptions& options,
                                           const SoakSpec& spec);

// For Board.simulation. Empty on a real board.
std::string DescribeSimulation(const AgentOptions& options);

// The soak's time now, unless the board has rebooted since `progress`.
std::optional<int64_t> ReadSoakClockUs(const AgentOptions& options,
                                       const SoakProgress& progress);

// The first entry of a new soak's journal.
JournalEntry BeginSoak(const AgentOptions& options, const SoakSpec& spec,
                       const Board& board);

// Takes a soak from wherever its journal stands to its end, on a thread of its
// own. Destroying it kills the child and records nothing, as a crash would.
class Supervisor {
 public:
  // `resumed` says that another agent began it.
  Supervisor(const AgentOptions& options, std::shared_ptr<Journal> journal,
             OfflineTimer& offline_timer, bool resumed);
  ~Supervisor();

  // Asks it to end with STOPPED.
  void Stop();
  // The latest, by the journal's board, if a child is running.
  std::optional<Readings> readings() const;

 private:
  void Run(bool resumed);
  Event Resume();
  // Returns the event that ended the child, or an unknown one if none should
  // be recorded.
  absl::StatusOr<Event> RunChild();
  std::optional<Event> Sample(Sensors& sensors);
  // These try until the disk takes it.
  void Keep(const Record& record);
  void Keep(Event event);

  const AgentOptions& options_;
  const std::shared_ptr<Journal> journal_;
  OfflineTimer& offline_timer_;
  const SoakSpec& spec_;
  SoakProgress progress_;
  int64_t alive_us_ = 0;
  ReadingTally tally_;
  mutable std::mutex mutex_;
  std::optional<Readings> readings_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> abandoned_ = false;
  AutoResetEvent wakeup_;
  std::thread thread_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_AGENT_SUPERVISOR_H_
