#include "farm/agent/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>
#include <tuple>
#include <utility>

#include "absl/crc/crc32c.h"
#include "base/file.h"
#include "base/status.h"
#include "farm/protocol/fit.h"
#include "farm/soak/blobs.h"
#include "farm/soak/progress.h"

namespace kiln::farm {
namespace {

constexpr int kVersion = 1;
constexpr int64_t kMaxEntryBytes = 256 << 10;
constexpr int64_t kBytesPerPull = 256 << 10;

struct Frame {
  uint32_t bytes = 0;
  uint32_t crc = 0;
};

uint32_t Crc(std::string_view bytes) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
}

std::string Framed(const JournalEntry& entry) {
  const std::string body = entry.SerializeAsString();
  const Frame frame = {static_cast<uint32_t>(body.size()), Crc(body)};
  return std::string(reinterpret_cast<const char*>(&frame), sizeof(frame)) +
         body;
}

constexpr int64_t kFrameBytes = sizeof(Frame);

Frame ReadFrame(std::string_view bytes) {
  Frame frame;
  std::memcpy(&frame, bytes.data(), sizeof(frame));
  return frame;
}

// Whether `bytes` begin with an entry whose checksum is right.
bool StartsWithEntry(std::string_view bytes) {
  if (std::ssize(bytes) <= kFrameBytes) return false;
  const Frame frame = ReadFrame(bytes);
  return frame.bytes > 0 && frame.bytes <= std::ssize(bytes) - kFrameBytes &&
         Crc(bytes.substr(kFrameBytes, frame.bytes)) == frame.crc;
}

// Whether `tail`, which is at `offset` in the file and runs to its end, can be
// a strict prefix of one entry.
bool IsTornWrite(std::string_view tail, int64_t offset) {
  // After a power cut, sectors that were not written yet may read as zeros. A
  // few zero bytes are too likely to be data.
  constexpr int64_t kSectorBytes = 512;
  const int64_t size = std::ssize(tail);
  const size_t last_nonzero = tail.find_last_not_of('\0');
  if (last_nonzero == tail.npos) return true;
  const int64_t sector = (offset + last_nonzero) / kSectorBytes;
  const int64_t sector_end = (sector + 1) * kSectorBytes - offset;
  if (size - sector_end >= kFrameBytes) tail = tail.substr(0, sector_end);
  if (std::ssize(tail) < kFrameBytes) return true;

  const Frame frame = ReadFrame(tail);
  const std::string_view body = tail.substr(kFrameBytes);
  if (frame.bytes > kMaxEntryBytes || frame.bytes <= body.size() ||
      frame.bytes < size - kFrameBytes)
    return false;
  // A damaged length also points past the end. Then the checksum fits a prefix
  // of the body, or a later entry is whole.
  absl::crc32c_t crc{0};
  for (size_t i = 0; i < body.size(); ++i) {
    crc = absl::ExtendCrc32c(crc, body.substr(i, 1));
    if (static_cast<uint32_t>(crc) == frame.crc ||
        StartsWithEntry(body.substr(i)))
      return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Journal>> Journal::Create(
    const std::filesystem::path& file, JournalEntry first) {
  first.set_version(kVersion);
  KILN_RETURN_IF_ERROR(WriteFile(file, Framed(first)));
  KILN_RETURN_IF_ERROR(Sync(file.parent_path()));
  return Open(file);
}

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(
    const std::filesystem::path& file) {
  const int opened = open(file.c_str(), O_RDWR | O_CLOEXEC);
  if (opened < 0) return absl::ErrnoToStatus(errno, file.string());
  std::unique_ptr<Journal> journal(new Journal(opened));
  if (!journal->Read(journal->start_.offset, journal->first_) ||
      journal->first_.version() != kVersion) {
    return absl::DataLossError(file.string() + ": its first entry is damaged");
  }
  journal->end_ = journal->acknowledged_ = journal->start_;
  journal->progress_ = journal->first_.progress();
  journal->merged_board_ = journal->first_.board();
  for (JournalEntry entry; journal->ReadRecord(journal->end_, entry);) {
    journal->progress_ = entry.progress();
    MergeSimulation(entry.record().event().simulation(),
                    journal->merged_board_);
  }
  journal->damaged_ = !journal->HasTornTail();
  if (!journal->damaged_ && ftruncate(opened, journal->end_.offset) != 0)
    return absl::ErrnoToStatus(errno, file.string());
  // An agent that was killed may have written what it had yet to sync.
  KILN_RETURN_IF_ERROR(Sync(file));
  return journal;
}

Journal::~Journal() { close(file_); }

bool Journal::Read(int64_t& offset, JournalEntry& entry) const {
  Frame frame;
  if (pread(file_, &frame, sizeof(frame), offset) != sizeof(frame) ||
      frame.bytes == 0 || frame.bytes > kMaxEntryBytes) {
    return false;
  }
  std::string body(frame.bytes, '\0');
  if (pread(file_, body.data(), frame.bytes, offset + sizeof(frame)) !=
          frame.bytes ||
      Crc(body) != frame.crc || !entry.ParseFromString(body)) {
    return false;
  }
  offset += sizeof(frame) + frame.bytes;
  return true;
}

bool Journal::ReadRecord(Place& position, JournalEntry& entry) const {
  int64_t offset = position.offset;
  if (!Read(offset, entry) ||
      entry.record().sequence() != position.sequence + 1)
    return false;
  position = {position.sequence + 1, offset};
  return true;
}

bool Journal::HasTornTail() const {
  const int64_t size = lseek(file_, 0, SEEK_END) - end_.offset;
  if (size < 0 || size > kMaxEntryBytes + kFrameBytes) return false;
  std::string tail(size, '\0');
  return pread(file_, tail.data(), size, end_.offset) == size &&
         IsTornWrite(tail, end_.offset);
}

Board Journal::GetMergedBoard() const {
  const absl::MutexLock lock(mutex_);
  return merged_board_;
}

bool Journal::is_damaged() const {
  const absl::MutexLock lock(mutex_);
  return damaged_;
}

SoakProgress Journal::progress() const {
  const absl::MutexLock lock(mutex_);
  return progress_;
}

absl::Status Journal::Append(const Record& record, SoakProgress progress) {
  JournalEntry entry;
  *entry.mutable_record() = record;
  entry.mutable_record()->set_sequence(end_.sequence + 1);
  Advance(progress, record);
  *entry.mutable_progress() = progress;
  const std::string bytes = Framed(entry);
  // A short write sets no errno.
  errno = ENOSPC;
  if (pwrite(file_, bytes.data(), bytes.size(), end_.offset) !=
          std::ssize(bytes) ||
      fdatasync(file_) != 0) {
    const absl::Status status =
        absl::ErrnoToStatus(errno, "writing the board's journal");
    // What a shorter entry left of this one would look like damage.
    std::ignore = ftruncate(file_, end_.offset);
    return status;
  }
  const absl::MutexLock lock(mutex_);
  end_ = {end_.sequence + 1, end_.offset + std::ssize(bytes)};
  progress_ = std::move(progress);
  MergeSimulation(record.event().simulation(), merged_board_);
  trouble_ = absl::OkStatus();
  return absl::OkStatus();
}

void Journal::SetTrouble(absl::Status trouble) {
  const absl::MutexLock lock(mutex_);
  trouble_ = std::move(trouble);
}

void Journal::ClearDataLoss() {
  const absl::MutexLock lock(mutex_);
  if (absl::IsDataLoss(trouble_)) trouble_ = absl::OkStatus();
}

absl::StatusOr<PullReply> Journal::Pull(int64_t acknowledged,
                                        absl::Duration wait) {
  const absl::MutexLock lock(mutex_);
  const auto ready = [&] {
    return end_.sequence != acknowledged || !trouble_.ok() || damaged_;
  };
  mutex_.AwaitWithTimeout(absl::Condition(&ready), wait);
  if (acknowledged == end_.sequence && !damaged_)
    KILN_RETURN_IF_ERROR(trouble_);
  PullReply reply;
  reply.set_soaked_us(progress_.soaked_us());
  reply.set_simulation(merged_board_.simulation());
  if (acknowledged < acknowledged_.sequence) acknowledged_ = start_;
  JournalEntry entry;
  Place position = acknowledged_;
  while (position.sequence < end_.sequence && ReadRecord(position, entry)) {
    if (position.sequence <= acknowledged) {
      acknowledged_ = position;
      continue;
    }
    *reply.add_records() = std::move(*entry.mutable_record());
    if (position.offset - acknowledged_.offset >= kBytesPerPull) return reply;
  }
  if (damaged_ || position.sequence < std::max(end_.sequence, acknowledged)) {
    reply.set_journal_error(absl::StrCat(
        "the board's journal is damaged at record ", position.sequence + 1));
  }
  return reply;
}

}  // namespace kiln::farm
