#ifndef KILN_FARM_CLIENT_CLIENT_H_
#define KILN_FARM_CLIENT_CLIENT_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/progress.h"
#include "farm/protocol/lab_api.h"

// A user's side of a lab.
namespace kiln::farm {

// Where a lab is, as the flags --farm and --lab say.
struct LabPlace {
  // Empty means where the folder's lab.yaml listens.
  std::string address;
  // For the user's certificates; see LabFolder.
  std::filesystem::path folder;
};

// Once it has had an answer, it waits out a controller's absence or full disk
// for ten minutes. The lab's faults are Unavailable, and name it.
absl::StatusOr<std::unique_ptr<LabApi>> ConnectToLab(const LabPlace& place);

// Of one job, or of the whole lab.
absl::StatusOr<LabStatus> AskStatus(LabApi& lab, std::string_view job = "");

// Refuses an order that the lab could never fill or has no disk space for,
// before the work of making it. Otherwise does as AdmitOrder (orders.h).
absl::StatusOr<std::vector<std::string>> CheckOrderWith(LabApi& lab,
                                                        Order& order,
                                                        const SoakSpec& spec);

// Returns the job's id. `schedule` names a pending one of lab.yaml, if any.
absl::StatusOr<std::string> SubmitOrder(LabApi& lab, const Order& order,
                                        std::string_view schedule = "");

absl::StatusOr<Job> CancelJob(LabApi& lab, std::string_view job);

absl::Status RemoveSchedule(LabApi& lab, std::string_view name);

// Each may be empty.
struct Watcher {
  Progress progress;
  // For the troubles of the job's boards.
  std::function<void(std::string_view)> note;
  // Asked now and then. If it says so, the job is cancelled.
  std::function<bool()> cancel;
  // For what says nothing about the soak, such as waiting in the queue.
  std::function<void(std::string_view)> show_status;
  // An error ends the waiting, and leaves the job as it is.
  std::function<absl::Status()> check;
};

// Waits until a job's evidence is whole.
absl::StatusOr<Job> AwaitJob(LabApi& lab, std::string_view id,
                             const Watcher& watcher);

}  // namespace kiln::farm

#endif  // KILN_FARM_CLIENT_CLIENT_H_
