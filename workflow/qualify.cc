#include "workflow/qualify.h"

#include <utility>

#include "base/status.h"
#include "farm/client/client.h"
#include "farm/protocol/json.h"
#include "farm/protocol/text.h"
#include "farm/qualification/qualification.h"
#include "workflow/dataset_parameters.h"
#include "workflow/json.h"
#include "workflow/lab_parameters.h"
#include "workflow/model_parameters.h"
#include "workflow/report.h"

namespace kiln {
namespace {

constexpr size_t kMaxReleaseTextBytes = 200;

farm::QualificationRequest AttachCallbacks(farm::QualificationRequest request,
                                           const Callbacks& callbacks) {
  request.compile.options.progress = callbacks.progress;
  request.note = callbacks.note;
  return request.CloneWithOwnWarningLog();
}

// The parameter table requires none of these, since --resume and --remove need
// none.
absl::Status CheckJobParameters(const farm::QualificationRequest& request) {
  KILN_REQUIRE(!request.compile.model.path.empty(),
               "MODEL is required; see --help");
  KILN_REQUIRE(!request.data.empty(), "--data is required; see --help");
  KILN_REQUIRE(request.duration, "--duration is required; see --help");
  for (const auto& [flag, value] :
       {std::pair("--release-name", request.release_name),
        std::pair("--release-version", request.release_version)}) {
    KILN_REQUIRE(
        value.size() <= kMaxReleaseTextBytes && farm::Printable(value) == value,
        flag, " must be one line of UTF-8 text, of at most ",
        kMaxReleaseTextBytes, " bytes");
  }
  return absl::OkStatus();
}

absl::StatusOr<QualifyResult> ToQualifyResult(
    absl::StatusOr<farm::Outcome> outcome,
    const std::filesystem::path& output_directory) {
  KILN_RETURN_IF_ERROR(outcome.status());
  return QualifyResult{*std::move(outcome), output_directory / "report.html"};
}

void DeclareSoakParameters(farm::SoakSettings& soak, Parameters& parameters) {
  parameters.Add(
      "--fps", &soak.fps,
      "A fixed frame rate, with latency counted from when each frame is "
      "due; 0 is flat out");
  parameters.Add(
      "--warmup", &soak.warmup,
      "Comes first, and counts apart (default: a tenth of the duration, "
      "up to 1m)");
  parameters.Add(
      "--phases", &soak.phases,
      "Repeated in turn, such as steady:50m,cpu:5m,memory:4m,reload:1m");
  parameters.Add("--beside", &soak.companions,
                 "A .kiln model to run at the same time");
  parameters.Add("--cpus", &soak.cpus,
                 "The board's CPUs to run on, such as 4-7");
  parameters.Add("--governor", &soak.governor_celsius,
                 "Pace frames to stay under this many °C");
  parameters.Add("--abort-at", &soak.abort_celsius,
                 "End the soak at this many °C");
  parameters.Add("--exclude-sensors", &soak.excluded_sensors,
                 "The names of stuck or unconnected sensors to ignore, "
                 "separated by commas");
  parameters.Add(
      "--eval-pictures", &soak.evaluation_image_count,
      "How many pictures of --data the board scores (default 500, or "
      "fewer if they are large)");
  parameters.Add("--eval-every", &soak.evaluation_interval,
                 "How often it does, besides at the start and the end");
  parameters.Add("--max-crashes", &soak.max_crashes,
                 "How many crashes and hangs to go on after");
  parameters.Add("--tolerance", &soak.tolerance,
                 "For another runner: the largest relative RMS error of a raw "
                 "output against the source's. Also replaces 0.1 as the "
                 "largest change of a decoded result during the soak");
}

// All but -o.
void DeclareJobParameters(farm::QualificationRequest& request,
                          Parameters& parameters) {
  DeclareDatasetParameters(request.data, request.geometry, parameters)
      .Required(false)
      .help = "The labelled set to measure accuracy on (required)";
  const auto set_duration =
      [&request](const std::string& text) -> absl::Status {
    const absl::StatusOr<absl::Duration> duration = farm::ParseDuration(text);
    KILN_REQUIRE(duration.ok(), "must be a duration such as 60s, 15m or 72h");
    request.duration = *duration;
    return absl::OkStatus();
  };
  parameters.Add("--duration", TextParser{set_duration},
                 "How long to soak, such as 60s or 72h (required)");
  parameters.Add("--policy", &request.policy,
                 "A YAML file of limits, or smoke or release (default: release "
                 "from 72h up, else smoke)");
  parameters.Add(
      "--artifact", &request.artifact,
      "A file built from the model, to qualify instead of compiling");
  parameters.Add("--runner", &request.runner,
                 "What runs the artifact on the board, such as onnxruntime");
  parameters.Add("--release-name", &request.release_name,
                 "The release's name, for the report");
  parameters.Add("--release-version", &request.release_version,
                 "The release's version, for the report");
  farm::LabSettings& lab = request.lab;
  DeclareLabParameters(lab.address, lab.directory, parameters);
  parameters.Add(
      "--boards", &lab.boards,
      "Tags that a board must have, or its name, separated by commas");
  parameters.Add("--board-count", &lab.board_count,
                 "How many boards to soak on");
  parameters.Add("--priority", &lab.priority, "Higher goes first in the queue");
  parameters.Add("--baseline-job", &lab.baseline_job,
                 "A finished job of the lab to gate regressions against; for a "
                 "schedule, also last-pass");
  DeclareSoakParameters(request.soak, parameters);
  DeclareCompileParameters(request.compile, parameters).Required(false);
}

}  // namespace

absl::StatusOr<QualifyResult> Qualify(const QualifyRequest& request,
                                      const Callbacks& callbacks) {
  farm::QualificationRequest job =
      AttachCallbacks(request.qualification, callbacks);
  if (!request.resume_directory.empty()) {
    KILN_REQUIRE(!request.detach, "--resume waits, so it cannot --detach");
    job.output_directory = request.resume_directory;
    return ToQualifyResult(farm::ResumeQualification(job),
                           job.output_directory);
  }
  KILN_RETURN_IF_ERROR(CheckJobParameters(job));
  KILN_REQUIRE(!job.output_directory.empty(),
               "--output is required; see --help");
  if (!request.detach)
    return ToQualifyResult(farm::RunQualification(job), job.output_directory);
  KILN_REQUIRE(!job.lab.address.empty(),
               "--detach needs --farm; to soak on this machine, run `kiln "
               "farm serve` and a kiln-agent here");
  return SubmitJob({job}, callbacks);
}

absl::StatusOr<QualifyResult> SubmitJob(const SubmitJobRequest& request,
                                        const Callbacks& callbacks) {
  KILN_RETURN_IF_ERROR(CheckJobParameters(request.qualification));
  QualifyResult result;
  KILN_ASSIGN_OR_RETURN(result.job, farm::SubmitQualification(AttachCallbacks(
                                        request.qualification, callbacks)));
  return result;
}

absl::StatusOr<QualifyResult> FetchReport(const FetchReportRequest& request,
                                          const Callbacks& callbacks) {
  const farm::QualificationRequest job =
      AttachCallbacks({.lab = request.lab,
                       .output_directory = request.output_directory,
                       .warnings = request.warnings},
                      callbacks);
  return ToQualifyResult(farm::FetchQualification(job, request.job),
                         request.output_directory);
}

absl::StatusOr<ScheduleResult> UpdateSchedules(const ScheduleRequest& request,
                                               const Callbacks& callbacks) {
  const farm::QualificationRequest job =
      AttachCallbacks(request.qualification, callbacks);
  KILN_ASSIGN_OR_RETURN(
      const auto lab, farm::ConnectToLab({job.lab.address, job.lab.directory}));
  if (!request.removed_name.empty()) {
    KILN_RETURN_IF_ERROR(farm::RemoveSchedule(*lab, request.removed_name));
  } else if (!job.compile.model.path.empty() || !request.name.empty() ||
             !request.cron.empty()) {
    KILN_REQUIRE(!request.name.empty() && !request.cron.empty(),
                 "a schedule needs --name and --cron");
    KILN_RETURN_IF_ERROR(CheckJobParameters(job));
    KILN_RETURN_IF_ERROR(
        farm::ScheduleQualification(job, request.name, request.cron));
  }
  ScheduleResult result;
  KILN_ASSIGN_OR_RETURN(result.status, farm::AskStatus(*lab, ""));
  return result;
}

void DeclareParameters(QualifyRequest& request, Parameters& parameters) {
  parameters.Add("-o,--output", &request.qualification.output_directory,
                 "The folder for the report and its evidence (required)");
  parameters.Add("--detach", &request.detach,
                 "Queue the job on --farm, and do not wait");
  parameters.Add("--resume", &request.resume_directory,
                 "Go on with the unfinished run whose -o was this folder");
  DeclareJobParameters(request.qualification, parameters);
}

void DeclareParameters(SubmitJobRequest& request, Parameters& parameters) {
  parameters.Add("-o,--output", &request.qualification.output_directory,
                 "A folder for `kiln qualify --resume` to put the report in");
  parameters.Add("--schedule", &request.qualification.lab.schedule,
                 "The lab.yaml schedule that is due; the controller passes it");
  DeclareJobParameters(request.qualification, parameters);
}

void DeclareParameters(FetchReportRequest& request, Parameters& parameters) {
  parameters.Add("job", &request.job, "A job's id").Required();
  parameters
      .Add("-o,--output", &request.output_directory,
           "The folder for the report and its evidence")
      .Required();
  DeclareLabParameters(request.lab.address, request.lab.directory, parameters);
}

void DeclareParameters(ScheduleRequest& request, Parameters& parameters) {
  parameters.Add("--name", &request.name, "The schedule to add or replace");
  parameters.Add("--cron", &request.cron,
                 "When, as in a crontab, in the controller's time zone");
  parameters.Add("--remove", &request.removed_name, "A schedule to remove");
  DeclareJobParameters(request.qualification, parameters);
}

std::string ToJson(const QualifyResult& result) {
  return result.outcome ? ToJson(*result.outcome)
                        : SerializeJson({{"job", result.job}});
}

std::string ToJson(const ScheduleResult& result) {
  return SerializeJson(
      {{"schedules", Json::parse(farm::ToJson(result.status))["schedules"]}});
}

}  // namespace kiln
