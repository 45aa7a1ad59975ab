#ifndef KILN_WORKFLOW_QUALIFY_H_
#define KILN_WORKFLOW_QUALIFY_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "farm/analysis/verdict.h"
#include "farm/protocol/lab.pb.h"
#include "farm/qualification/request.h"
#include "workflow/callbacks.h"

// The commands that start a qualification or collect its report. Each replaces
// the request's progress and note with `callbacks`.
namespace kiln {

struct QualifyRequest {
  farm::QualificationRequest qualification;
  // Queues the job in the lab, and returns without a report.
  bool detach = false;
  // The output directory of an unfinished run, to continue that run instead.
  std::filesystem::path resume_directory;
};

struct SubmitJobRequest {
  // Its output directory may be empty.
  farm::QualificationRequest qualification;
};

struct FetchReportRequest {
  std::string job;
  farm::LabSettings lab;
  std::filesystem::path output_directory;
  // Added to the job's own in the report. Never null.
  std::shared_ptr<farm::WarningLog> warnings =
      std::make_shared<farm::WarningLog>();
};

struct QualifyResult {
  // Absent if the job was only queued.
  std::optional<farm::Outcome> outcome;
  // With an outcome: report.html.
  std::filesystem::path report;
  // Without one: the job's id.
  std::string job;
};

// With no model, name or cron, it only lists the schedules.
struct ScheduleRequest {
  farm::QualificationRequest qualification;
  std::string name;
  std::string cron;
  // The name of a schedule to remove instead.
  std::string removed_name;
};

struct ScheduleResult {
  // After the change.
  farm::LabStatus status;
};

// `kiln qualify`; see farm::RunQualification.
absl::StatusOr<QualifyResult> Qualify(const QualifyRequest& request,
                                      const Callbacks& callbacks = {});
// `kiln farm submit`.
absl::StatusOr<QualifyResult> SubmitJob(const SubmitJobRequest& request,
                                        const Callbacks& callbacks = {});
// `kiln farm fetch`.
absl::StatusOr<QualifyResult> FetchReport(const FetchReportRequest& request,
                                          const Callbacks& callbacks = {});
// `kiln farm schedule`.
absl::StatusOr<ScheduleResult> UpdateSchedules(const ScheduleRequest& request,
                                               const Callbacks& callbacks = {});

void DeclareParameters(QualifyRequest& request, Parameters& parameters);
void DeclareParameters(SubmitJobRequest& request, Parameters& parameters);
void DeclareParameters(FetchReportRequest& request, Parameters& parameters);
void DeclareParameters(ScheduleRequest& request, Parameters& parameters);
std::string ToJson(const QualifyResult& result);
std::string ToJson(const ScheduleResult& result);

}  // namespace kiln

#endif  // KILN_WORKFLOW_QUALIFY_H_
