#include "farm/report/collect.h"

#include <algorithm>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "base/status.h"
#include "farm/analysis/accuracy_gates.h"
#include "farm/analysis/evaluation_accuracy.h"
#include "farm/analysis/policy.h"
#include "farm/report/artifact.h"
#include "farm/report/evidence.h"
#include "farm/report/report.h"
#include "farm/store/store.h"

namespace kiln::farm {
namespace {

// Appends the first accuracy that the board measured, if any, to `accuracies`.
// `host` describes the data.
absl::Status CopySoak(LabApi& lab, Store& store, Soak& soak,
                      const Accuracy& host, std::vector<Accuracy>& accuracies) {
  ReadRequest request;
  request.set_soak_id(soak.spec().id());
  for (std::optional<Accuracy> first;;) {
    KILN_ASSIGN_OR_RETURN(const ReadReply reply, lab.Read(request));
    soak.MergeFrom(reply.soak());
    if (reply.records().empty()) return absl::OkStatus();
    KILN_RETURN_IF_ERROR(store.Append(request.soak_id(), reply.records()));
    request.set_after(request.after() + reply.records_size());
    for (const Record& record : reply.records()) {
      if (first || !record.has_evaluation()) continue;
      first = GetEvaluationAccuracy(record.evaluation());
      if (first) {
        AdoptBoardAccuracy(*first, soak.board().name(),
                           accuracies.emplace_back(host));
      }
    }
  }
}

// An opaque artifact's accuracy is that of the board that did worst: by the
// verdict of the accuracy gates, since those judge more than the score, and
// then by the score. Edition 1 went by the score alone.
const Accuracy& FindWorstAccuracy(const std::vector<Accuracy>& accuracies,
                                  const Policy& policy, Rules rules) {
  const auto get_severity = [&](const Accuracy& accuracy) {
    Verdict verdict = Verdict::kPass;
    if (rules == Rules::kEdition1)
      return std::pair(verdict, -accuracy.compiled());
    for (const Gate& gate : JudgeModelAccuracy(accuracy, policy, rules))
      verdict = std::max(verdict, gate.verdict);
    return std::pair(verdict, -accuracy.compiled());
  };
  return *std::ranges::max_element(accuracies, {}, get_severity);
}

absl::Status CopySoaks(LabApi& lab, const Job& job, const SoakSpec& spec,
                       const Policy& policy, Rules rules,
                       const std::filesystem::path& file, Run& run) {
  std::error_code ignored;
  std::filesystem::create_directories(file.parent_path(), ignored);
  KILN_ASSIGN_OR_RETURN(Store store, Store::OpenForWriting(file));
  std::vector<Accuracy> accuracies;
  for (const Slot& slot : job.slots()) {
    Soak& soak = *run.add_soaks();
    *soak.mutable_spec() = spec;
    soak.mutable_spec()->set_id(slot.soak_id());
    soak.set_lab_fault(slot.lab_fault());
    soak.mutable_board()->set_name(
        slot.board().empty() ? absl::StrCat("(no board ", run.soaks_size(), ")")
                             : slot.board());
    KILN_RETURN_IF_ERROR(
        CopySoak(lab, store, soak, run.accuracy(), accuracies));
  }
  if (NeedsPlugin(run.artifact()) && !accuracies.empty())
    *run.mutable_accuracy() = FindWorstAccuracy(accuracies, policy, rules);
  return absl::OkStatus();
}

// A job keeps the verdict that an earlier controller gave it; those recorded
// no end time. Any other job is judged by the current edition.
Rules SelectRules(const Job& job, const Run& submitted) {
  return !job.verdict().empty() && job.ended().empty()
             ? GetRulesOfRunFormat(submitted.format_version())
             : Rules::kCurrent;
}

}  // namespace

absl::StatusOr<Outcome> CollectReport(LabApi& lab, const Job& job,
                                      const std::filesystem::path& folder,
                                      const CollectOptions& options) {
  KILN_ASSIGN_OR_RETURN(const std::string bytes,
                        FetchBlob(lab, job.order().spec_sha256()));
  JobSpec spec;
  KILN_REQUIRE(spec.ParseFromString(bytes), "the job's description is damaged");
  KILN_ASSIGN_OR_RETURN(const Policy policy, ParsePolicy(spec.policy()));
  KILN_ASSIGN_OR_RETURN(const std::string model,
                        FetchBlob(lab, spec.soak().model_sha256()));
  Run run = spec.run();
  run.clear_soaks();
  const Rules rules = SelectRules(job, run);
  if (rules == Rules::kCurrent) {
    run.set_legacy_submission(GetRulesOfRunFormat(run.format_version()) !=
                              rules);
    if (run.legacy_submission()) {
      run.add_warnings(
          "An earlier Kiln submitted this job, and did not record the warnings "
          "that it showed.");
    }
    for (const std::string& warning : options.warnings) {
      if (!std::ranges::contains(run.warnings(), warning))
        run.add_warnings(warning);
    }
  }
  run.set_job(job.id());
  run.set_started(job.started().empty() ? job.submitted() : job.started());
  KILN_RETURN_IF_ERROR(CopySoaks(lab, job, spec.soak(), policy, rules,
                                 folder / kDatabaseFile, run));
  KILN_RETURN_IF_ERROR(WriteEvidence(folder, run, policy, model, rules));
  if (options.baseline)
    KILN_RETURN_IF_ERROR(WriteBaseline(folder, *options.baseline));
  return WriteReport(folder);
}

}  // namespace kiln::farm
