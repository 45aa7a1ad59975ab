#ifndef KILN_COMPILER_CAFFE_IMPORT_H_
#define KILN_COMPILER_CAFFE_IMPORT_H_

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/source/source.h"

namespace kiln {

// `path` is the prototxt. Without options.weights, the caffemodel is the file
// of the same name beside it. Errors name the file.
absl::StatusOr<SourceModel> ImportCaffe(const std::filesystem::path& path,
                                        const ImportOptions& options = {});

// The same for the two files' contents.
absl::StatusOr<SourceModel> ParseCaffe(std::string_view text,
                                       std::string_view weights,
                                       const ImportOptions& options = {});

}  // namespace kiln

#endif  // KILN_COMPILER_CAFFE_IMPORT_H_
