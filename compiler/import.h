#ifndef KILN_COMPILER_IMPORT_H_
#define KILN_COMPILER_IMPORT_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "compiler/source/source.h"

namespace kiln {

// Whether the name is that of an ONNX or Caffe model.
bool IsSourceName(const std::filesystem::path& path);

// Reads ONNX, or Caffe if the file is a .prototxt or has --weights.
absl::StatusOr<SourceModel> ImportModel(const std::filesystem::path& path,
                                        const ImportOptions& options = {});

}  // namespace kiln

#endif  // KILN_COMPILER_IMPORT_H_
