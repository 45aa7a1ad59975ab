#include "farm/server/conclusion.h"

#include <algorithm>
#include <string>

#include "base/file.h"
#include "base/status.h"
#include "farm/analysis/policy.h"
#include "farm/protocol/json.h"
#include "farm/protocol/text.h"
#include "farm/report/report.h"

namespace kiln::farm {
namespace {

JobResult MakeJobResult(const Conclusion& conclusion) {
  JobResult result;
  result.set_simulated(conclusion.simulated());
  if (conclusion.accuracy().images() > 0) {
    result.set_metric(conclusion.accuracy().metric());
    result.set_score(conclusion.accuracy().compiled());
  }
  for (const Conclusion::BoardFigures& board : conclusion.boards()) {
    if (board.has_latency_ms()) {
      result.set_p50_ms(std::max(result.p50_ms(), board.latency_ms().p50()));
      result.set_p99_ms(std::max(result.p99_ms(), board.latency_ms().p99()));
    }
    if (board.has_peak_celsius() &&
        (!result.has_peak_celsius() ||
         board.peak_celsius() > result.peak_celsius())) {
      result.set_peak_celsius(board.peak_celsius());
    }
  }
  return result;
}

bool IsQualifiedRelease(const Job& job) {
  return job.verdict() == "PASS" && job.order().policy().release() &&
         job.has_result() && !job.result().simulated();
}

// Only a failure of the database is an error.
absl::Status ReadPolicyFromSpec(const LabStore& store, Job& job) {
  const absl::StatusOr<JobSpec> spec = store.ReadSpec(job.order());
  if (absl::IsAborted(spec.status())) return spec.status();
  if (!spec.ok()) return absl::OkStatus();
  if (const absl::StatusOr<Policy> policy = ParsePolicy(spec->policy());
      policy.ok()) {
    PolicyLabel& label = *job.mutable_order()->mutable_policy();
    label.set_name(Printable(policy->name));
    label.set_release(policy->release);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadConclusion(LabStore& store,
                            const std::filesystem::path& directory, Job& job) {
  KILN_ASSIGN_OR_RETURN(const std::string json,
                        ReadFile(directory / "report.json"));
  Conclusion conclusion;
  KILN_RETURN_IF_ERROR(FromJson(json, conclusion));
  JobResult result = MakeJobResult(conclusion);
  // A report that fails its check still has a verdict, but is no baseline.
  if (const absl::StatusOr<Baseline> figures = ReadBaseline(directory);
      figures.ok()) {
    KILN_ASSIGN_OR_RETURN(*result.mutable_figures_sha256(),
                          store.WriteBlob(figures->SerializeAsString()));
  }
  job.set_verdict(conclusion.verdict());
  job.set_cause(conclusion.cause());
  *job.mutable_order()->mutable_policy() = conclusion.policy();
  *job.mutable_result() = result;
  job.set_qualifies_release(IsQualifiedRelease(job));
  return absl::OkStatus();
}

absl::Status BackfillConclusions(
    LabStore& store, const std::filesystem::path& reports_directory) {
  KILN_ASSIGN_OR_RETURN(std::vector<Job> jobs, store.ReadClosedJobs(INT64_MAX));
  for (Job& job : jobs) {
    const bool is_complete =
        job.has_result()
            ? !absl::IsNotFound(
                  store.BlobBytes(job.result().figures_sha256()).status())
            : !job.ended().empty();
    if (is_complete || job.removal() != Job::NOT_REMOVED) continue;
    Job filled = job;
    const absl::Status status =
        ReadConclusion(store, reports_directory / job.id(), filled);
    if (absl::IsAborted(status)) return status;
    // The report may be on another controller, or have been judged again since.
    if (!status.ok() || filled.verdict() != job.verdict()) {
      if (job.order().has_policy()) continue;
      filled = job;
      KILN_RETURN_IF_ERROR(ReadPolicyFromSpec(store, filled));
    }
    KILN_RETURN_IF_ERROR(store.UpdateClosedJob(job, [&](Job& stored) {
      *stored.mutable_order() = filled.order();
      if (filled.has_result()) *stored.mutable_result() = filled.result();
      stored.set_qualifies_release(IsQualifiedRelease(stored));
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

}  // namespace kiln::farm
