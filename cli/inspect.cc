#include "workflow/inspect.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/placement.h"
#include "cli/subcommands.h"
#include "vision/presets/contract_text.h"
#include "vision/presets/spellings.h"

namespace kiln::cli {
namespace {

std::string FormatTensor(const TensorInfo& tensor) {
  std::string text = absl::StrCat(tensor.name, ": ", TypeName(tensor.type), " ",
                                  ShapeText(tensor.shape));
  if (tensor.type == DType::kUint8) {
    absl::StrAppend(&text, ", scale ", tensor.scale, ", zero point ",
                    tensor.zero_point);
  } else if (tensor.count_output >= 0) {
    text += " at most";
  }
  return text;
}

Summary Summarize(const InspectRequest& /*request*/,
                  const InspectResult& result) {
  if (!result.model_names.empty()) {
    return {absl::StrCat("Holds ", absl::StrJoin(result.model_names, ", "),
                         "; --model-name shows one")};
  }
  std::string text;
  const auto add_line = [&](std::string_view title, std::string_view value) {
    absl::StrAppendFormat(&text, "%-13s %s\n", title, value);
  };
  const format::Metadata& metadata = result.metadata;
  const format::Provenance& provenance = metadata.provenance();
  const std::map options(provenance.options().begin(),
                         provenance.options().end());
  add_line("Name", metadata.name());
  add_line("Source", absl::StrCat(provenance.source_name(), ", SHA-256 ",
                                  provenance.source_sha256()));
  add_line("Compiled by",
           absl::StrCat("Kiln ", provenance.kiln_version(), " ",
                        absl::StrJoin(options, " ", absl::PairFormatter("="))));
  add_line(
      "Samples",
      absl::StrCat(provenance.calibration_sha256_size(), " calibrated on, ",
                   provenance.tuning_sha256_size(), " tuned on"));
  for (const TensorInfo& input : result.inputs)
    add_line("Input", FormatTensor(input));
  for (const TensorInfo& output : result.outputs)
    add_line("Output", FormatTensor(output));
  add_line("Preprocess", metadata.has_preprocess()
                             ? FormatPreprocess(metadata.preprocess())
                             : "none: it takes tensors");
  if (metadata.has_preprocess() && !GetHeadName(metadata.decoder()).empty())
    add_line("Decoder", FormatDecoder(metadata.decoder()));
  add_line("Program",
           absl::StrJoin(result.op_counts, ", ", absl::PairFormatter(" x")));
  add_line("Work",
           absl::StrFormat("%.1f million multiply-adds, %.1f%% on integers",
                           result.mac_count / 1e6,
                           100.0 * result.integer_mac_count /
                               std::max<int64_t>(result.mac_count, 1)));
  add_line("Memory", absl::StrFormat(
                         "%.2f MB of weights, %.2f MB for each session",
                         result.weight_bytes / 1e6, result.arena_bytes / 1e6));
  text += FormatPlacement(result);
  if (!result.program.empty()) absl::StrAppend(&text, "\n", result.program);
  return {text};
}

}  // namespace

Command MakeInspect() { return MakeCommand(InspectModel, Summarize); }

}  // namespace kiln::cli
