#ifndef KILN_FARM_STORE_LAB_STORE_H_
#define KILN_FARM_STORE_LAB_STORE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "farm/protocol/lab.pb.h"
#include "farm/store/store.h"

namespace kiln::farm {

// All that decides who runs what, each by its name or id.
struct LabState {
  std::map<std::string, BoardStatus> boards;
  // Those that are not closed.
  std::map<std::string, Job> jobs;
  std::map<std::string, Schedule> schedules;
  std::map<std::string, ControllerStatus> controllers;
};

// A lab's database, which is all that its controllers share. Any number of
// threads may use it. The database's own errors are Aborted.
class LabStore {
 public:
  // Makes the tables, or migrates those of an earlier version.
  static absl::StatusOr<LabStore> Open(std::shared_ptr<Database> database);

  absl::StatusOr<LabState> ReadState() const;
  // Stores what `change` makes of the state, or nothing if it fails. No other
  // Update, on any host, comes between the reading and the writing.
  absl::Status Update(absl::FunctionRef<absl::Status(LabState&)> change);

  // Open or closed. NotFound if there is none.
  absl::StatusOr<Job> ReadJob(std::string_view id) const;
  // The newest first.
  absl::StatusOr<std::vector<Job>> ReadClosedJobs(int64_t most) const;
  // Reads the job `job.id()` into `job`, and stores what `change` makes of it.
  absl::Status UpdateClosedJob(Job& job,
                               absl::FunctionRef<absl::Status(Job&)> change);
  absl::StatusOr<JobSpec> ReadSpec(const Order& order) const;

  // A slot's board, self-test and notes so far; its spec is its job's.
  absl::StatusOr<Soak> ReadSoak(std::string_view id) const;
  absl::Status WriteSoak(std::string_view id, const Soak& soak);
  // By Slot.soak_id, for running and finished soaks alike.
  const Store& records() const { return records_; }
  Store& records() { return records_; }
  // Deletes a soak and its records, and returns the records' size.
  absl::StatusOr<int64_t> DeleteSoak(std::string_view id);

  // Takes a chunk if it continues the blob, and returns how many bytes are
  // held. A blob can be read only once it is whole and its hash is right. An
  // empty chunk starts an upload, and verifies any stored copy as ReadBlob
  // does.
  absl::StatusOr<int64_t> AppendBlob(const Chunk& chunk);
  // Returns the hash.
  absl::StatusOr<std::string> WriteBlob(std::string_view bytes);
  // NotFound if there is none.
  absl::StatusOr<int64_t> BlobBytes(std::string_view sha256) const;
  // Up to kChunkBytes, unverified.
  absl::StatusOr<std::string> ReadChunk(std::string_view sha256,
                                        int64_t offset) const;
  // A blob that no longer has its hash is discarded, and is NotFound until it
  // is uploaded again.
  absl::StatusOr<std::string> ReadBlob(std::string_view sha256) const;
  // The hashes of all blobs, incomplete ones included.
  absl::StatusOr<std::vector<std::string>> ListBlobs() const;
  // Returns the bytes freed. Keeps a blob whose last upload began after
  // `uploaded_by`, since a job that names it may be about to arrive.
  absl::StatusOr<int64_t> DeleteBlob(std::string_view sha256,
                                     absl::Time uploaded_by);

  // The size of all blobs and records.
  absl::StatusOr<int64_t> CountStoredBytes() const;
  // See Database.
  absl::Status ReclaimSpace();
  absl::StatusOr<int64_t> CountReusableBytes() const;

 private:
  explicit LabStore(std::shared_ptr<Database> database)
      : database_(database), records_(std::move(database)) {}
  absl::Status MakeTables();
  absl::Status RecordUpload(std::string_view sha256);
  // Fewer than `bytes` if a chunk is missing.
  absl::StatusOr<std::string> ReadBytes(std::string_view sha256,
                                        int64_t bytes) const;

  std::shared_ptr<Database> database_;
  Store records_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_STORE_LAB_STORE_H_
