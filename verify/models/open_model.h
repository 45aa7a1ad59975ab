#ifndef KILN_VERIFY_MODELS_OPEN_MODEL_H_
#define KILN_VERIFY_MODELS_OPEN_MODEL_H_

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/import.h"
#include "runtime/format/metadata.pb.h"
#include "runtime/model.h"
#include "vision/presets/contract.h"

namespace kiln {

// A model file, and what the user says about it.
struct ModelRequest {
  std::filesystem::path path;
  ImportOptions import;
  ContractRequest contract;
  // Chooses among the models of a packed file.
  std::string name;
  // The environment of an NPU vendor's tools. They compile a source, and their
  // simulator runs a compiled file's subgraphs.
  std::filesystem::path toolchain;
};

// An imported model with its contract and provenance.
struct Source {
  SourceModel model;
  format::Metadata metadata;
};

absl::StatusOr<Source> ImportSource(const ModelRequest& request);

// Loads a .kiln file, with the simulator of request.toolchain if that is set.
// It ignores request.contract.
absl::StatusOr<std::shared_ptr<const Model>> LoadCompiledModel(
    const ModelRequest& request, const std::string& isa = "");

// Loads a .kiln file, or compiles a source in memory at float precision.
absl::StatusOr<std::shared_ptr<const Model>> OpenModel(
    const ModelRequest& request, const ModelOptions& options = {});

// `source` as it was read for `compiled`: with its input shapes and its cut.
absl::StatusOr<SourceModel> ImportAsFor(const ModelRequest& source,
                                        const Model& compiled);

// The float model to compare `compiled` with: that, with the contract of
// `compiled`.
absl::StatusOr<std::shared_ptr<const Model>> OpenReference(
    const ModelRequest& source, const Model& compiled);

// Compiles `source` in memory at float precision.
absl::StatusOr<std::shared_ptr<const Model>> CompileFloatModel(
    const Source& source, const ModelOptions& options = {});

// The name, type and shape of each of `ids`.
std::vector<TensorInfo> DescribeTensors(const Graph& graph,
                                        std::span<const ValueId> ids);

// File names need not be UTF-8, but protobuf strings must be.
std::string EscapeNonUtf8(const std::filesystem::path& name);

}  // namespace kiln

#endif  // KILN_VERIFY_MODELS_OPEN_MODEL_H_
