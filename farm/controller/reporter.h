#ifndef KILN_FARM_CONTROLLER_REPORTER_H_
#define KILN_FARM_CONTROLLER_REPORTER_H_

#include <atomic>
#include <future>
#include <map>
#include <string>
#include <thread>

#include "base/event.h"
#include "farm/controller/controller.h"

namespace kiln::farm {

// Takes a controller's jobs from complete evidence to closed. Reports are
// written one at a time. Each webhook call has a thread of its own, so one that
// hangs delays no report and no other call.
class Reporter {
 public:
  Reporter(LabStore& store, LabApi& lab, const ControllerOptions& options);
  Reporter(const Reporter&) = delete;
  ~Reporter();

  // Makes it read the jobs again. Retries rely on regular calls.
  void Notify() { work_due_.Notify(); }

 private:
  struct Attempts {
    int failure_count = 0;
    absl::Duration next_time;
  };

  void Run();
  // Does the next step for a job, unless a failure's delay has yet to expire.
  void AdvanceJob(Job& job);
  absl::Status ConcludeJob(Job& job, bool is_last_attempt);
  absl::Status AnnounceJob(Job& job, bool is_last_attempt);
  absl::Status UpdateJob(
      Job& job, absl::FunctionRef<absl::Status(LabState&, Job&)> update);
  void LogError(std::string_view subject, const absl::Status& error) const;

  LabStore& store_;
  LabApi& lab_;
  const ControllerOptions& options_;
  AutoResetEvent work_due_;
  std::atomic<bool> stopping_ = false;
  // By job id, and used by `thread_` only.
  std::map<std::string, Attempts> attempts_;
  std::map<std::string, std::future<absl::Status>> announcements_;
  std::thread thread_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_REPORTER_H_
