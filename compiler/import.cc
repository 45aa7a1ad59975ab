#include "compiler/import.h"

#include "base/folder.h"
#include "base/status.h"
#include "compiler/caffe/import.h"
#include "compiler/onnx/import.h"

namespace kiln {

bool IsSourceName(const std::filesystem::path& path) {
  const std::string ending = Ending(path);
  return ending == ".onnx" || ending == ".prototxt" || ending == ".caffemodel";
}

absl::StatusOr<SourceModel> ImportModel(const std::filesystem::path& path,
                                        const ImportOptions& options) {
  const std::string ending = Ending(path);
  KILN_REQUIRE(ending != ".kiln", path.string(),
               ": is already compiled; give the file that it came from");
  KILN_REQUIRE(ending != ".caffemodel", path.string(),
               ": give the prototxt as the model, and this file to --weights");
  KILN_REQUIRE(ending != ".onnx" || options.weights.empty(), path.string(),
               ": --weights is for Caffe models");
  return ending == ".prototxt" || !options.weights.empty()
             ? ImportCaffe(path, options)
             : ImportOnnx(path, options);
}

}  // namespace kiln
