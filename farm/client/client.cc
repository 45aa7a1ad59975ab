#include "farm/client/client.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "farm/client/retrying_lab.h"
#include "farm/lab/config.h"
#include "farm/lab/disk_space.h"
#include "farm/lab/job_labels.h"
#include "farm/lab/orders.h"
#include "farm/protocol/limits.h"
#include "farm/transport/lab_rpc.h"

namespace kiln::farm {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(250);

JobName NameOf(std::string_view job) {
  JobName name;
  name.set_id(job);
  return name;
}

}  // namespace

absl::StatusOr<std::unique_ptr<LabApi>> ConnectToLab(const LabPlace& place) {
  const LabFolder folder(place.folder);
  Address address;
  if (place.address.empty()) {
    KILN_ASSIGN_OR_RETURN(const LabConfig config, folder.ReadConfig());
    address = GetLocalAddress(config.listen);
  } else {
    KILN_ASSIGN_OR_RETURN(address,
                          About("--farm", Address::Parse(place.address)));
  }
  KILN_ASSIGN_OR_RETURN(const Access access,
                        folder.AccessAs("user", kControllerRole));
  KILN_ASSIGN_OR_RETURN(auto lab, ConnectLabApi(address, access));
  return MakeRetryingLab(
      std::move(lab),
      {.name = address.Text(),
       .timeout = absl::Minutes(10),
       .connect_hint = absl::StrCat(
           "no lab answers; start `kiln farm serve`, or give --lab the "
           "folder with its certificates (",
           folder.root.string(), access.credentials ? " has some" : " has none",
           "): ")});
}

absl::StatusOr<LabStatus> AskStatus(LabApi& lab, std::string_view job) {
  KILN_ASSIGN_OR_RETURN(LabStatus status, lab.GetStatus(NameOf(job)));
  if (status.protocol_version() == kProtocolVersion &&
      (job.empty() || status.jobs_size() == 1)) {
    return status;
  }
  return absl::UnavailableError(absl::StrCat(
      "the lab speaks protocol ", status.protocol_version(),
      " and kiln speaks ", kProtocolVersion, "; use both from one release"));
}

absl::StatusOr<std::vector<std::string>> CheckOrderWith(LabApi& lab,
                                                        Order& order,
                                                        const SoakSpec& spec) {
  KILN_ASSIGN_OR_RETURN(const LabStatus status, AskStatus(lab));
  KILN_ASSIGN_OR_RETURN(auto warnings,
                        AdmitOrder(GetBoardsByName(status), order));
  if (status.has_available_bytes()) {
    KILN_RETURN_IF_ERROR(CheckLabDiskSpace(
        status.available_bytes(),
        kEvidenceCopiesInLab * EstimateEvidenceBytes(spec, order.board_count(),
                                                     /*model_bytes=*/0)));
  }
  if (!order.baseline().empty() && order.baseline() != kLastPassBaseline) {
    KILN_RETURN_IF_ERROR(
        About("--baseline-job", AskStatus(lab, order.baseline()).status()));
  }
  return warnings;
}

absl::StatusOr<std::string> SubmitOrder(LabApi& lab, const Order& order,
                                        std::string_view schedule) {
  Job job;
  job.set_id(NewJobId(absl::Now()));
  job.set_schedule(schedule);
  *job.mutable_order() = order;
  KILN_RETURN_IF_ERROR(lab.Submit(job));
  return job.id();
}

absl::StatusOr<Job> CancelJob(LabApi& lab, std::string_view job) {
  return lab.Cancel(NameOf(job));
}

absl::Status RemoveSchedule(LabApi& lab, std::string_view name) {
  // The call itself must be safe to repeat, so it cannot tell a misspelling.
  KILN_ASSIGN_OR_RETURN(const LabStatus status, AskStatus(lab));
  KILN_REQUIRE(std::ranges::contains(status.schedules(), name, &Schedule::name),
               "the lab has no schedule ", name,
               "; `kiln farm schedule` lists them");
  Schedule schedule;
  schedule.set_name(name);
  return lab.SetSchedule(schedule);
}

absl::StatusOr<Job> AwaitJob(LabApi& lab, std::string_view id,
                             const Watcher& watcher) {
  // The last line on each board.
  std::map<std::string, std::string> said;
  const auto say = [&](const std::string& subject, const std::string& line) {
    if (std::exchange(said[subject], line) != line && !line.empty() &&
        watcher.note) {
      watcher.note(line);
    }
  };
  for (int polls = 0;; ++polls, absl::SleepFor(kPoll)) {
    KILN_ASSIGN_OR_RETURN(const LabStatus status, AskStatus(lab, id));
    const Job& job = status.jobs(0);
    KILN_RETURN_IF_ERROR(CheckHasEvidence(job));
    const int64_t seconds = job.order().duration_us() / 1'000'000;
    if (job.state() >= Job::REPORTING) {
      if (watcher.progress) watcher.progress("Soaking", seconds, seconds);
      for (const Slot& slot : job.slots()) {
        if (!slot.lab_fault().empty())
          say(slot.board(), slot.board() + ": " + slot.lab_fault());
      }
      return job;
    }
    if (watcher.check) KILN_RETURN_IF_ERROR(watcher.check());
    if (job.state() == Job::QUEUED && polls == 9 && watcher.show_status)
      watcher.show_status(
          "Waiting for boards; `kiln farm status` shows the queue.");
    int64_t soaked_us = status.boards().empty() ? 0 : INT64_MAX;
    for (const BoardStatus& board : status.boards()) {
      const std::string& trouble = board.health().trouble();
      say(board.name(), trouble.empty() ? "" : board.name() + ": " + trouble);
      soaked_us = std::min(soaked_us, board.health().soaked_us());
    }
    if (watcher.progress && soaked_us > 0 && soaked_us / 1'000'000 < seconds) {
      watcher.progress("Soaking", soaked_us / 1'000'000, seconds);
    }
    if (!job.cancelled() && watcher.cancel && watcher.cancel()) {
      KILN_RETURN_IF_ERROR(CancelJob(lab, id).status());
    }
  }
}

}  // namespace kiln::farm
