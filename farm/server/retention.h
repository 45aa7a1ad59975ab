#ifndef KILN_FARM_SERVER_RETENTION_H_
#define KILN_FARM_SERVER_RETENTION_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "farm/lab/config.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {

struct RetentionResult {
  std::vector<std::string> expired_jobs;
  // How far what must be kept exceeds `max_size`.
  int64_t excess_bytes = 0;
};

// Removes closed jobs' evidence from a lab's database and from one controller's
// reports. A job is first marked as removed, so any step can be repeated after
// a crash, and other controllers remove their copies of its report.
class Retention {
 public:
  Retention(LabStore& store, std::filesystem::path reports_directory)
      : store_(store), reports_directory_(std::move(reports_directory)) {}

  // A user's request. The next Enforce deletes the job's blobs.
  absl::StatusOr<Job> RemoveJob(const RemoveRequest& request);

  // Removes the jobs that `limits` expire, oldest first, and the blobs that
  // nothing refers to. Without limits and removals, it deletes nothing.
  absl::StatusOr<RetentionResult> Enforce(const RetentionConfig& limits,
                                          absl::Time now);

 private:
  // Empty if the job may be removed without --force.
  std::string GetReasonToKeep(const LabState& state, const Job& job) const;
  bool HasSignedReport(const Job& job) const;
  absl::Status RecordSignature(Job& job);
  // Returns the bytes freed.
  absl::StatusOr<int64_t> DeleteEvidence(const Job& job);

  LabStore& store_;
  const std::filesystem::path reports_directory_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_SERVER_RETENTION_H_
