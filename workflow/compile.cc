#include "workflow/compile.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/sha256.h"
#include "base/status.h"
#include "workflow/json.h"
#include "workflow/model_parameters.h"

namespace kiln {

absl::StatusOr<CompileFileResult> CompileFile(const CompileFileRequest& request,
                                              const Callbacks& callbacks) {
  KILN_REQUIRE(!IsSourceName(request.output) &&
                   !SameFile(request.output, request.compile.model.path) &&
                   !IsFolder(request.output),
               request.output.string(), ": -o must name a .kiln file to write");
  CompileRequest compile = request.compile;
  compile.options.progress = callbacks.progress;
  const absl::StatusOr<CompiledModel> compiled = CompileModel(compile);
  if (compile.max_drop && absl::IsOutOfRange(compiled.status())) {
    return CompileFileResult{.tuning =
                                 std::string(compiled.status().message())};
  }
  KILN_RETURN_IF_ERROR(compiled.status());
  std::optional<InspectResult> npu_contents;
  if (!compile.model.toolchain.empty()) {
    KILN_ASSIGN_OR_RETURN(const auto model, Model::FromBytes(compiled->bytes));
    npu_contents = DescribeModel(*model);
  }
  KILN_RETURN_IF_ERROR(WriteFile(request.output, compiled->bytes));
  const format::Provenance& provenance = compiled->metadata.provenance();
  return CompileFileResult{
      .output = request.output,
      .file_bytes = std::ssize(compiled->bytes),
      .sha256 = Sha256(compiled->bytes),
      .precision = provenance.options().at("precision"),
      .calibration_sample_count = provenance.calibration_sha256_size(),
      .findings = compiled->findings,
      .tuning = compiled->tuning,
      .npu_contents = npu_contents};
}

void DeclareParameters(CompileFileRequest& request, Parameters& parameters) {
  parameters.Add("-o,--output", &request.output, "The .kiln file to write")
      .Required();
  parameters.Add("--data", &request.compile.evaluation_set,
                 "An evaluation set to check the calibration set against");
  DeclareCompileParameters(request.compile, parameters);
}

std::string ToJson(const CompileFileResult& result) {
  if (result.output.empty())
    return SerializeJson({{"output", nullptr}, {"tuning", result.tuning}});
  Json json = {{"output", result.output.string()},
               {"bytes", result.file_bytes},
               {"sha256", result.sha256},
               {"precision", result.precision},
               {"calibration_samples", result.calibration_sample_count},
               {"findings", Json::array()}};
  for (const auto& [kind, message] : result.findings)
    json["findings"].push_back({{"kind", kind}, {"message", message}});
  if (!result.tuning.empty()) json["tuning"] = result.tuning;
  if (result.npu_contents) {
    json["delegated_mac_fraction"] =
        result.npu_contents->delegated_mac_fraction;
  }
  return SerializeJson(json);
}

}  // namespace kiln
