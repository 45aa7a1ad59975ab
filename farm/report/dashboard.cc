#include "farm/report/dashboard.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/time/clock.h"
#include "farm/analysis/diagnosis.h"
#include "farm/lab/job_labels.h"
#include "farm/protocol/text.h"
#include "farm/report/dashboard_trends.h"
#include "farm/report/page.h"
#include "farm/report/report_json.h"
#include "nlohmann/json.hpp"

namespace kiln::farm {
namespace {

using nlohmann::json;

constexpr size_t kMaxListedReports = 100;

json Highest(const Description& description, Sensor::Kind kind) {
  json highest;
  for (const auto& [sensor, value] : description.readings()) {
    if (sensor < description.board().sensors_size() &&
        description.board().sensors(sensor).kind() == kind &&
        (highest.is_null() || value > highest.get<double>()))
      highest = value;
  }
  return highest;
}

json StatusJson(const BoardStatus& board) {
  const BoardStatus::Health& health = board.health();
  const bool quarantined = !board.quarantine().empty();
  const Description none;
  // What a silent board last said is no longer so.
  const Description& now = health.online() ? health.description() : none;
  return {{"name", board.name()},
          {"tags", board.tags()},
          {"state", quarantined           ? "quarantined"
                    : !health.online()    ? "offline"
                    : board.job().empty() ? "idle"
                                          : "soaking"},
          {"style", quarantined || !health.online() ? "FAIL"
                    : board.job().empty()           ? "PASS"
                                                    : "plain"},
          {"trouble", quarantined ? board.quarantine() : health.trouble()},
          {"simulated", health.description().board().simulated()},
          {"job", board.job()},
          {"celsius", Highest(now, Sensor::TEMPERATURE)},
          {"clock_mhz", Highest(now, Sensor::CLOCK)}};
}

json JobJson(const Job& job,
             const google::protobuf::RepeatedPtrField<BoardStatus>& boards) {
  std::vector<std::string> names;
  for (const Slot& slot : job.slots()) {
    if (!slot.board().empty()) names.push_back(slot.board());
  }
  std::optional<int64_t> least_us;
  for (const BoardStatus& board : boards) {
    if (board.job() == job.id()) {
      least_us = std::min(least_us.value_or(job.order().duration_us()),
                          board.health().soaked_us());
    }
  }
  const JobResult& result = job.result();
  return {{"id", job.id()},
          {"model", job.order().model_name()},
          {"running", job.state() != Job::QUEUED},
          {"cancelled", job.cancelled()},
          {"boards", names},
          {"board_count", job.order().board_count()},
          {"tags", job.order().tags()},
          {"priority", job.order().priority()},
          {"submitted", job.submitted()},
          {"duration_s", job.order().duration_us() / 1e6},
          {"soaked_s", least_us.value_or(0) / 1e6},
          {"verdict", job.verdict()},
          {"has_report", !job.started().empty() && CheckHasEvidence(job).ok()},
          {"removed", job.removal() != Job::NOT_REMOVED},
          {"policy", DescribePolicy(job)},
          // Only a release is green.
          {"style", job.verdict() == "PASS" && !job.qualifies_release()
                        ? "plain"
                        : job.verdict()},
          {"release", job.order().release()},
          {"schedule", job.schedule()},
          {"baseline", job.baseline_job()},
          {"score", result.has_score() ? json(result.score()) : json()},
          {"p99_ms", result.has_p99_ms() ? json(result.p99_ms()) : json()},
          {"celsius",
           result.has_peak_celsius() ? json(result.peak_celsius()) : json()},
          {"cause", job.cause()}};
}

}  // namespace

std::string RenderLab(const LabStatus& lab) {
  json data = {{"simulated", false}, {"now", TimeText(absl::Now())}};
  for (const char* list : {"boards", "open", "ended", "schedules", "trends"})
    data[list] = json::array();
  for (const BoardStatus& board : lab.boards())
    data["boards"].push_back(StatusJson(board));
  std::vector<const Job*> jobs;
  for (const Job& job : lab.jobs()) jobs.push_back(&job);
  // Running ones first, and then the queue in its order. Those that have ended
  // keep theirs.
  std::ranges::stable_sort(jobs, {}, [](const Job* job) {
    return job->state() == Job::QUEUED
               ? std::tuple(1, -int64_t{job->order().priority()},
                            job->position())
               : std::tuple(0, 0L, 0L);
  });
  for (const Job* job : jobs) {
    const bool ended = job->state() == Job::DONE;
    if (ended && data["ended"].size() == kMaxListedReports) continue;
    data[ended ? "ended" : "open"].push_back(JobJson(*job, lab.boards()));
  }
  for (const Trend& trend : DrawTrends(lab)) {
    data["trends"].push_back(
        {{"title", trend.title},
         {"run_count", trend.run_count},
         {"charts", ChartsJson({.timeline = trend.charts})["timeline"]}});
  }
  for (const Schedule& schedule : lab.schedules()) {
    data["schedules"].push_back(
        {{"name", schedule.name()},
         {"cron", schedule.cron()},
         {"model", schedule.order().model_name()},
         {"next", TimeText(absl::FromUnixSeconds(schedule.next()))},
         {"baseline", schedule.order().baseline()},
         {"pending", schedule.pending()},
         {"trouble", schedule.trouble()}});
  }
  return Fill(PageKind::kLab, std::move(data));
}

std::string RenderJob(const Job& job, const Run& run,
                      std::span<const SoakSummary> summaries) {
  json data = {{"job", JobJson(job, {})},
               {"simulated", IsSimulated(run)},
               {"boards", json::array()},
               {"findings", FindingsJson(Diagnose(run, summaries))}};
  for (int i = 0; i < run.soaks_size(); ++i) {
    data["boards"].push_back(BoardJson(run.soaks(i), summaries[i]));
    data["boards"].back()["charts"] =
        ChartsJson(DrawSoak(run.soaks(i), summaries[i], /*brief=*/false));
  }
  return Fill(PageKind::kJob, std::move(data));
}

}  // namespace kiln::farm
