#ifndef KILN_RUNTIME_SESSION_H_
#define KILN_RUNTIME_SESSION_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/backends/backend.h"
#include "runtime/format/digest.h"
#include "runtime/format/tensor.h"
#include "runtime/model.h"

namespace kiln {

struct SessionOptions {
  // Zero means one for each available CPU. Any number gives the same bytes.
  int threads = 1;
  // If given, thread i is pinned to the i-th of these CPUs, round-robin. The
  // caller's is thread 0, for the length of each run.
  std::vector<int> cpus;
  // Searched in order for the NAME.so of each delegated subgraph. No other
  // library is loaded. Empty means the installer's, /opt/kiln/runners.
  std::vector<std::filesystem::path> runner_directories;
};

// Runs a Model, one frame at a time, on the backend that the model's `isa`
// names. It adds argument checks, the default floating-point mode, CPU pinning
// and the file's self-test, and is itself a Backend.
class Session final : public Backend {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Create(
      std::shared_ptr<const Model> model, const SessionOptions& options = {});
  ~Session() override;

  // The digest that SelfTest expects, as this machine computes it. It needs no
  // runner: stubs replace the delegated subgraphs.
  static absl::StatusOr<uint32_t> ComputeSelfTestDigest(const Model& model,
                                                        int thread_count);

  // The instruction set, and the description of each subgraph's runner.
  std::string GetDescription() const override;

  // Reads the inputs in place. On a SIMD path it allocates nothing.
  absl::Status Run(std::span<const TensorView> inputs) override;

  // Reads and writes the caller's memory in place, and leaves outputs() without
  // meaning. It allocates only when the strides change. Strides that a kernel
  // cannot follow cost a copy.
  absl::Status RunInto(std::span<const InputBuffer> inputs,
                       std::span<const OutputBuffer> outputs);

  absl::Status RunForScoresAbove(std::span<const TensorView> inputs,
                                 float threshold) override;
  bool has_sparse_boxes() const override;

  const format::ImageInput* GetImageInput() const override;

  absl::Status Profile(std::span<const TensorView> inputs,
                       std::span<double> seconds) override;

  std::span<const TensorView> outputs() const override;

  // Runs the input that the file describes and compares the outputs with the
  // digest that the compiler recorded. Also runs each runner's own test.
  absl::Status SelfTest() override;

  const Model& model() const;
  // Null for the reference interpreter.
  ThreadPool* pool() override;

 private:
  struct State;

  explicit Session(std::unique_ptr<State> state);
  absl::Status AdoptStrides(std::span<const InputBuffer> inputs,
                            std::span<const OutputBuffer> outputs);

  std::unique_ptr<State> state_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_SESSION_H_
