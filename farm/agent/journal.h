#ifndef KILN_FARM_AGENT_JOURNAL_H_
#define KILN_FARM_AGENT_JOURNAL_H_

#include <cstdint>
#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "farm/protocol/agent.pb.h"
#include "farm/soak/task.pb.h"

namespace kiln::farm {

// One soak's plan and records, in a file that only grows, so that neither the
// controller's absence nor the soak's length costs memory. A kill or a power
// cut at any byte leaves every record that anyone was given. Only the last
// entry can be torn: any other damage ends the soak. For one writer and any
// readers.
class Journal {
 public:
  // `first` has the spec, the board and the progress.
  static absl::StatusOr<std::unique_ptr<Journal>> Create(
      const std::filesystem::path& file, JournalEntry first);
  static absl::StatusOr<std::unique_ptr<Journal>> Open(
      const std::filesystem::path& file);
  ~Journal();

  const SoakSpec& spec() const { return first_.spec(); }
  const Board& board() const { return first_.board(); }
  // Simulated if any agent that ran the soak was.
  Board GetMergedBoard() const;
  // If so, nothing may be appended.
  bool is_damaged() const;
  // As of the last record.
  SoakProgress progress() const;

  // Numbers the record, counts it into `progress` and stores both durably. A
  // failure changes nothing, and may be tried again.
  absl::Status Append(const Record& record, SoakProgress progress);
  // Readers who have had every record get this, until the next one.
  void SetTrouble(absl::Status trouble);
  // Withdraws a DataLoss trouble, since the runner has been started again.
  void ClearDataLoss();
  // Some of the records after `acknowledged`, waiting up to `wait` for one.
  // Damage is reported with the last records before it.
  absl::StatusOr<PullReply> Pull(int64_t acknowledged, absl::Duration wait);

 private:
  // Where the entry after a record begins.
  struct Place {
    int64_t sequence = 0;
    int64_t offset = 0;
  };

  explicit Journal(int file) : file_(file) {}
  // Moves `offset` past the entry, if there is a whole one.
  bool Read(int64_t& offset, JournalEntry& entry) const;
  // Moves `position` past the entry, if that holds the next record.
  bool ReadRecord(Place& position, JournalEntry& entry) const;
  // Whether all that follows `end_` can be one interrupted write.
  bool HasTornTail() const;

  const int file_;
  JournalEntry first_;
  Place start_;
  mutable absl::Mutex mutex_;
  Place acknowledged_;
  Place end_;
  SoakProgress progress_;
  Board merged_board_;
  // Whether the file holds more after `end_` than a torn write.
  bool damaged_ = false;
  absl::Status trouble_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_AGENT_JOURNAL_H_
