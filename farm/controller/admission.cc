#include "farm/controller/admission.h"

#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "farm/analysis/policy.h"
#include "farm/controller/dispatch.h"
#include "farm/lab/disk_space.h"
#include "farm/lab/job_labels.h"
#include "farm/lab/orders.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/fit.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

std::string ToLabel(std::string_view text) {
  return Printable(absl::StripAsciiWhitespace(text).substr(0, 200));
}

}  // namespace

absl::Status Admission::CompleteOrder(Order& order) const {
  KILN_ASSIGN_OR_RETURN(const JobSpec spec, store_.ReadSpec(order));
  const SoakSpec& soak = spec.soak();
  KILN_RETURN_IF_ERROR(CheckSpec(soak));
  KILN_ASSIGN_OR_RETURN(const auto hashes, BlobsOf(store_, soak));
  int64_t board_bytes = EstimateRecordingBytes(soak);
  for (const std::string& sha256 : std::set(hashes.begin(), hashes.end())) {
    KILN_ASSIGN_OR_RETURN(const int64_t bytes, store_.BlobBytes(sha256));
    board_bytes += bytes;
  }
  if (order.has_requirements())
    order.mutable_requirements()->set_disk_bytes(board_bytes);
  if (!soak.pictures_sha256().empty())
    KILN_RETURN_IF_ERROR(store_.BlobBytes(spec.key_sha256()).status());
  KILN_ASSIGN_OR_RETURN(const Policy policy,
                        About("the job's policy", ParsePolicy(spec.policy())));
  KILN_ASSIGN_OR_RETURN(const int64_t model_bytes,
                        store_.BlobBytes(soak.model_sha256()));
  KILN_REQUIRE(order.board_count() >= 1 && order.board_count() <= kMaxBoards,
               "--board-count must be from 1 to ", kMaxBoards);
  order.set_model_name(ToLabel(spec.run().artifact().name()));
  order.set_runner(soak.runner());
  order.set_duration_us(soak.duration_us());
  order.mutable_policy()->set_name(ToLabel(policy.name));
  order.mutable_policy()->set_release(policy.release);
  order.set_release(ToLabel(absl::StrCat(spec.run().release().name(), " ",
                                         spec.run().release().version())));
  order.set_evidence_bytes(
      EstimateEvidenceBytes(soak, order.board_count(), model_bytes));
  return absl::OkStatus();
}

absl::StatusOr<Job> Admission::ReadBaselineJob(std::string_view id) const {
  KILN_ASSIGN_OR_RETURN(Job job, About("the baseline", store_.ReadJob(id)));
  KILN_REQUIRE(!job.result().figures_sha256().empty(), "the baseline: job ", id,
               " has no report to compare with");
  KILN_RETURN_IF_ERROR(About("the baseline", CheckHasEvidence(job)));
  KILN_RETURN_IF_ERROR(About(
      "the baseline", store_.ReadBlob(job.result().figures_sha256()).status()));
  return job;
}

absl::Status Admission::AdmitToQueue(const LabState& state, Job& job) const {
  KILN_RETURN_IF_ERROR(AdmitOrder(state.boards, *job.mutable_order()).status());
  KILN_ASSIGN_OR_RETURN(const std::optional<int64_t> available_bytes,
                        GetAvailableBytes(state));
  if (available_bytes) {
    KILN_RETURN_IF_ERROR(CheckLabDiskSpace(
        *available_bytes, kEvidenceCopiesInLab * job.order().evidence_bytes()));
  }
  std::string id = job.order().baseline();
  if (id == kLastPassBaseline) {
    const auto schedule = state.schedules.find(job.schedule());
    KILN_REQUIRE(schedule != state.schedules.end(), "--baseline-job ", id,
                 " is for schedules; give a job's id");
    id = schedule->second.last_pass_job();
  }
  job.set_baseline_job(id);
  job.clear_baseline_sha256();
  if (id.empty()) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const Job baseline, ReadBaselineJob(id));
  job.set_baseline_sha256(baseline.result().figures_sha256());
  return absl::OkStatus();
}

absl::Status Admission::CheckUpload(int64_t bytes) const {
  if (!read_free_bytes_) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const int64_t free_bytes, read_free_bytes_());
  return CheckLabDiskSpace(free_bytes, bytes);
}

absl::StatusOr<std::optional<int64_t>> Admission::GetAvailableBytes(
    const LabState& state) const {
  if (!read_free_bytes_) return std::nullopt;
  KILN_ASSIGN_OR_RETURN(int64_t bytes, read_free_bytes_());
  for (const auto& [id, job] : state.jobs) {
    if (job.state() != Job::DONE)
      bytes -= kEvidenceCopiesInLab * job.order().evidence_bytes();
  }
  return bytes;
}

}  // namespace kiln::farm
