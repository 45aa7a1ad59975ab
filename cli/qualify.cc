#include "workflow/qualify.h"

#include "cli/report_outcome.h"
#include "cli/subcommands.h"
#include "farm/client/tables.h"

namespace kiln::cli {
namespace {

template <typename Request>
Summary SummarizeQualification(const Request& /*request*/,
                               const QualifyResult& result) {
  if (!result.outcome) return {result.job};
  return SummarizeOutcome(*result.outcome, "Report: " + result.report.string());
}

Summary SummarizeSchedules(const ScheduleRequest& /*request*/,
                           const ScheduleResult& result) {
  return {farm::ScheduleTable(result.status)};
}

template <typename Request>
farm::WarningLog& GetWarningLog(const Request& request) {
  return *request.qualification.warnings;
}

farm::WarningLog& GetWarningLog(const FetchReportRequest& request) {
  return *request.warnings;
}

// Puts the warnings about --config in the report, and calls `kFunction`.
template <typename Request, auto kFunction>
auto RunWithStartupWarnings(const Request& request,
                            const Callbacks& callbacks) {
  for (const std::string& warning : GetStartupWarnings())
    GetWarningLog(request).Add(warning);
  return kFunction(request, callbacks);
}

}  // namespace

Command MakeQualify() {
  return MakeCommand(RunWithStartupWarnings<QualifyRequest, Qualify>,
                     SummarizeQualification<QualifyRequest>);
}

Command MakeFarmSubmit() {
  return MakeCommand(RunWithStartupWarnings<SubmitJobRequest, SubmitJob>,
                     SummarizeQualification<SubmitJobRequest>);
}

Command MakeFarmFetch() {
  return MakeCommand(RunWithStartupWarnings<FetchReportRequest, FetchReport>,
                     SummarizeQualification<FetchReportRequest>);
}

Command MakeFarmSchedule() {
  return MakeCommand(RunWithStartupWarnings<ScheduleRequest, UpdateSchedules>,
                     SummarizeSchedules);
}

}  // namespace kiln::cli
