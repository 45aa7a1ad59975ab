#include "verify/models/open_model.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "base/folder.h"
#include "base/status.h"
#include "base/version.h"
#include "compiler/compile.h"
#include "npu/toolchain/simulator.h"
#include "utf8_validity.h"
#include "verify/models/properties.h"

namespace kiln {
namespace {

bool GivesProbabilities(const Graph& graph) {
  if (graph.outputs.empty()) return false;
  const std::vector<int> producers = Producers(graph);
  for (ValueId id = graph.outputs[0]; producers[id] >= 0;) {
    const Node& node = graph.nodes[producers[id]];
    const auto& steps = node.op.map().formula().steps();
    if (node.op.has_softmax()) return true;
    if (!steps.empty()) return steps.rbegin()->function() == format::SIGMOID;
    if (!node.op.has_map() && !KeepsScale(node.op)) return false;
    id = node.inputs[0];
  }
  return false;
}

// A compiled file's contract is fixed. Flags may repeat it, so that one
// configuration serves every command, but may not contradict it.
absl::Status CheckAgrees(const ModelRequest& request, const Model& model) {
  KILN_REQUIRE(
      request.import.input_shapes.empty() ||
          std::ranges::equal(request.import.input_shapes, model.inputs(), {},
                             {}, &TensorInfo::shape),
      "was compiled for another --input-shape; compile it again");
  if (request.contract == ContractRequest()) return absl::OkStatus();
  const format::Metadata& stored = model.metadata();
  KILN_ASSIGN_OR_RETURN(
      const format::Metadata asked,
      ResolveContract(
          request.contract,
          {.inputs = {model.inputs().begin(), model.inputs().end()},
           .outputs = {model.outputs().begin(), model.outputs().end()},
           .gives_probabilities = !stored.decoder().classifier().logits(),
           .stored = stored}));
  KILN_REQUIRE(
      asked.preprocess().SerializeAsString() ==
              stored.preprocess().SerializeAsString() &&
          asked.decoder().SerializeAsString() ==
              stored.decoder().SerializeAsString() &&
          std::ranges::equal(asked.class_names(), stored.class_names()),
      "holds other preprocessing, decoding or names than the flags give; drop "
      "them, or compile it again with them");
  return absl::OkStatus();
}

}  // namespace

std::vector<TensorInfo> DescribeTensors(const Graph& graph,
                                        std::span<const ValueId> ids) {
  std::vector<TensorInfo> infos;
  for (const ValueId id : ids) {
    const Value& value = graph.values[id];
    infos.push_back({value.name, value.type, value.shape});
  }
  return infos;
}

std::string EscapeNonUtf8(const std::filesystem::path& name) {
  const std::string text = name.string();
  return utf8_range::IsStructurallyValid(text) ? text : absl::CHexEscape(text);
}

absl::StatusOr<std::shared_ptr<const Model>> CompileFloatModel(
    const Source& source, const ModelOptions& options) {
  KILN_ASSIGN_OR_RETURN(const std::string bytes,
                        About(source.metadata.provenance().source_name(),
                              Compile(source.model.graph, source.metadata, {},
                                      {.precision = Precision::kFloat})));
  return Model::FromBytes(bytes, options);
}

absl::StatusOr<Source> ImportSource(const ModelRequest& request) {
  Source source;
  KILN_ASSIGN_OR_RETURN(source.model,
                        ImportModel(request.path, request.import));
  const Graph& graph = source.model.graph;
  KILN_ASSIGN_OR_RETURN(
      const auto stored,
      About(request.path.string(), FromProperties(source.model.properties)));
  KILN_ASSIGN_OR_RETURN(
      source.metadata,
      About(request.path.string(),
            ResolveContract(
                request.contract,
                {.inputs = DescribeTensors(graph, graph.inputs),
                 .outputs = DescribeTensors(graph, graph.outputs),
                 .properties = stored ? Properties() : source.model.properties,
                 .gives_probabilities = GivesProbabilities(graph),
                 .stored = stored.value_or(format::Metadata())})));
  source.metadata.set_name(EscapeNonUtf8(request.path.stem()));
  format::Provenance& provenance = *source.metadata.mutable_provenance();
  provenance.set_source_name(EscapeNonUtf8(request.path.filename()));
  provenance.set_source_sha256(source.model.sha256);
  provenance.set_kiln_version(kVersion);
  for (const std::string& node : request.import.output_nodes)
    provenance.add_output_nodes(EscapeNonUtf8(node));
  return source;
}

absl::StatusOr<std::shared_ptr<const Model>> LoadCompiledModel(
    const ModelRequest& request, const std::string& isa) {
  ModelOptions options = {.isa = isa, .name = request.name};
  if (!request.toolchain.empty())
    options.subgraph_factory = npu::CreateSimulatorFactory(request.toolchain);
  return Model::Load(request.path, options);
}

absl::StatusOr<std::shared_ptr<const Model>> OpenModel(
    const ModelRequest& request, const ModelOptions& options) {
  if (IsSourceName(request.path)) {
    KILN_ASSIGN_OR_RETURN(const Source source, ImportSource(request));
    return CompileFloatModel(source, options);
  }
  KILN_ASSIGN_OR_RETURN(auto model, LoadCompiledModel(request, options.isa));
  KILN_RETURN_IF_ERROR(
      About(request.path.string(), CheckAgrees(request, *model)));
  return model;
}

absl::StatusOr<SourceModel> ImportAsFor(const ModelRequest& source,
                                        const Model& compiled) {
  const auto& cut = compiled.metadata().provenance().output_nodes();
  ImportOptions import = {.output_nodes = {cut.begin(), cut.end()},
                          .weights = source.import.weights};
  for (const TensorInfo& input : compiled.inputs())
    import.input_shapes.push_back(input.shape);
  return ImportModel(source.path, import);
}

absl::StatusOr<std::shared_ptr<const Model>> OpenReference(
    const ModelRequest& source, const Model& compiled) {
  if (Ending(source.path) == ".kiln") {
    return LoadCompiledModel(
        {.path = source.path, .toolchain = source.toolchain});
  }
  Source reference = {.metadata = compiled.metadata()};
  KILN_ASSIGN_OR_RETURN(reference.model, ImportAsFor(source, compiled));
  reference.metadata.set_name(EscapeNonUtf8(source.path.stem()));
  // What a camera's frames lose is part of what the compiled model loses.
  if (reference.metadata.has_preprocess())
    reference.metadata.mutable_preprocess()->clear_camera();
  reference.metadata.clear_provenance();
  reference.metadata.mutable_provenance()->set_source_name(
      EscapeNonUtf8(source.path.filename()));
  return CompileFloatModel(reference);
}

}  // namespace kiln
