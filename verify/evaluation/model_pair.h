#ifndef KILN_VERIFY_EVALUATION_MODEL_PAIR_H_
#define KILN_VERIFY_EVALUATION_MODEL_PAIR_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/format/graph.h"
#include "verify/evaluation/comparison.h"
#include "verify/models/open_model.h"

namespace kiln {

// A model and its float source, with one decoder.
struct ModelPair {
  // Null if there are only a device's outputs.
  std::shared_ptr<const Model> model;
  // The source. Its nominal preprocessing is the flags applied to what it
  // states, or else to the model's.
  Reference reference;
  // The two after the same passes, so that their layers can be matched.
  Graph model_graph, source_graph;
  // Whether Kiln chose the model's scales, having fused its layers first.
  bool fused = false;
  // Whether a .kiln file names another file as its source.
  bool other_source = false;
};

// `model` is a .kiln file, an ONNX file from any quantizer, or a directory of
// saved outputs. Its flags apply to the source too.
absl::StatusOr<ModelPair> OpenModelPair(
    const ModelRequest& model, const std::filesystem::path& source_path,
    const std::string& isa = "");

// The same for a .kiln file that is already loaded. Errors call it
// `model_name`.
absl::StatusOr<ModelPair> PairWithSource(std::shared_ptr<const Model> model,
                                         const std::string& model_name,
                                         ModelRequest source,
                                         const std::string& isa = "");

// The preprocessing that a source file states, whatever the flags in `source`
// say, with the input shapes and the cut of `compiled`.
std::optional<format::Preprocess> ReadSourcePreprocess(ModelRequest source,
                                                       const Model& compiled);

// The class names that a source file states, in the same way.
std::vector<std::string> ReadSourceClassNames(ModelRequest source,
                                              const Model& compiled);

}  // namespace kiln

#endif  // KILN_VERIFY_EVALUATION_MODEL_PAIR_H_
