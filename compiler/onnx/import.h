#ifndef KILN_COMPILER_ONNX_IMPORT_H_
#define KILN_COMPILER_ONNX_IMPORT_H_

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/source/source.h"

namespace kiln {

// Errors name the file, and list every unsupported node at once.
absl::StatusOr<SourceModel> ImportOnnx(const std::filesystem::path& path,
                                       const ImportOptions& options = {});

// The same for a file's bytes. Files of weights are looked for in `folder`.
absl::StatusOr<SourceModel> ParseOnnx(std::string_view bytes,
                                      const std::filesystem::path& folder,
                                      const ImportOptions& options = {});

}  // namespace kiln

#endif  // KILN_COMPILER_ONNX_IMPORT_H_
