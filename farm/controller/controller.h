#ifndef KILN_FARM_CONTROLLER_CONTROLLER_H_
#define KILN_FARM_CONTROLLER_CONTROLLER_H_

#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "farm/lab/config.h"
#include "farm/protocol/agent_api.h"
#include "farm/protocol/lab_api.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {

struct ControllerOptions {
  LabConfig config;
  std::function<absl::StatusOr<std::unique_ptr<AgentApi>>(const BoardConfig&)>
      connect;
  // Hears lines for the lab's log, from any thread.
  std::function<void(std::string_view)> log = [](std::string_view) {};
  // For a job whose evidence is whole, in turn: gives it its verdict and cause,
  // and tells the world. Each is tried again for a while if it fails, and may
  // be repeated after a crash. Either may be empty. Calls of `announce` for
  // different jobs may overlap.
  std::function<absl::Status(LabApi& lab, Job&)> conclude;
  std::function<absl::Status(const Job&)> announce;
  // The free space on the disk that holds the lab. If it is empty, no job is
  // refused for its size.
  std::function<absl::StatusOr<int64_t>()> read_free_bytes;
  // Compiles and submits the job of one of `config.schedules` that is pending.
  // Each call has its own thread. Required if there are any.
  std::function<absl::Status(const ScheduleConfig&)> submit_schedule;
  // Serves LabApi::Remove. May be empty.
  std::function<absl::StatusOr<Job>(const RemoveRequest&)> remove_job;
};

// LabService, and the threads that run its jobs on its boards. All that it
// knows is in `store`, which must outlive it, so killing it is a fine way to
// stop it.
absl::StatusOr<std::unique_ptr<LabApi>> StartController(
    LabStore& store, ControllerOptions options);

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_CONTROLLER_H_
