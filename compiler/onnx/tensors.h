#ifndef KILN_COMPILER_ONNX_TENSORS_H_
#define KILN_COMPILER_ONNX_TENSORS_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "compiler/ops/call.h"
#include "runtime/format/tensor.h"

namespace onnx {
class TensorProto;
}  // namespace onnx

namespace kiln {

// Reads ONNX tensors: floats of any width as float32, integers as int64.
class TensorReader {
 public:
  // Data in other files must lie under `folder`.
  explicit TensorReader(std::filesystem::path folder)
      : folder_(std::move(folder)) {}

  absl::StatusOr<Tensor> Read(const onnx::TensorProto& proto);

  // The contents of the other files read so far, by name.
  const std::map<std::string, std::string>& files() const { return files_; }

 private:
  absl::StatusOr<std::string_view> ExternalBytes(
      const onnx::TensorProto& proto);

  std::filesystem::path folder_;
  std::map<std::string, std::string> files_;
};

// The range of an integer type of up to 16 bits.
std::optional<SourceFacts::Range> NarrowRange(int onnx_type);

}  // namespace kiln

#endif  // KILN_COMPILER_ONNX_TENSORS_H_
