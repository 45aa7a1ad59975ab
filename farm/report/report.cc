#include "farm/report/report.h"

#include <algorithm>
#include <string>
#include <system_error>

#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "farm/protocol/text.h"
#include "farm/report/evidence.h"
#include "farm/report/render.h"
#include "farm/report/seal.h"

namespace kiln::farm {
namespace {

using std::filesystem::path;

Outcome Conclude(const Evidence& evidence, const Rendering& rendering) {
  return {.verdict = evidence.assessment.verdict,
          .lab_fault = std::ranges::any_of(
              evidence.run.soaks(),
              [](const Soak& soak) { return !soak.lab_fault().empty(); }),
          .text = rendering.text,
          .json = rendering.json};
}

// Once its seal has been checked.
absl::StatusOr<Evidence> ReadBorneOut(const path& folder) {
  KILN_ASSIGN_OR_RETURN(Evidence evidence, ReadEvidence(folder));
  const path stated = folder / "report.json";
  KILN_ASSIGN_OR_RETURN(const std::string json, ReadFile(stated));
  KILN_REQUIRE(StatesVerdicts(json, evidence), stated.string(),
               ": its verdicts are not those of the evidence, which gives ",
               VerdictName(evidence.assessment.verdict), " under edition ",
               GetEditionNumber(evidence.rules), " of the rules");
  return evidence;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DirectoryLock>> LockReportDirectory(
    const path& directory) {
  KILN_REQUIRE(!Exists(directory) || IsFolder(directory), directory.string(),
               ": is a file; give -o a folder");
  return DirectoryLock::Acquire(directory, "run");
}

absl::StatusOr<StagingDirectory> StageReport(const DirectoryLock& output) {
  return StagingDirectory::CreateNumbered(output.directory(), "unfinished");
}

absl::StatusOr<path> PublishReport(StagingDirectory& staging) {
  return staging.CommitWithBackup(kReportEntries, "earlier");
}

absl::StatusOr<Outcome> WriteReport(const path& folder) {
  KILN_ASSIGN_OR_RETURN(const Evidence evidence, ReadEvidence(folder));
  const Rendering rendering = Render(evidence);
  KILN_RETURN_IF_ERROR(WriteFile(folder / "report.html", rendering.html));
  KILN_RETURN_IF_ERROR(WriteFile(folder / "report.md", rendering.markdown));
  KILN_RETURN_IF_ERROR(WriteFile(folder / "junit.xml", rendering.junit));
  KILN_RETURN_IF_ERROR(WriteFile(folder / "report.json", rendering.json));
  KILN_RETURN_IF_ERROR(WriteSeal(folder));
  return Conclude(evidence, rendering);
}

absl::StatusOr<Outcome> CheckReport(const path& folder) {
  KILN_RETURN_IF_ERROR(CheckSeal(folder).status());
  KILN_ASSIGN_OR_RETURN(const Evidence evidence, ReadBorneOut(folder));
  return Conclude(evidence, Render(evidence));
}

absl::StatusOr<Baseline> ReadBaseline(const path& directory) {
  KILN_ASSIGN_OR_RETURN(const std::string seal, CheckSeal(directory));
  KILN_ASSIGN_OR_RETURN(const Evidence evidence, ReadBorneOut(directory));
  Baseline baseline = DescribeAsBaseline(evidence);
  baseline.set_seal_sha256(seal);
  return baseline;
}

absl::StatusOr<Outcome> CompareReports(const path& folder, const path& baseline,
                                       const path& output) {
  KILN_REQUIRE(!SameFile(folder, baseline), baseline.string(),
               ": a report cannot be its own baseline");
  KILN_REQUIRE(!SameFile(output, baseline),
               "-o would replace the baseline; give another folder");
  KILN_ASSIGN_OR_RETURN(const auto destination, LockReportDirectory(output));
  KILN_ASSIGN_OR_RETURN(const std::string seal, CheckSeal(folder));
  KILN_ASSIGN_OR_RETURN(const Evidence evidence, ReadBorneOut(folder));
  KILN_ASSIGN_OR_RETURN(Baseline figures, ReadBaseline(baseline));
  if (evidence.baseline) {
    *figures.mutable_replaced_reports() = evidence.baseline->replaced_reports();
  }
  Baseline::ReplacedReport& replaced = *figures.add_replaced_reports();
  replaced.set_seal_sha256(seal);
  replaced.set_verdict(VerdictName(evidence.assessment.verdict));
  replaced.set_cause(Printable(evidence.assessment.cause));

  KILN_ASSIGN_OR_RETURN(StagingDirectory staging, StageReport(*destination));
  const path& draft = staging.path();
  std::error_code error;
  std::filesystem::copy(folder / kEvidenceFolder, draft / kEvidenceFolder,
                        std::filesystem::copy_options::recursive, error);
  if (error) return absl::ErrnoToStatus(error.value(), draft.string());
  KILN_RETURN_IF_ERROR(WriteBaseline(draft, figures));
  KILN_ASSIGN_OR_RETURN(Outcome outcome, WriteReport(draft));
  KILN_RETURN_IF_ERROR(PublishReport(staging).status());
  return outcome;
}

}  // namespace kiln::farm
