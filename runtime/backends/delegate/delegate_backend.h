#ifndef KILN_RUNTIME_BACKENDS_DELEGATE_DELEGATE_BACKEND_H_
#define KILN_RUNTIME_BACKENDS_DELEGATE_DELEGATE_BACKEND_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/backends/backend.h"
#include "runtime/backends/delegate/plugin.h"
#include "runtime/format/metadata.pb.h"
#include "runtime/format/op.pb.h"

namespace kiln {

// One float tensor that a runner takes or returns.
struct TensorSpec {
  // In the vendor's model. Empty if the index there is the same.
  std::string name;
  Shape shape;
  std::optional<format::ImageInput> image = {};
};

// What Kiln knows of a runner's model. Any part may be empty.
struct RunnerSignature {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  format::Delegate::Toolchain toolchain;
  // Whether the runner, not TensorSpec::image, decides each image's encoding.
  bool runner_chooses_encoding = false;
};

// The signature of a vendor's file that was made without Kiln, from a source
// model whose preprocessing is `contract`.
RunnerSignature MakeImageSignature(const format::Preprocess& contract);

// A plug-in's session for `model` as a Backend. It takes float32 inputs, and
// its output shapes are known only after a run. A `thread_count` of zero means
// one thread for each available CPU.
absl::StatusOr<std::unique_ptr<Backend>> CreateDelegateBackend(
    const Plugin& plugin, std::string_view model, int thread_count,
    RunnerSignature signature = {});

// Wraps `backend` so that it receives each image of `inputs` encoded.
std::unique_ptr<Backend> AddImageEncoding(std::unique_ptr<Backend> backend,
                                          std::span<const TensorSpec> inputs);

}  // namespace kiln

#endif  // KILN_RUNTIME_BACKENDS_DELEGATE_DELEGATE_BACKEND_H_
