#include "farm/qualification/submission.h"

#include <filesystem>
#include <string>

#include "farm/analysis/rules.h"
#include "farm/protocol/text.h"
#include "farm/report/artifact.h"

namespace kiln::farm {
namespace {

std::string GetImageSetName(const std::filesystem::path& path) {
  return Printable((path / "").parent_path().filename().string());
}

}  // namespace

Run DescribeSubmission(const QualificationRequest& request,
                       const ReleaseCandidate& candidate) {
  Run run = candidate.run;
  run.set_format_version(kRunFormatVersion);
  run.mutable_release()->set_name(Printable(request.release_name));
  run.mutable_release()->set_version(Printable(request.release_version));
  Artifact& artifact = *run.mutable_artifact();
  DescribeContract(candidate.model.contract, artifact);
  if (request.artifact.empty() && artifact.has_calibration()) {
    artifact.mutable_calibration()->set_name(
        GetImageSetName(request.compile.calibration));
  }
  if (request.artifact.empty() && artifact.has_tuning()) {
    artifact.mutable_tuning()->set_name(
        GetImageSetName(request.compile.tuning_set));
  }
  for (const std::string& warning : request.warnings->GetWarnings())
    run.add_warnings(warning);
  return run;
}

}  // namespace kiln::farm
