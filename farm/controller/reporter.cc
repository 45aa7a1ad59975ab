#include "farm/controller/reporter.h"

#include <algorithm>
#include <chrono>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"
#include "farm/controller/queue.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

// With delays that double from a second: about an hour.
constexpr int kMaxRetries = 12;
constexpr size_t kMaxConcurrentAnnouncements = 64;

bool IsRunning(const std::future<absl::Status>& call) {
  return call.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

}  // namespace

Reporter::Reporter(LabStore& store, LabApi& lab,
                   const ControllerOptions& options)
    : store_(store), lab_(lab), options_(options), thread_([this] { Run(); }) {}

Reporter::~Reporter() {
  stopping_ = true;
  Notify();
  thread_.join();
}

void Reporter::Run() {
  while (true) {
    work_due_.WaitFor(absl::InfiniteDuration());
    if (stopping_) return;
    absl::StatusOr<LabState> state = store_.ReadState();
    if (!state.ok()) {
      LogError("reading the jobs to report", state.status());
      continue;
    }
    std::erase_if(state->jobs, [&](const auto& entry) {
      return entry.second.reporter() != options_.config.name;
    });
    // Another controller may have taken a job over.
    std::erase_if(announcements_, [&](const auto& entry) {
      return !state->jobs.contains(entry.first) && !IsRunning(entry.second);
    });
    std::erase_if(attempts_, [&](const auto& entry) {
      return !state->jobs.contains(entry.first);
    });
    for (auto& [id, job] : state->jobs) {
      if (!stopping_) AdvanceJob(job);
    }
  }
}

void Reporter::AdvanceJob(Job& job) {
  Attempts& attempts = attempts_[job.id()];
  if (Uptime() < attempts.next_time) return;
  absl::Status status;
  if (GetState(job) == JobState::kReporting) {
    status = ConcludeJob(job, attempts.failure_count >= kMaxRetries);
    if (status.ok()) attempts = {};
  }
  if (status.ok() && GetState(job) == JobState::kDone)
    status = AnnounceJob(job, attempts.failure_count >= kMaxRetries);
  if (status.ok()) return;
  LogError(job.id(), status);
  attempts.next_time = Uptime() + absl::Seconds(1 << attempts.failure_count);
  attempts.failure_count = std::min(attempts.failure_count + 1, kMaxRetries);
}

absl::Status Reporter::ConcludeJob(Job& job, bool is_last_attempt) {
  const absl::Status status =
      options_.conclude ? options_.conclude(lab_, job) : absl::OkStatus();
  if (!status.ok()) {
    if (!is_last_attempt) return status;
    job.set_verdict("INCONCLUSIVE");
    job.set_cause("No report could be written: " + Printable(status.message()));
  }
  KILN_RETURN_IF_ERROR(UpdateJob(job, [&](LabState& state, Job& stored) {
    return RecordConclusion(state, stored, job, absl::Now());
  }));
  options_.log(
      absl::StrCat(job.id(), ": done. ", job.verdict(), " ", job.cause()));
  return absl::OkStatus();
}

// Starts the call, or else closes the job once the call has succeeded.
absl::Status Reporter::AnnounceJob(Job& job, bool is_last_attempt) {
  if (options_.announce) {
    const auto call = announcements_.find(job.id());
    if (call == announcements_.end()) {
      if (announcements_.size() < kMaxConcurrentAnnouncements) {
        announcements_[job.id()] =
            std::async(std::launch::async, options_.announce, job);
      }
      return absl::OkStatus();
    }
    if (IsRunning(call->second)) return absl::OkStatus();
    const absl::Status status = announcements_.extract(call).mapped().get();
    if (!is_last_attempt) KILN_RETURN_IF_ERROR(status);
    if (!status.ok()) LogError(job.id() + ": after the last attempt", status);
  }
  return UpdateJob(job,
                   [](LabState&, Job& stored) { return CloseJob(stored); });
}

// Applies `update` to the stored job, which another controller may have
// advanced or closed, and copies the result to `job`.
absl::Status Reporter::UpdateJob(
    Job& job, absl::FunctionRef<absl::Status(LabState&, Job&)> update) {
  KILN_RETURN_IF_ERROR(store_.Update([&](LabState& state) {
    const auto stored = state.jobs.find(job.id());
    return stored == state.jobs.end() ? absl::OkStatus()
                                      : update(state, stored->second);
  }));
  KILN_ASSIGN_OR_RETURN(job, store_.ReadJob(job.id()));
  return absl::OkStatus();
}

void Reporter::LogError(std::string_view subject,
                        const absl::Status& error) const {
  options_.log(absl::StrCat(subject, ": ", Printable(error.message())));
}

}  // namespace kiln::farm
