#include "workflow/run.h"

#include <algorithm>
#include <iostream>
#include <optional>

#include "absl/strings/str_format.h"
#include "base/interrupt.h"
#include "cli/subcommands.h"
#include "npu/toolchain/simulator.h"
#include "vision/core/decode.h"
#include "vision/io/camera.h"
#include "workflow/run_json.h"

namespace kiln::cli {
namespace {

std::string FormatRecord(const RunRecord& record) {
  std::string text = record.input.string();
  if (record.frame) absl::StrAppend(&text, ", frame ", *record.frame);
  for (const TensorInfo& output : record.outputs) {
    absl::StrAppendFormat(&text, "\n  %s: %s %s", output.name,
                          TypeName(output.type), ShapeText(output.shape));
  }
  if (!record.results) return text;
  const Results& results = *record.results;
  if (results.classes.empty() && results.detections.empty())
    return text + "\n  nothing found";
  const auto add_line = [&](int label, float score) {
    absl::StrAppendFormat(&text, "\n  %-16s %.3f",
                          ClassName(record.model->metadata(), label), score);
  };
  for (const auto& [label, score] : results.classes) add_line(label, score);
  for (const auto& [box, score, label] : results.detections) {
    add_line(label, score);
    absl::StrAppendFormat(&text, "  (%.0f, %.0f) to (%.0f, %.0f)", box.left,
                          box.top, box.right, box.bottom);
  }
  return text;
}

absl::StatusOr<ExitStatus> RunAndPrint(RunRequest request, bool json) {
  // Only Ctrl-C ends a camera's stream, so it must leave the results complete.
  std::optional<GentleStop> stop;
  if (std::ranges::any_of(request.inputs, [](const auto& input) {
        return IsCameraName(input.native());
      }))
    request.feed.stop = &stop.emplace().asked();
  RunJsonWriter writer;
  request.compute_digests = json;
  request.on_record = [&](const RunRecord& record) {
    if (json) return writer.Add(record);
    PrintToStdout(FormatRecord(record));
    return absl::OkStatus();
  };
  KILN_ASSIGN_OR_RETURN(const RunResult result, RunModel(request));
  if (json) writer.Write(result, std::cout);
  if (!json && result.simulated) PrintToStdout(npu::kSimulatedNote);
  return ExitStatus::kDone;
}

}  // namespace

Command MakeRun() {
  const auto request = std::make_shared<RunRequest>();
  Command command = {
      .run = [=](bool json) { return RunAndPrint(*request, json); }};
  DeclareParameters(*request, command.parameters);
  return command;
}

}  // namespace kiln::cli
