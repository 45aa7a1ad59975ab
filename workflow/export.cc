#include "workflow/export.h"

#include <map>

#include "base/file.h"
#include "base/folder.h"
#include "base/sha256.h"
#include "base/staging_directory.h"
#include "base/status.h"
#include "compiler/onnx/export.h"
#include "npu/toolchain/toolchain.h"
#include "runtime/model.h"
#include "verify/models/properties.h"
#include "workflow/json.h"

namespace kiln {
namespace {

absl::StatusOr<ExportResult> ExportVendorFiles(const Graph& graph,
                                               const ExportRequest& request) {
  std::map<std::string, std::string_view> contents;
  for (const Node& node : graph.nodes) {
    const format::Delegate& delegate = node.op.delegate();
    for (const format::Delegate::File& file : delegate.files())
      contents[file.name()] = npu::GetFileContents(delegate, file);
  }
  KILN_REQUIRE(!contents.empty(), request.model.string(),
               ": holds no vendor's files; compile it with --toolchain");
  ExportResult result;
  KILN_RETURN_IF_ERROR(WriteTogether(
      request.vendor_directory, [&](const std::filesystem::path& staging) {
        for (const auto& [name, bytes] : contents) {
          KILN_RETURN_IF_ERROR(WriteFile(staging / name, bytes));
          result.vendor_files.push_back(request.vendor_directory / name);
        }
        return absl::OkStatus();
      }));
  return result;
}

}  // namespace

absl::StatusOr<ExportResult> ExportModel(const ExportRequest& request,
                                         const Callbacks& /*callbacks*/) {
  KILN_REQUIRE(Ending(request.model) != ".onnx", request.model.string(),
               ": is ONNX already; export the .kiln file that kiln compile "
               "makes of it");
  KILN_REQUIRE(request.output.empty() != request.vendor_directory.empty(),
               "give either --output FILE.onnx or --vendor-files DIR");
  KILN_REQUIRE(
      request.output.empty() || (Ending(request.output) == ".onnx" &&
                                 !SameFile(request.output, request.model)),
      request.output.string(), ": -o must name an .onnx file to write");
  // The interpreter packs no weights, so it loads fastest.
  KILN_ASSIGN_OR_RETURN(
      const auto model,
      Model::Load(request.model,
                  {.isa = "reference", .name = request.model_name}));
  if (request.output.empty()) return ExportVendorFiles(model->graph(), request);
  const format::Provenance& provenance = model->metadata().provenance();
  if (const auto old = ReadFile(request.output); old.ok()) {
    KILN_REQUIRE(Sha256(*old) != provenance.source_sha256(),
                 request.output.string(),
                 ": is the model's source, which an export cannot give back; "
                 "choose another name");
  }
  KILN_ASSIGN_OR_RETURN(
      const OnnxFile file,
      About(request.model.string(),
            ExportOnnx(model->graph(), ToProperties(model->metadata()))));
  KILN_RETURN_IF_ERROR(WriteFile(request.output, file.bytes));
  return ExportResult{
      .output = request.output,
      .file_bytes = std::ssize(file.bytes),
      .opset = file.opset,
      .per_channel_activation_count = file.per_channel_activations};
}

void DeclareParameters(ExportRequest& request, Parameters& parameters) {
  parameters.Add("model", &request.model, "A .kiln file").Required();
  parameters.Add("--model-name", &request.model_name,
                 "One of the models in a packed file");
  parameters.Add("-o,--output", &request.output, "The ONNX file to write");
  parameters.Add("--vendor-files", &request.vendor_directory,
                 "Instead, write each NPU subgraph's compiled model, ONNX, "
                 "configuration and log to this directory");
}

std::string ToJson(const ExportResult& result) {
  if (!result.vendor_files.empty()) {
    return SerializeJson({{"vendor_files", std::vector<std::string>(
                                               result.vendor_files.begin(),
                                               result.vendor_files.end())}});
  }
  return SerializeJson(
      {{"output", result.output.string()},
       {"bytes", result.file_bytes},
       {"opset", result.opset},
       {"per_channel_activations", result.per_channel_activation_count}});
}

}  // namespace kiln
