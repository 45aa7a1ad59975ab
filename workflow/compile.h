#ifndef KILN_WORKFLOW_COMPILE_H_
#define KILN_WORKFLOW_COMPILE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "verify/calibration/compile_model.h"
#include "workflow/callbacks.h"
#include "workflow/inspect.h"

namespace kiln {

struct CompileFileRequest {
  CompileRequest compile;
  std::filesystem::path output;
};

struct CompileFileResult {
  // Empty if no mix of precisions meets max_drop. Nothing is written then, and
  // only `tuning` is set.
  std::filesystem::path output;
  int64_t file_bytes = 0;
  std::string sha256;
  std::string precision;
  int calibration_sample_count = 0;
  std::vector<Finding> findings;
  // With max_drop: the mix that was chosen, or why none was.
  std::string tuning;
  // With a toolchain: what the file holds.
  std::optional<InspectResult> npu_contents;
};

// `kiln compile`.
absl::StatusOr<CompileFileResult> CompileFile(const CompileFileRequest& request,
                                              const Callbacks& callbacks = {});

void DeclareParameters(CompileFileRequest& request, Parameters& parameters);
std::string ToJson(const CompileFileResult& result);

}  // namespace kiln

#endif  // KILN_WORKFLOW_COMPILE_H_
