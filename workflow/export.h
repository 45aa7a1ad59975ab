#ifndef KILN_WORKFLOW_EXPORT_H_
#define KILN_WORKFLOW_EXPORT_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "workflow/callbacks.h"

namespace kiln {

struct ExportRequest {
  // A .kiln file.
  std::filesystem::path model;
  // Chooses among the models of a packed file.
  std::string model_name;
  // Exactly one of these two.
  std::filesystem::path output;
  std::filesystem::path vendor_directory;
};

struct ExportResult {
  // With vendor_directory, what it now holds. Nothing else is set then.
  std::vector<std::filesystem::path> vendor_files;
  std::filesystem::path output;
  int64_t file_bytes = 0;
  int opset = 0;
  int per_channel_activation_count = 0;
};

// `kiln export`: writes QDQ ONNX, or the files of an NPU vendor's toolchain.
absl::StatusOr<ExportResult> ExportModel(const ExportRequest& request,
                                         const Callbacks& callbacks = {});

void DeclareParameters(ExportRequest& request, Parameters& parameters);
std::string ToJson(const ExportResult& result);

}  // namespace kiln

#endif  // KILN_WORKFLOW_EXPORT_H_
