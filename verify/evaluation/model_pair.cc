#include "verify/evaluation/model_pair.h"

#include <algorithm>
#include <utility>

#include "base/folder.h"
#include "base/status.h"
#include "compiler/passes/passes.h"
#include "npu/inline_subgraphs.h"
#include "npu/lower.h"

namespace kiln {
namespace {

// A source file, with the contract that it and the flags give. If the flags are
// not a whole contract, they are applied to the other file's later.
struct ImportedFile {
  bool HasContract() const { return source.metadata.has_preprocess(); }

  Source source;
  absl::Status contract_status;
};

absl::StatusOr<ImportedFile> ImportFile(ModelRequest request) {
  absl::StatusOr<Source> source = ImportSource(request);
  const absl::Status status = source.status();
  if (!source.ok() && request.contract != ContractRequest()) {
    request.contract = {};
    source = ImportSource(request);
    if (source.ok()) source->metadata.clear_preprocess();
  }
  KILN_RETURN_IF_ERROR(source.status());
  return ImportedFile{*std::move(source), status};
}

// If `file` has no contract, gives it `flags` applied to `other`.
absl::Status InheritContract(const format::Metadata& other,
                             const ContractRequest& flags, ImportedFile& file) {
  if (file.HasContract()) return absl::OkStatus();
  if (!other.has_preprocess()) {
    KILN_RETURN_IF_ERROR(file.contract_status);
    return RequirePreprocess(file.source.metadata);
  }
  const Graph& graph = file.source.model.graph;
  ModelFacts facts = {
      .inputs = DescribeTensors(graph, graph.inputs),
      .outputs = DescribeTensors(graph, graph.outputs),
      .gives_probabilities = !other.decoder().classifier().logits(),
      .stored = other};
  facts.stored.mutable_preprocess()->clear_camera();
  format::Metadata& own = file.source.metadata;
  KILN_ASSIGN_OR_RETURN(
      format::Metadata resolved,
      About(own.provenance().source_name(), ResolveContract(flags, facts)));
  resolved.set_name(own.name());
  *resolved.mutable_provenance() = own.provenance();
  own = std::move(resolved);
  return absl::OkStatus();
}

void CopyImportOptions(const Model& compiled, ImportOptions& import) {
  const auto& cut = compiled.metadata().provenance().output_nodes();
  import.output_nodes = {cut.begin(), cut.end()};
  import.input_shapes.clear();
  for (const TensorInfo& input : compiled.inputs())
    import.input_shapes.push_back(input.shape);
}

// `kiln export` names each of a fused layer's nodes LAYER/OP.
bool IsExportOf(const Graph& model, const Graph& source) {
  const auto conv = std::ranges::find_if(
      source.nodes, [](const Node& node) { return node.op.has_conv(); });
  return conv != source.nodes.end() &&
         std::ranges::contains(model.nodes, conv->name + "/Conv", &Node::name);
}

bool HasOneVectorOutput(const Graph& graph) {
  if (graph.outputs.size() != 1) return false;
  const Value& output = graph.values[graph.outputs[0]];
  return output.type == DType::kFloat32 &&
         std::ranges::count_if(output.shape,
                               [](int64_t size) { return size > 1; }) == 1;
}

// For a source that states no preprocessing, --preset is the best evidence of
// what --color, --mean and --std should be. It loses ties.
void AddPresetChoice(ModelRequest request, Reference& reference) {
  ContractRequest& flags = request.contract;
  if (flags.preset.empty() ||
      (flags.color.empty() && flags.mean.empty() && flags.std.empty()))
    return;
  flags.color.clear();
  flags.mean.clear();
  flags.std.clear();
  CopyImportOptions(*reference.nominal.model, request.import);
  // An error means that the preset does not fit the model without those flags.
  const absl::StatusOr<Source> imported = ImportSource(request);
  if (!imported.ok()) return;
  format::Preprocess choice = imported->metadata.preprocess();
  choice.clear_camera();
  if (!std::ranges::contains(reference.preprocess_choices,
                             choice.SerializeAsString(),
                             &format::Preprocess::SerializeAsString))
    reference.preprocess_choices.push_back(std::move(choice));
}

// Compiles `source` with the model's decoder, as the reference of `pair`.
absl::StatusOr<ModelPair> AddReference(ModelPair pair, Source source,
                                       const ModelRequest& request,
                                       const std::string& isa) {
  format::Metadata& metadata = source.metadata;
  metadata.mutable_preprocess()->clear_camera();
  std::vector<std::string> source_class_names(metadata.class_names().begin(),
                                              metadata.class_names().end());
  const Graph& graph = source.model.graph;
  // A vector with no decoder is judged as an embedding.
  const auto require_contract =
      HasOneVectorOutput(graph) ? RequirePreprocess : RequireDecoder;
  if (pair.model != nullptr) {
    const format::Metadata& deployed = pair.model->metadata();
    KILN_RETURN_IF_ERROR(require_contract(deployed));
    *metadata.mutable_decoder() = deployed.decoder();
    if (!deployed.has_decoder()) metadata.clear_decoder();
    *metadata.mutable_class_names() = deployed.class_names();
  }
  KILN_RETURN_IF_ERROR(require_contract(metadata));
  KILN_ASSIGN_OR_RETURN(const auto float_model,
                        CompileFloatModel(source, {isa}));
  // Without flags, what the source states is already in `metadata`.
  std::optional<format::Preprocess> source_preprocess;
  if (request.contract != ContractRequest()) {
    source_preprocess = ReadSourcePreprocess(request, *float_model);
  }
  pair.reference =
      CreateReference(float_model, source_preprocess, pair.model.get());
  if (!source_preprocess) AddPresetChoice(request, pair.reference);
  pair.reference.source_class_names =
      request.contract.names.empty()
          ? std::move(source_class_names)
          : ReadSourceClassNames(request, *float_model);
  pair.source_graph = std::move(source.model.graph);
  if (pair.model != nullptr && HasDelegate(pair.model->graph())) {
    KILN_ASSIGN_OR_RETURN(pair.model_graph,
                          npu::InlineSubgraphs(pair.model->graph()));
    KILN_ASSIGN_OR_RETURN(pair.source_graph,
                          Optimize(std::move(pair.source_graph)));
    npu::SplitFusedNodes(pair.source_graph);
  } else if (pair.fused) {
    pair.source_graph = float_model->graph();
  }
  return pair;
}

absl::StatusOr<ModelPair> OpenOnnxPair(ModelRequest model_request,
                                       ModelRequest source_request,
                                       const std::string& isa) {
  model_request.import.weights.clear();
  KILN_ASSIGN_OR_RETURN(ImportedFile model, ImportFile(model_request));
  Graph& graph = model.source.model.graph;
  source_request.import.input_shapes = {graph.values[graph.inputs[0]].shape};
  KILN_ASSIGN_OR_RETURN(ImportedFile source, ImportFile(source_request));
  ModelPair pair;
  const ContractRequest& flags = model_request.contract;
  KILN_RETURN_IF_ERROR(InheritContract(model.source.metadata, flags, source));
  KILN_RETURN_IF_ERROR(InheritContract(source.source.metadata, flags, model));
  KILN_ASSIGN_OR_RETURN(pair.model, CompileFloatModel(model.source, {isa}));
  pair.fused = IsExportOf(graph, source.source.model.graph);
  if (pair.fused) {
    graph = pair.model->graph();
    for (Node& node : graph.nodes)
      node.name = node.name.substr(0, node.name.rfind('/'));
  }
  pair.model_graph = std::move(graph);
  return AddReference(std::move(pair), std::move(source.source), source_request,
                      isa);
}

}  // namespace

absl::StatusOr<ModelPair> OpenModelPair(
    const ModelRequest& model, const std::filesystem::path& source_path,
    const std::string& isa) {
  ModelRequest source_request = model;
  source_request.path = source_path;
  if (IsFolder(model.path)) {
    KILN_ASSIGN_OR_RETURN(Source source, ImportSource(source_request));
    KILN_RETURN_IF_ERROR(RequirePreprocess(source.metadata));
    return AddReference({}, std::move(source), source_request, isa);
  }
  if (IsSourceName(model.path)) return OpenOnnxPair(model, source_request, isa);
  KILN_ASSIGN_OR_RETURN(auto compiled, LoadCompiledModel(model, isa));
  return PairWithSource(std::move(compiled), model.path.string(),
                        source_request, isa);
}

absl::StatusOr<ModelPair> PairWithSource(std::shared_ptr<const Model> model,
                                         const std::string& model_name,
                                         ModelRequest source,
                                         const std::string& isa) {
  const format::Metadata& stored = model->metadata();
  KILN_RETURN_IF_ERROR(RequirePreprocess(stored));
  CopyImportOptions(*model, source.import);
  KILN_ASSIGN_OR_RETURN(ImportedFile imported, ImportFile(source));
  const format::Provenance& provenance = stored.provenance();
  const auto precision = provenance.options().find("precision");
  ModelPair pair = {.model = model,
                    .model_graph = model->graph(),
                    .fused = precision != provenance.options().end() &&
                             precision->second != "as trained",
                    .other_source = provenance.source_sha256() !=
                                    imported.source.model.sha256};
  const ContractRequest& flags = source.contract;
  KILN_RETURN_IF_ERROR(InheritContract(stored, flags, imported));
  const format::Metadata& requested = imported.source.metadata;
  KILN_REQUIRE(!requested.preprocess().has_camera() ||
                   (stored.preprocess().has_camera() &&
                    requested.preprocess().camera().SerializeAsString() ==
                        stored.preprocess().camera().SerializeAsString()),
               model_name,
               ": was not compiled for that --camera; compile it again");
  KILN_REQUIRE((!flags.iou && flags.decoder.empty()) ||
                   requested.decoder().SerializeAsString() ==
                       stored.decoder().SerializeAsString(),
               model_name,
               ": holds another decoder than the flags give; drop them");
  return AddReference(std::move(pair), std::move(imported.source), source, isa);
}

std::optional<format::Preprocess> ReadSourcePreprocess(ModelRequest source,
                                                       const Model& compiled) {
  CopyImportOptions(compiled, source.import);
  const ContractRequest flags = std::exchange(source.contract, {});
  source.contract.decoder = flags.decoder;
  source.contract.names = flags.names;
  // The caller has imported the file, so an error here means that its metadata
  // is no usable contract without the flags.
  const absl::StatusOr<Source> imported = ImportSource(source);
  if (!imported.ok() || !imported->metadata.has_preprocess())
    return std::nullopt;
  return imported->metadata.preprocess();
}

std::vector<std::string> ReadSourceClassNames(ModelRequest source,
                                              const Model& compiled) {
  CopyImportOptions(compiled, source.import);
  source.contract.names.clear();
  // As above, an error means that the file's own names are not usable.
  const absl::StatusOr<Source> imported = ImportSource(source);
  if (!imported.ok()) return {};
  const auto& names = imported->metadata.class_names();
  return {names.begin(), names.end()};
}

}  // namespace kiln
