#include "farm/controller/schedules.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "farm/controller/queue.h"
#include "farm/lab/cron.h"
#include "farm/lab/orders.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

// Moves the schedule to its next time, and returns whether it was due.
bool AdvanceSchedule(Schedule& schedule, absl::Time now,
                     const absl::TimeZone& zone) {
  const absl::StatusOr<Cron> cron = Cron::Parse(schedule.cron());
  if (!cron.ok()) {
    schedule.set_trouble(Printable(cron.status().message()));
    return false;
  }
  const absl::Time next = cron->Next(now, zone);
  const absl::Time due = absl::FromUnixSeconds(schedule.next());
  // A clock that steps back a little repeats nothing, and one that was far
  // ahead does not hold the schedule up for as long.
  if (due > now && due < next + absl::Hours(25)) return false;
  schedule.set_next(absl::ToUnixSeconds(next));
  return due <= now;
}

void QueueScheduledJob(LabState& state, Schedule& schedule, absl::Time now,
                       const std::function<absl::Status(Job&)>& admit) {
  Job job;
  job.set_id(NewJobId(now));
  *job.mutable_order() = schedule.order();
  job.set_schedule(schedule.name());
  absl::Status status = admit ? admit(job) : absl::OkStatus();
  if (status.ok()) status = AddJob(state, job, now);
  if (!status.ok()) {
    RecordScheduleFailure(state, schedule, status.message(), now);
    return;
  }
  schedule.clear_trouble();
  schedule.set_last_job(job.id());
}

}  // namespace

void DeclareSchedules(LabState& state, const LabConfig& config,
                      const std::set<std::string>& dead, absl::Time now,
                      const absl::TimeZone& zone) {
  std::erase_if(state.schedules, [&](const auto& entry) {
    return entry.second.controller() == config.name &&
           !std::ranges::contains(config.schedules, entry.first,
                                  &ScheduleConfig::name);
  });
  for (const ScheduleConfig& declared : config.schedules) {
    Schedule& schedule = state.schedules[declared.name];
    const std::string& owner = schedule.controller();
    if (owner != config.name && state.controllers.contains(owner) &&
        !dead.contains(owner)) {
      continue;
    }
    if (schedule.cron() != declared.cron) {
      schedule.set_cron(declared.cron);
      // An expired time, which is only moved on.
      schedule.clear_next();
      AdvanceSchedule(schedule, now, zone);
    }
    schedule.set_name(declared.name);
    schedule.set_controller(config.name);
    schedule.clear_order();
    schedule.mutable_order()->set_model_name(Printable(declared.model));
    schedule.mutable_order()->set_baseline(declared.baseline);
  }
}

void RunSchedules(LabState& state, absl::Time now, const absl::TimeZone& zone,
                  const std::function<absl::Status(Job&)>& admit) {
  for (auto& [name, schedule] : state.schedules) {
    if (schedule.pending() &&
        !state.controllers.contains(schedule.controller())) {
      RecordScheduleFailure(
          state, schedule,
          absl::StrCat("its controller ", schedule.controller(),
                       " is not running"),
          now);
    }
    if (!AdvanceSchedule(schedule, now, zone)) continue;
    const auto last = state.jobs.find(schedule.last_job());
    if (last != state.jobs.end() && last->second.state() == Job::QUEUED) {
      schedule.set_trouble(absl::StrCat("skipped at ", TimeText(now), ": job ",
                                        last->first, " was still queued"));
    } else if (schedule.controller().empty()) {
      QueueScheduledJob(state, schedule, now, admit);
    } else {
      schedule.set_pending(true);
    }
  }
}

void RecordScheduleFailure(LabState& state, Schedule& schedule,
                           std::string_view reason, absl::Time now) {
  const std::string id = NewJobId(now);
  Job& job = state.jobs[id];
  job.set_id(id);
  job.mutable_order()->set_model_name(schedule.order().model_name());
  job.set_schedule(schedule.name());
  job.set_submitted(TimeText(now));
  job.set_ended(job.submitted());
  // It starts in this state, since it has no slots and no report.
  job.set_state(Job::DONE);
  job.set_verdict("INCONCLUSIVE");
  job.set_cause(absl::StrCat("The schedule ", schedule.name(),
                             " submitted no job: ", Printable(reason)));
  schedule.set_pending(false);
  schedule.set_last_job(id);
  schedule.set_trouble(Printable(reason));
}

}  // namespace kiln::farm
