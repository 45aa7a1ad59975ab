#include "farm/runners/runner_pipeline.h"

#include <memory>
#include <utility>

#include "base/status.h"
#include "farm/runners/library.h"
#include "npu/toolchain/simulator.h"
#include "runtime/backends/delegate/delegate_backend.h"
#include "runtime/session.h"

namespace kiln::farm {
namespace {

absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(
    std::string_view model_bytes, const format::Metadata& contract,
    const RunnerOptions& options) {
  Plugin plugin;
  if (!options.library.empty()) {
    absl::StatusOr<Plugin> loaded = LoadPlugin(options.library);
    if (!loaded.ok()) return absl::InternalError(loaded.status().message());
    plugin = *std::move(loaded);
  }
  if (options.library.empty() ||
      ListSubgraphRunners(model_bytes).contains(options.library.stem())) {
    ModelOptions model_options;
    if (!options.toolchain.empty()) {
      model_options.subgraph_factory =
          npu::CreateSimulatorFactory(options.toolchain);
    }
    KILN_ASSIGN_OR_RETURN(auto model,
                          Model::FromBytes(model_bytes, model_options));
    return Session::Create(std::move(model),
                           {.threads = options.thread_count,
                            .runner_directories = options.runner_directories});
  }
  RunnerSignature signature = MakeImageSignature(contract.preprocess());
  for (const Shape& shape : options.output_shapes)
    signature.outputs.push_back({.shape = shape});
  return CreateDelegateBackend(plugin, model_bytes, options.thread_count,
                               std::move(signature));
}

}  // namespace

absl::StatusOr<Pipeline> OpenPipeline(std::string_view model,
                                      format::Metadata contract,
                                      const RunnerOptions& options) {
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<Backend> backend,
                        OpenBackend(model, contract, options));
  return Pipeline::Create(std::move(backend), std::move(contract));
}

absl::StatusOr<std::vector<uint32_t>> ComputeGoldenDigests(
    std::string_view model, const format::Metadata& contract,
    std::span<const Image> images, const RunnerOptions& options) {
  KILN_ASSIGN_OR_RETURN(Pipeline pipeline,
                        OpenPipeline(model, contract, options));
  std::vector<uint32_t> digests;
  for (const Image& image : images) {
    // Requesting the outputs makes the run dense.
    std::span<const TensorView> outputs;
    KILN_ASSIGN_OR_RETURN(const Results results,
                          pipeline.Run(image.view(), &outputs));
    digests.push_back(pipeline.ComputeDigest(results));
  }
  return digests;
}

}  // namespace kiln::farm
