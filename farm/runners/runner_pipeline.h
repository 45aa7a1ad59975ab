#ifndef KILN_FARM_RUNNERS_RUNNER_PIPELINE_H_
#define KILN_FARM_RUNNERS_RUNNER_PIPELINE_H_

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "vision/core/pipeline.h"

namespace kiln::farm {

struct RunnerOptions {
  // From FindRunners. Empty for Kiln's own runtime, which also runs a .kiln
  // file whose subgraphs name this library.
  std::filesystem::path library;
  // Zero means one for each available CPU.
  int thread_count = 1;
  // For the delegated subgraphs of a .kiln file.
  std::vector<std::filesystem::path> runner_directories;
  // The source model's, if they are known. A vendor's file may add axes of size
  // 1, which its runner then removes.
  std::vector<Shape> output_shapes;
  // If set, this NPU toolchain's simulator runs the delegated subgraphs.
  std::filesystem::path toolchain = {};
};

// The pipeline of any runner, with the preprocessing and the decoder of
// `contract`. The error is Internal if the library does not load, which is the
// board's fault and not the model's.
absl::StatusOr<Pipeline> OpenPipeline(std::string_view model,
                                      format::Metadata contract,
                                      const RunnerOptions& options = {});

// GoldenFrame.digest for each of `images`.
absl::StatusOr<std::vector<uint32_t>> ComputeGoldenDigests(
    std::string_view model, const format::Metadata& contract,
    std::span<const Image> images, const RunnerOptions& options = {});

}  // namespace kiln::farm

#endif  // KILN_FARM_RUNNERS_RUNNER_PIPELINE_H_
