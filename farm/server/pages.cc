#include "farm/server/pages.h"

#include "base/file.h"
#include "base/status.h"
#include "farm/lab/job_labels.h"
#include "farm/report/dashboard.h"
#include "farm/report/evidence.h"
#include "farm/server/metrics.h"

namespace kiln::farm {
namespace {

using Groups = std::span<const std::string>;

constexpr char kHtml[] = "text/html; charset=utf-8";
constexpr int kJobsInTrends = 1000;
// Each costs a pass over its records.
constexpr int kMostBoardsDrawn = 20;

absl::StatusOr<Page> LabPage(const LabView& lab, Groups) {
  KILN_ASSIGN_OR_RETURN(const LabState state, lab.store.ReadState());
  KILN_ASSIGN_OR_RETURN(const std::vector<Job> closed,
                        lab.store.ReadClosedJobs(kJobsInTrends));
  LabStatus status;
  for (const auto& [name, board] : state.boards) *status.add_boards() = board;
  for (const auto& [id, job] : state.jobs) *status.add_jobs() = job;
  for (const auto& [name, schedule] : state.schedules)
    *status.add_schedules() = schedule;
  for (const Job& job : closed) {
    if (!state.jobs.contains(job.id())) *status.add_jobs() = job;
  }
  return Page{kHtml, RenderLab(status)};
}

absl::StatusOr<Page> JobPage(const LabView& lab, Groups groups) {
  KILN_ASSIGN_OR_RETURN(const Job job, lab.store.ReadJob(groups[0]));
  KILN_RETURN_IF_ERROR(CheckHasEvidence(job));
  KILN_ASSIGN_OR_RETURN(const JobSpec spec, lab.store.ReadSpec(job.order()));
  Run run;
  std::vector<SoakSummary> summaries;
  for (const Slot& slot : job.slots()) {
    if (slot.soak_id().empty() || summaries.size() == kMostBoardsDrawn)
      continue;
    absl::StatusOr<Soak> soak = lab.store.ReadSoak(slot.soak_id());
    // The board has not been reached yet.
    if (absl::IsNotFound(soak.status()) || (soak.ok() && !soak->has_board()))
      continue;
    KILN_RETURN_IF_ERROR(soak.status());
    *soak->mutable_spec() = spec.soak();
    soak->mutable_spec()->set_id(slot.soak_id());
    KILN_ASSIGN_OR_RETURN(summaries.emplace_back(),
                          Summarize(*soak, lab.store.records()));
    *run.add_soaks() = *std::move(soak);
  }
  return Page{kHtml, RenderJob(job, run, summaries)};
}

absl::StatusOr<Page> MetricsPage(const LabView& lab, Groups) {
  KILN_ASSIGN_OR_RETURN(std::string text, Metrics(lab.store));
  return Page{"text/plain; version=0.0.4; charset=utf-8", std::move(text)};
}

absl::StatusOr<Page> ReportPage(const LabView& lab, Groups groups) {
  KILN_ASSIGN_OR_RETURN(const auto folder, lab.report_folder(groups[0]));
  KILN_ASSIGN_OR_RETURN(std::string text,
                        ReadFile(folder / ("report." + groups[1])));
  return Page{groups[1] == "json" ? "application/json" : kHtml,
              std::move(text)};
}

}  // namespace

std::vector<Route> Routes() {
  return {{"/", LabPage},
          {R"(/jobs/([\w.-]{1,64}))", JobPage},
          {"/metrics", MetricsPage},
          {R"(/reports/([\w.-]{1,64})/report\.(html|json))", ReportPage}};
}

}  // namespace kiln::farm
