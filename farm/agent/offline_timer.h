#ifndef KILN_FARM_AGENT_OFFLINE_TIMER_H_
#define KILN_FARM_AGENT_OFFLINE_TIMER_H_

#include <cstdint>
#include <filesystem>
#include <mutex>

namespace kiln::farm {

// Keeps on disk how long the agent has run since a controller last polled it.
// After a power cycle, that tells a network outage from a frozen board, even
// when no record fell due in between. It writes nothing while polls arrive.
// Thread-safe.
class OfflineTimer {
 public:
  // Takes over the value that the previous agent left in `file`.
  explicit OfflineTimer(std::filesystem::path file);

  // For Event.offline_us.
  int64_t previous_offline_us() const { return previous_offline_us_; }

  void BeginPoll();
  void EndPoll();
  // Stores the offline time whenever it has grown by a tenth.
  void Update();

 private:
  void RemoveFile() const;

  const std::filesystem::path file_;
  int64_t previous_offline_us_ = 0;
  std::mutex mutex_;
  int active_poll_count_ = 0;
  int64_t poll_start_us_;
  int64_t poll_end_us_;
  int64_t stored_us_ = 0;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_AGENT_OFFLINE_TIMER_H_
