#include "farm/server/retention.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <system_error>

#include "absl/time/clock.h"
#include "base/folder.h"
#include "base/status.h"
#include "farm/report/seal.h"
#include "farm/server/blob_references.h"

namespace kiln::farm {
namespace {

namespace fs = std::filesystem;

// How long an uploaded blob waits for the job that names it.
constexpr absl::Duration kUploadGracePeriod = absl::Hours(24);
// `max_size` spares a job for this long, so that its report can be fetched.
constexpr absl::Duration kMinRetention = absl::Hours(1);

// A time that does not parse is never reached.
absl::Time ParseJobTime(const std::string& text) {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)
             ? time
             : absl::InfiniteFuture();
}

// Version 1 of the database has no `ended`.
absl::Time GetEndTime(const Job& job) {
  if (!job.ended().empty()) return ParseJobTime(job.ended());
  return ParseJobTime(job.started().empty() ? job.submitted() : job.started()) +
         absl::Microseconds(job.order().duration_us());
}

absl::StatusOr<std::vector<fs::path>> ListReportFiles(
    const fs::path& directory) {
  if (!Exists(directory)) return std::vector<fs::path>();
  return ListFiles(directory, [](const fs::path&) { return true; });
}

absl::StatusOr<int64_t> CountFileBytes(const fs::path& directory) {
  KILN_ASSIGN_OR_RETURN(const auto files, ListReportFiles(directory));
  int64_t total = 0;
  for (const fs::path& file : files) {
    std::error_code error;
    const uintmax_t bytes = fs::file_size(file, error);
    if (!error) total += static_cast<int64_t>(bytes);
  }
  return total;
}

// How many jobs and schedules refer to each blob.
class ReferenceCounts {
 public:
  explicit ReferenceCounts(LabStore& store) : store_(store) {}

  absl::Status AddOrder(const Order& order) {
    KILN_ASSIGN_OR_RETURN(const auto hashes,
                          FindReferencedBlobs(store_, order));
    for (const std::string& sha256 : hashes) ++counts_[sha256];
    return absl::OkStatus();
  }

  absl::Status AddJob(const Job& job) {
    // These outlast the pass that removes the job, since a job queued meanwhile
    // may have taken it as its baseline.
    ++counts_[job.result().figures_sha256()];
    ++counts_[job.baseline_sha256()];
    return AddOrder(job.order());
  }

  // Deletes the blobs of a removed job that nothing else needs, and returns
  // their size. `was_counted` says whether AddJob had it.
  absl::StatusOr<int64_t> ReleaseJob(const Job& job, bool was_counted) {
    KILN_ASSIGN_OR_RETURN(const auto hashes,
                          FindReferencedBlobs(store_, job.order()));
    // A later upload was for another job, which may be about to arrive.
    const absl::Time submitted =
        std::min(ParseJobTime(job.submitted()), start_time_ - absl::Seconds(1));
    int64_t freed_bytes = 0;
    for (const std::string& sha256 : hashes) {
      if (was_counted) --counts_[sha256];
      if (counts_[sha256] > 0) continue;
      KILN_ASSIGN_OR_RETURN(const int64_t bytes,
                            store_.DeleteBlob(sha256, submitted));
      freed_bytes += bytes;
    }
    return freed_bytes;
  }

  absl::Status DeleteUnreferencedBlobs(absl::Time uploaded_by) {
    KILN_ASSIGN_OR_RETURN(const auto hashes, store_.ListBlobs());
    for (const std::string& sha256 : hashes) {
      if (counts_[sha256] <= 0)
        KILN_RETURN_IF_ERROR(store_.DeleteBlob(sha256, uploaded_by).status());
    }
    return absl::OkStatus();
  }

 private:
  LabStore& store_;
  const absl::Time start_time_ = absl::Now();
  std::map<std::string, int> counts_;
};

bool IsRemoved(const Job& job) { return job.removal() != Job::NOT_REMOVED; }

}  // namespace

// `kiln report --baseline` moves a signed report to a subdirectory. A directory
// that cannot be read may hold one.
bool Retention::HasSignedReport(const Job& job) const {
  const auto files = ListReportFiles(reports_directory_ / job.id());
  return !files.ok() || std::ranges::any_of(*files, [](const fs::path& file) {
    return file.filename() == kSignatureFile;
  });
}

// So that the other controllers keep the job too.
absl::Status Retention::RecordSignature(Job& job) {
  if (job.has_signature() || !HasSignedReport(job)) return absl::OkStatus();
  return store_.UpdateClosedJob(job, [](Job& stored) {
    stored.set_has_signature(true);
    return absl::OkStatus();
  });
}

std::string Retention::GetReasonToKeep(const LabState& state,
                                       const Job& job) const {
  if (job.has_signature() || HasSignedReport(job))
    return "its report is signed";
  // Reports are often signed outside the lab, which never hears of it.
  const Order& order = job.order();
  if (!job.started().empty() &&
      (order.policy().release() || !order.has_policy())) {
    if (job.verdict() == "PASS") return "it may be a signed release";
    if (job.verdict() != "FAIL" && !job.has_result())
      return "the lab has no report of it, so it may be a signed release";
  }
  for (const auto& [name, schedule] : state.schedules) {
    if (job.id() == schedule.order().baseline() ||
        job.id() == schedule.last_pass_job()) {
      return "it is the baseline or the last PASS of the schedule " + name;
    }
  }
  return "";
}

absl::StatusOr<int64_t> Retention::DeleteEvidence(const Job& job) {
  int64_t freed_bytes = 0;
  // Another controller, which could not see this signature, may have removed
  // the job. The directory holds all the evidence.
  if (job.removal() == Job::FORCED || !HasSignedReport(job)) {
    const fs::path directory = reports_directory_ / job.id();
    freed_bytes = CountFileBytes(directory).value_or(0);
    std::error_code error;
    fs::remove_all(directory, error);
    if (error && error != std::errc::no_such_file_or_directory)
      return absl::ErrnoToStatus(error.value(), directory.string());
  }
  for (const Slot& slot : job.slots()) {
    std::vector<std::string> soak_ids = {slot.soak_id()};
    for (const std::string& board : slot.tried())
      soak_ids.push_back(absl::StrCat(job.id(), "/", board));
    for (const std::string& id : soak_ids) {
      KILN_ASSIGN_OR_RETURN(const int64_t bytes, store_.DeleteSoak(id));
      freed_bytes += bytes;
    }
  }
  return freed_bytes;
}

absl::StatusOr<Job> Retention::RemoveJob(const RemoveRequest& request) {
  KILN_ASSIGN_OR_RETURN(const LabState state, store_.ReadState());
  Job job;
  job.set_id(request.job());
  KILN_RETURN_IF_ERROR(
      store_.UpdateClosedJob(job, [&](Job& stored) -> absl::Status {
        if (request.force()) stored.set_removal(Job::FORCED);
        if (IsRemoved(stored)) return absl::OkStatus();
        const std::string reason = GetReasonToKeep(state, stored);
        KILN_REQUIRE(reason.empty(), "job ", stored.id(), " is kept because ",
                     reason, "; --force removes it");
        stored.set_removal(Job::REQUESTED);
        return absl::OkStatus();
      }));
  // The next PASS becomes the baseline.
  KILN_RETURN_IF_ERROR(store_.Update([&](LabState& current) {
    for (auto& [name, schedule] : current.schedules) {
      if (schedule.last_pass_job() == job.id()) schedule.clear_last_pass_job();
    }
    return absl::OkStatus();
  }));
  KILN_RETURN_IF_ERROR(DeleteEvidence(job).status());
  return job;
}

absl::StatusOr<RetentionResult> Retention::Enforce(
    const RetentionConfig& limits, absl::Time now) {
  ReferenceCounts references(store_);
  // In this order, a job that closes meanwhile is counted twice, not missed.
  KILN_ASSIGN_OR_RETURN(const LabState state, store_.ReadState());
  KILN_ASSIGN_OR_RETURN(std::vector<Job> jobs,
                        store_.ReadClosedJobs(INT64_MAX));
  for (Job& job : jobs) KILN_RETURN_IF_ERROR(RecordSignature(job));
  RetentionResult result;
  if (!limits.max_age && !limits.max_bytes &&
      std::ranges::none_of(jobs, IsRemoved)) {
    return result;
  }

  for (const auto& [name, schedule] : state.schedules)
    KILN_RETURN_IF_ERROR(references.AddOrder(schedule.order()));
  for (const auto& [id, job] : state.jobs)
    KILN_RETURN_IF_ERROR(references.AddJob(job));
  for (const Job& job : jobs) {
    if (!IsRemoved(job)) KILN_RETURN_IF_ERROR(references.AddJob(job));
  }
  for (const Job& job : jobs) {
    if (!IsRemoved(job)) continue;
    KILN_RETURN_IF_ERROR(DeleteEvidence(job).status());
    KILN_RETURN_IF_ERROR(
        references.ReleaseJob(job, /*was_counted=*/false).status());
  }
  KILN_RETURN_IF_ERROR(
      references.DeleteUnreferencedBlobs(now - kUploadGracePeriod));

  if (limits.max_bytes) {
    KILN_ASSIGN_OR_RETURN(const int64_t stored, store_.CountStoredBytes());
    KILN_ASSIGN_OR_RETURN(const int64_t reports,
                          CountFileBytes(reports_directory_));
    result.excess_bytes = stored + reports - *limits.max_bytes;
  }
  std::erase_if(jobs, IsRemoved);
  std::ranges::stable_sort(jobs, {}, GetEndTime);
  for (Job& job : jobs) {
    const absl::Duration age = now - GetEndTime(job);
    const bool too_old = limits.max_age && age > *limits.max_age;
    if (!too_old && (result.excess_bytes <= 0 || age < kMinRetention)) break;
    if (!GetReasonToKeep(state, job).empty()) continue;
    KILN_RETURN_IF_ERROR(store_.UpdateClosedJob(job, [](Job& stored) {
      if (!IsRemoved(stored) && !stored.has_signature())
        stored.set_removal(Job::EXPIRED);
      return absl::OkStatus();
    }));
    if (!IsRemoved(job)) continue;
    result.expired_jobs.push_back(job.id());
    KILN_ASSIGN_OR_RETURN(const int64_t evidence_bytes, DeleteEvidence(job));
    KILN_ASSIGN_OR_RETURN(const int64_t blob_bytes,
                          references.ReleaseJob(job, /*was_counted=*/true));
    result.excess_bytes -= evidence_bytes + blob_bytes;
  }
  result.excess_bytes = std::max<int64_t>(result.excess_bytes, 0);
  KILN_RETURN_IF_ERROR(store_.ReclaimSpace());
  return result;
}

}  // namespace kiln::farm
