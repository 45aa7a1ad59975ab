#include "workflow/compile.h"

#include "absl/strings/str_format.h"
#include "cli/placement.h"
#include "cli/subcommands.h"

namespace kiln::cli {
namespace {

Summary Summarize(const CompileFileRequest& /*request*/,
                  const CompileFileResult& result) {
  if (result.output.empty()) return {result.tuning, ExitStatus::kFail};
  std::string text =
      absl::StrFormat("Wrote %s: %s, %.2f MB", result.output.string(),
                      result.precision, result.file_bytes / 1e6);
  if (result.calibration_sample_count > 0) {
    absl::StrAppend(&text, ", calibrated on ", result.calibration_sample_count,
                    " samples");
  }
  if (!result.tuning.empty())
    absl::StrAppend(&text, "\nTuning: ", result.tuning);
  for (const Finding& finding : result.findings)
    absl::StrAppend(&text, "\nCalibration set: ", finding.message);
  if (result.npu_contents)
    absl::StrAppend(&text, "\n", FormatPlacement(*result.npu_contents));
  return {text};
}

}  // namespace

Command MakeCompile() { return MakeCommand(CompileFile, Summarize); }

}  // namespace kiln::cli
