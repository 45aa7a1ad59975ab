#ifndef KILN_RUNTIME_LAYER_FILES_H_
#define KILN_RUNTIME_LAYER_FILES_H_

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/format/file.h"
#include "runtime/model.h"

// A folder of every layer's output on one input: docs/formats.md describes it.
namespace kiln {

inline constexpr std::string_view kLayerIndexName = "kiln-layers.txt";
inline constexpr std::string_view kLayerIndexHeading = "kiln-layers 1";

std::string LayerInputName(int input);
std::string LayerOutputName(int node);
// The index's line that tells one model from another.
std::string LayerModelLine(const ModelFile& file);

// Parses and checks a .kiln file. `inputs` must suit it; if there are none, it
// gets those of the self-test.
absl::StatusOr<ModelFile> OpenForTracing(std::string_view model_bytes,
                                         std::string_view model_name,
                                         std::vector<Tensor>& inputs);

// Runs the model once, and hands `sink` the name and contents of each of the
// folder's files, the index last. It holds one layer's file at a time.
absl::Status ForEachLayerFile(
    std::string_view model_bytes, std::vector<Tensor> inputs,
    const ModelOptions& options,
    absl::FunctionRef<absl::Status(const std::string&, std::string_view)> sink);

// The same into `folder`.
absl::Status SaveLayers(std::string_view model_bytes,
                        std::vector<Tensor> inputs, const ModelOptions& options,
                        const std::filesystem::path& folder);

}  // namespace kiln

#endif  // KILN_RUNTIME_LAYER_FILES_H_
