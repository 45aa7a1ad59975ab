#include "farm/qualification/qualification.h"

#include <system_error>
#include <utility>

#include "base/folder.h"
#include "base/interrupt.h"
#include "base/staging_directory.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "farm/analysis/gates.h"
#include "farm/client/client.h"
#include "farm/lab/cron.h"
#include "farm/lab/disk_space.h"
#include "farm/local/local_lab.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/text.h"
#include "farm/qualification/candidate.h"
#include "farm/qualification/plan.h"
#include "farm/qualification/unfinished_runs.h"
#include "farm/qualification/upload.h"
#include "farm/report/collect.h"
#include "farm/report/job_baseline.h"
#include "farm/report/report.h"
#include "farm/runners/library.h"
#include "runtime/backends/delegate/subgraphs.h"

namespace kiln::farm {
namespace {

using std::filesystem::path;

// A local soak's evidence is also in the agent's journal.
constexpr int kLocalEvidenceCopies = kEvidenceCopiesInLab + 1;

// The inputs were good, so what is left to go wrong is the lab.
absl::Status AsLabFault(const absl::Status& status) {
  return status.ok() ? status : absl::UnavailableError(status.message());
}

template <typename T>
absl::StatusOr<T> AsLabFault(absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return AsLabFault(result.status());
}

absl::StatusOr<std::unique_ptr<LabApi>> Connect(
    const QualificationRequest& request) {
  return ConnectToLab({request.lab.address, request.lab.directory});
}

absl::StatusOr<ReleaseCandidate> PrepareAndSummarize(
    const QualificationRequest& request) {
  KILN_ASSIGN_OR_RETURN(ReleaseCandidate candidate, PrepareCandidate(request));
  if (const Accuracy& accuracy = candidate.run.accuracy();
      accuracy.images() > 0) {
    request.NotifyStatus(absl::StrCat(
        MetricTitle(accuracy), " is ", NumberText(100 * accuracy.compiled()),
        " against ", NumberText(100 * accuracy.source()), " in float."));
  }
  return candidate;
}

// Zero for a missing file, which a later step reports.
int64_t GetFileBytes(const path& file) {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(file, error);
  return error ? 0 : static_cast<int64_t>(bytes);
}

// Before compiling, the source stands for the artifact.
int64_t EstimateReportBytes(const QualificationRequest& request,
                            const SoakPlan& plan) {
  return EstimateEvidenceBytes(
      plan.spec, plan.order.board_count(),
      GetFileBytes(request.artifact.empty() ? request.compile.model.path
                                            : request.artifact));
}

absl::Status CheckOutputSpace(const path& directory, int64_t required_bytes) {
  KILN_ASSIGN_OR_RETURN(const int64_t free_bytes, GetFreeBytes(directory));
  return CheckDiskSpace("-o " + directory.string(), free_bytes, required_bytes);
}

// `output` may be null.
absl::StatusOr<Order> CreateOrder(LabApi& lab,
                                  const QualificationRequest& original,
                                  const DirectoryLock* output) {
  KILN_ASSIGN_OR_RETURN(const QualificationRequest request,
                        ResolveRunner(original));
  KILN_ASSIGN_OR_RETURN(SoakPlan plan, PlanSoak(request));
  KILN_ASSIGN_OR_RETURN(const auto warnings,
                        CheckOrderWith(lab, plan.order, plan.spec));
  for (const std::string& warning : warnings) request.Notify(warning);
  if (output != nullptr) {
    KILN_RETURN_IF_ERROR(CheckOutputSpace(output->directory(),
                                          EstimateReportBytes(request, plan)));
  }
  KILN_ASSIGN_OR_RETURN(const ReleaseCandidate candidate,
                        PrepareAndSummarize(request));
  return UploadCandidate(lab, request, plan, candidate);
}

// Makes a run resumable, with the warnings that it has shown and will show.
absl::Status KeepForResuming(StagingDirectory& staging, std::string_view job,
                             const QualificationRequest& request,
                             std::string_view address) {
  KILN_RETURN_IF_ERROR(AsLabFault(WriteTicket(staging.path(), job, address)));
  staging.Keep();
  return AsLabFault(
      request.warnings->AttachFile(staging.path() / kWarningsFile));
}

absl::StatusOr<Outcome> AwaitReport(LabApi& lab, std::string_view id,
                                    const QualificationRequest& request,
                                    const DirectoryLock& output,
                                    Watcher watcher = {}) {
  watcher.progress = request.compile.options.progress;
  watcher.note = [&](std::string_view line) { request.Notify(line); };
  watcher.show_status = request.note;
  KILN_ASSIGN_OR_RETURN(const Job job, AwaitJob(lab, id, watcher));
  KILN_ASSIGN_OR_RETURN(const auto baseline,
                        AsLabFault(FetchJobBaseline(lab, job)));
  KILN_ASSIGN_OR_RETURN(StagingDirectory staging,
                        AsLabFault(StageReport(output)));
  KILN_ASSIGN_OR_RETURN(
      Outcome outcome,
      AsLabFault(CollectReport(lab, job, staging.path(),
                               {.baseline = baseline,
                                .warnings = request.warnings->GetWarnings()})));
  KILN_ASSIGN_OR_RETURN(const path earlier, AsLabFault(PublishReport(staging)));
  if (!earlier.empty())
    request.NotifyStatus("The earlier report is now in " + earlier.string());
  return outcome;
}

absl::StatusOr<std::unique_ptr<LocalLab>> StartLab(const path& agent,
                                                   const path& unfinished,
                                                   const path& toolchain = {}) {
  // An agent that is starting would make a removed folder again.
  const Uninterrupted until_started;
  return AsLabFault(
      LocalLab::Start(agent, unfinished / kLocalLabDirectory, toolchain));
}

absl::StatusOr<Outcome> AwaitLocalReport(LocalLab& lab, std::string_view id,
                                         const QualificationRequest& request,
                                         const DirectoryLock& output,
                                         const GentleStop& stop) {
  request.NotifyStatus("Soaking; Ctrl-C stops early and still reports.");
  const auto check_agent = [&] {
    for (const std::string& warning : lab.TakeAgentWarnings())
      request.Notify(warning);
    return lab.GetAgentStatus();
  };
  return AwaitReport(
      lab.api(), id, request, output,
      {.cancel = [&] { return stop.asked().load(); }, .check = check_agent});
}

// Keeps the ticket unless there is a report.
absl::StatusOr<Outcome> RemoveTicketOnSuccess(absl::StatusOr<Outcome> outcome,
                                              const path& unfinished) {
  if (outcome.ok()) RemoveFinishedRun(unfinished);
  if (!absl::IsUnavailable(outcome.status())) return outcome;
  return absl::UnavailableError(absl::StrCat(
      outcome.status().message(), "; to go on: kiln qualify --resume ",
      unfinished.parent_path().string()));
}

absl::StatusOr<Outcome> QualifyLocally(const QualificationRequest& original) {
  KILN_ASSIGN_OR_RETURN(const QualificationRequest request,
                        ResolveRunner(original));
  KILN_REQUIRE(request.lab.boards.empty() && request.lab.board_count == 1,
               "--boards and --board-count need --farm");
  KILN_REQUIRE(request.lab.baseline_job.empty(),
               "--baseline-job needs --farm; without one, use `kiln report "
               "--baseline`");
  KILN_ASSIGN_OR_RETURN(SoakPlan plan, PlanSoak(request));
  KILN_ASSIGN_OR_RETURN(const auto warnings,
                        CheckThisMachine(plan.spec, plan.order.requirements(),
                                         request.SimulatesNpu()));
  for (const std::string& warning : warnings) request.Notify(warning);
  // There is no other board to wait for.
  plan.order.clear_requirements();
  if (plan.spec.threads() == 0 && plan.spec.cpus().empty())
    plan.spec.set_threads(AvailableCpus());
  KILN_ASSIGN_OR_RETURN(const path agent, FindAgentProgram());
  KILN_REQUIRE(request.SimulatesNpu() ||
                   FindAgentRunners(agent).contains(request.runner),
               "this machine has no runner ", request.runner, ": neither ",
               kDefaultRunnerDirectory, " nor ", RunnersBeside(agent).string(),
               " has ", request.runner,
               ".so; give --farm to use a board that has it",
               request.is_delegated ? ", or --toolchain to simulate it" : "");
  KILN_ASSIGN_OR_RETURN(const auto output,
                        LockAndCleanOutputDirectory(request.output_directory));
  KILN_RETURN_IF_ERROR(CheckOutputSpace(
      output->directory(),
      kLocalEvidenceCopies * EstimateReportBytes(request, plan)));
  KILN_ASSIGN_OR_RETURN(const ReleaseCandidate candidate,
                        PrepareAndSummarize(request));

  KILN_ASSIGN_OR_RETURN(StagingDirectory staging,
                        AsLabFault(StageReport(*output)));
  const path& unfinished = staging.path();
  KILN_ASSIGN_OR_RETURN(
      auto lab, StartLab(agent, unfinished, request.compile.model.toolchain));
  KILN_ASSIGN_OR_RETURN(const Order order,
                        UploadCandidate(lab->api(), request, plan, candidate));
  // The agent has yet to get its copy of the images.
  KILN_ASSIGN_OR_RETURN(const int64_t uploaded_bytes,
                        AsLabFault(lab->CountStoredBytes()));
  KILN_RETURN_IF_ERROR(CheckOutputSpace(
      output->directory(),
      uploaded_bytes +
          kLocalEvidenceCopies * EstimateReportBytes(request, plan)));
  // From here on there is evidence, which gets its report.
  const GentleStop stop;
  KILN_ASSIGN_OR_RETURN(const std::string job, SubmitOrder(lab->api(), order));
  KILN_RETURN_IF_ERROR(KeepForResuming(staging, job, request, /*address=*/""));
  absl::StatusOr<Outcome> outcome =
      AwaitLocalReport(*lab, job, request, *output, stop);
  lab.reset();
  return RemoveTicketOnSuccess(std::move(outcome), unfinished);
}

}  // namespace

absl::StatusOr<Outcome> RunQualification(const QualificationRequest& request) {
  if (request.lab.address.empty())
    return QualifyLocally(request.CloneWithOwnWarningLog());
  KILN_RETURN_IF_ERROR(SubmitQualification(request).status());
  return ResumeQualification(request);
}

absl::StatusOr<std::string> SubmitQualification(
    const QualificationRequest& original) {
  const QualificationRequest request = original.CloneWithOwnWarningLog();
  std::unique_ptr<DirectoryLock> output;
  if (!request.output_directory.empty()) {
    KILN_ASSIGN_OR_RETURN(
        output, LockAndCleanOutputDirectory(request.output_directory));
  }
  KILN_ASSIGN_OR_RETURN(const auto lab, Connect(request));
  KILN_ASSIGN_OR_RETURN(const Order order,
                        CreateOrder(*lab, request, output.get()));
  KILN_ASSIGN_OR_RETURN(std::string job,
                        SubmitOrder(*lab, order, request.lab.schedule));
  if (!output) return job;
  KILN_ASSIGN_OR_RETURN(StagingDirectory staging,
                        AsLabFault(StageReport(*output)));
  KILN_RETURN_IF_ERROR(
      KeepForResuming(staging, job, request, request.lab.address));
  request.NotifyStatus(
      absl::StrCat("Job ", job,
                   " goes on without this terminal. For its report: "
                   "kiln qualify --resume ",
                   request.output_directory.string()));
  return job;
}

absl::Status ScheduleQualification(const QualificationRequest& request,
                                   std::string_view name,
                                   std::string_view cron) {
  KILN_RETURN_IF_ERROR(CheckName("schedule", name));
  KILN_RETURN_IF_ERROR(About("--cron", Cron::Parse(cron).status()));
  KILN_ASSIGN_OR_RETURN(const auto lab, Connect(request));
  Schedule schedule;
  schedule.set_name(name);
  schedule.set_cron(cron);
  KILN_ASSIGN_OR_RETURN(
      *schedule.mutable_order(),
      CreateOrder(*lab, request.CloneWithOwnWarningLog(), /*output=*/nullptr));
  return lab->SetSchedule(schedule);
}

absl::StatusOr<Outcome> ResumeQualification(
    const QualificationRequest& original) {
  QualificationRequest request = original.CloneWithOwnWarningLog();
  KILN_ASSIGN_OR_RETURN(const auto output,
                        LockAndCleanOutputDirectory(request.output_directory));
  KILN_ASSIGN_OR_RETURN(const path unfinished,
                        FindResumableRun(request.output_directory));
  KILN_ASSIGN_OR_RETURN(const Ticket ticket, ReadTicket(unfinished));
  KILN_RETURN_IF_ERROR(
      AsLabFault(request.warnings->AttachFile(unfinished / kWarningsFile)));
  if (!Exists(unfinished / kLocalLabDirectory)) {
    if (request.lab.address.empty()) request.lab.address = ticket.farm();
    KILN_ASSIGN_OR_RETURN(const auto lab, Connect(request));
    return RemoveTicketOnSuccess(
        AwaitReport(*lab, ticket.job(), request, *output), unfinished);
  }
  KILN_ASSIGN_OR_RETURN(const path agent, FindAgentProgram());
  KILN_ASSIGN_OR_RETURN(auto lab, StartLab(agent, unfinished));
  const GentleStop stop;
  absl::StatusOr<Outcome> outcome =
      AwaitLocalReport(*lab, ticket.job(), request, *output, stop);
  lab.reset();
  return RemoveTicketOnSuccess(std::move(outcome), unfinished);
}

absl::StatusOr<Outcome> FetchQualification(const QualificationRequest& request,
                                           std::string_view job) {
  KILN_RETURN_IF_ERROR(CheckName("job", job));
  KILN_ASSIGN_OR_RETURN(const auto output,
                        LockAndCleanOutputDirectory(request.output_directory));
  KILN_ASSIGN_OR_RETURN(const auto lab, Connect(request));
  return AwaitReport(*lab, job, request.CloneWithOwnWarningLog(), *output);
}

}  // namespace kiln::farm
