#ifndef KILN_FARM_CONTROLLER_SCHEDULES_H_
#define KILN_FARM_CONTROLLER_SCHEDULES_H_

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "farm/lab/config.h"
#include "farm/store/lab_store.h"

// The rules of schedules, as changes to the lab's state; see also queue.h.
namespace kiln::farm {

// Makes the schedules that controller `config.name` owns equal those of its
// lab.yaml. One that a live controller already owns stays with that one.
void DeclareSchedules(LabState& state, const LabConfig& config,
                      const std::set<std::string>& dead, absl::Time now,
                      const absl::TimeZone& zone);

// Queues a job for each schedule that is due, if `admit` accepts it, or marks a
// declared one as pending. However many times one was missed, it runs once, and
// not at all while its last job is still queued.
void RunSchedules(LabState& state, absl::Time now, const absl::TimeZone& zone,
                  const std::function<absl::Status(Job&)>& admit = {});

// Ends a schedule's run without a soak. It becomes an INCONCLUSIVE job, so that
// it is listed and announced like any other.
void RecordScheduleFailure(LabState& state, Schedule& schedule,
                           std::string_view reason, absl::Time now);

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_SCHEDULES_H_
