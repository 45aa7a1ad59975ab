#include "compiler/caffe/import.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/file.h"
#include "base/sha256.h"
#include "base/status.h"
#include "base/text_proto.h"
#include "compiler/caffe/layers.h"

namespace kiln {
namespace {

// Every operator has its present meaning.
constexpr int kOpset = 21;
constexpr int64_t kMaxTextBytes = 64 << 20;

bool IsDeployed(const caffe::Layer& layer) {
  const auto applies = [](const caffe::Rule& rule) {
    return !rule.has_phase() || rule.phase() == caffe::TEST;
  };
  return layer.include().empty()
             ? std::ranges::none_of(layer.exclude(), applies)
             : std::ranges::any_of(layer.include(), applies);
}

absl::Status AddInputs(
    const google::protobuf::RepeatedPtrField<std::string>& names,
    const google::protobuf::RepeatedPtrField<caffe::Dims>& shapes,
    Assembler& assembler) {
  for (int i = 0; i < names.size(); ++i) {
    std::optional<Shape> shape;
    if (!shapes.empty()) {
      const auto& dims = shapes[std::min(i, shapes.size() - 1)].dim();
      shape.emplace(dims.begin(), dims.end());
      // Caffe sizes its batch again for each use.
      if (shape->size() > 1) shape->front() = 1;
    }
    KILN_RETURN_IF_ERROR(assembler.AddInput(names[i], shape).status());
  }
  return absl::OkStatus();
}

// The tops that no later layer reads, in order.
std::vector<SourceOutput> LooseTops(const std::vector<SourceOp>& ops) {
  std::set<std::string> seen;
  std::vector<SourceOutput> outputs;
  for (const SourceOp& op : ops | std::views::reverse) {
    for (const std::string& top : op.outputs | std::views::reverse) {
      if (seen.insert(top).second) outputs.push_back({top});
    }
    seen.insert(op.inputs.begin(), op.inputs.end());
  }
  std::ranges::reverse(outputs);
  return outputs;
}

}  // namespace

absl::StatusOr<SourceModel> ParseCaffe(std::string_view text,
                                       std::string_view weights,
                                       const ImportOptions& options) {
  // Unknown keys wait, so that unknown layers are all listed first.
  caffe::Net net;
  KILN_RETURN_IF_ERROR(ParseTextProto(text, net, /*skip_unknown=*/true));
  KILN_REQUIRE(!net.layer().empty(),
               "it has no layer { } blocks; if it says layers { }, convert it "
               "with Caffe's upgrade_net_proto_text");
  caffe::Weights stored;
  KILN_REQUIRE(
      stored.ParseFromString(weights),
      "its weights are not a caffemodel, or a truncated one; check --weights");
  std::map<std::string, Blobs> blobs;
  for (auto& layer : *stored.mutable_layers())
    blobs[layer.name()].Swap(layer.mutable_blobs());
  for (auto& layer : *stored.mutable_layer())
    blobs[layer.name()].Swap(layer.mutable_blobs());

  Assembler assembler(options, kOpset);
  for (int i = 0; i < net.input_dim_size(); ++i) {
    (i % 4 == 0 ? *net.add_input_shape() : *net.mutable_input_shape()->rbegin())
        .add_dim(net.input_dim(i));
  }
  KILN_RETURN_IF_ERROR(AddInputs(net.input(), net.input_shape(), assembler));
  std::vector<SourceOp> ops;
  for (const caffe::Layer& layer : net.layer()) {
    if (!IsDeployed(layer)) continue;
    KILN_REQUIRE(!layer.type().ends_with("Data"), "layer '",
                 Printable(layer.name()),
                 "' reads training data; give the deploy prototxt");
    if (layer.type() == "Input") {
      KILN_RETURN_IF_ERROR(
          AddInputs(layer.top(), layer.input_param().shape(), assembler));
    } else {
      ops.push_back(DescribeLayer(layer, blobs[layer.name()]));
    }
  }
  KILN_ASSIGN_OR_RETURN(SourceModel model,
                        assembler.Finish(ops, LooseTops(ops)));
  // A key of some other fork may change what a known layer means.
  if (std::ranges::all_of(
          ops, [](const SourceOp& op) { return op.lower != nullptr; }))
    KILN_RETURN_IF_ERROR(ParseTextProto(text, net));
  model.sha256 = Sha256(Sha256(text) + Sha256(weights));
  return model;
}

absl::StatusOr<SourceModel> ImportCaffe(const std::filesystem::path& path,
                                        const ImportOptions& options) {
  KILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxTextBytes));
  const auto weights = ReadFile(
      options.weights.empty()
          ? std::filesystem::path(path).replace_extension(".caffemodel")
          : options.weights);
  KILN_REQUIRE(weights.ok(), weights.status().message(),
               "; give the caffemodel with --weights");
  return About(path.string(), ParseCaffe(text, *weights, options));
}

}  // namespace kiln
