#include "workflow/export.h"

#include "absl/strings/str_format.h"
#include "cli/subcommands.h"

namespace kiln::cli {
namespace {

Summary Summarize(const ExportRequest& /*request*/,
                  const ExportResult& result) {
  if (!result.vendor_files.empty()) {
    std::string list = "Wrote:";
    for (const std::filesystem::path& file : result.vendor_files)
      absl::StrAppend(&list, "\n  ", file.string());
    return {list};
  }
  std::string text =
      absl::StrFormat("Wrote %s: opset %d, %.2f MB", result.output.string(),
                      result.opset, result.file_bytes / 1e6);
  if (result.per_channel_activation_count > 0) {
    absl::StrAppend(&text, "\n", result.per_channel_activation_count,
                    " activations have a scale for each channel. That is "
                    "standard ONNX, but some vendors' compilers refuse it.");
  }
  return {text};
}

}  // namespace

Command MakeExport() { return MakeCommand(ExportModel, Summarize); }

}  // namespace kiln::cli
