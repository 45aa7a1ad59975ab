#include "npu/compile.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/edit.h"
#include "compiler/onnx/export.h"
#include "compiler/passes/passes.h"
#include "npu/inline_subgraphs.h"
#include "npu/operators.h"
#include "npu/partition.h"
#include "npu/quantize.h"
#include "npu/target.h"
#include "npu/toolchain/toolchain.h"
#include "runtime/format/image_input.h"
#include "runtime/format/npy.h"
#include "runtime/session.h"

namespace kiln::npu {
namespace {

// What the graph's first input is, if the vendor's model can take its pixels.
std::optional<format::ImageInput> DescribeImage(
    const Graph& graph, const format::Preprocess& preprocess,
    const PixelGrid& pixels, const Target& target) {
  format::ImageInput image;
  image.mutable_mean()->Assign(pixels.mean.begin(), pixels.mean.end());
  image.mutable_std()->Assign(pixels.std.begin(), pixels.std.end());
  image.set_bgr(preprocess.color() == format::Preprocess::BGR);
  image.set_channels_last(preprocess.layout() == format::Preprocess::NHWC);
  const Shape& shape = graph.values[graph.inputs[0]].shape;
  if (!CheckImageInput(image, shape).ok()) return std::nullopt;
  using Camera = format::Preprocess::Camera;
  const Camera& camera = preprocess.camera();
  if (target.toolchain().takes_nv12() && preprocess.has_camera() &&
      camera.format() == Camera::NV12 && camera.matrix() == Camera::BT601) {
    format::ImageInput nv12 = image;
    nv12.set_encoding(camera.full_range()
                          ? format::ImageInput::NV12_FULL_RANGE
                          : format::ImageInput::NV12_LIMITED_RANGE);
    if (CheckImageInput(nv12, shape).ok()) return nv12;
  }
  return image;
}

// Whether `id` is the graph's first input with its channels on axis 1.
bool IsImageTensor(const Graph& graph, ValueId id,
                   const format::ImageInput& image) {
  if (!image.channels_last()) return id == graph.inputs[0];
  const Node* producer = OperatorIndex(graph).FindProducer(id);
  return producer != nullptr && producer->inputs[0] == graph.inputs[0] &&
         std::ranges::equal(producer->op.transpose().perm(),
                            std::array{0, 3, 1, 2});
}

// The subgraph's Delegate node, without what the vendor's compiler produces.
Node DeclareDelegate(const Graph& graph, const Subgraph& subgraph, int index,
                     const std::optional<format::ImageInput>& image) {
  Node node = {
      .name = absl::StrCat("npu", index),
      .inputs = subgraph.inputs,
      .output = subgraph.outputs[0],
      .extra_outputs = {subgraph.outputs.begin() + 1, subgraph.outputs.end()}};
  format::Delegate& delegate = *node.op.mutable_delegate();
  delegate.set_mac_count(subgraph.mac_count);
  for (ValueId& id : node.inputs) {
    format::Delegate::Input& input = *delegate.add_inputs();
    input.set_name(absl::StrCat("input", delegate.inputs_size() - 1));
    if (!image || !IsImageTensor(graph, id, *image)) continue;
    *input.mutable_image() = *image;
    id = graph.inputs[0];
  }
  for (const ValueId id : subgraph.outputs) {
    format::Delegate::Output& output = *delegate.add_outputs();
    output.set_name(absl::StrCat("output", delegate.outputs_size() - 1));
    const Shape& shape = graph.values[id].shape;
    output.mutable_shape()->Assign(shape.begin(), shape.end());
  }
  for (int n = subgraph.begin; n < subgraph.end; ++n) {
    const Node& member = graph.nodes[n];
    if (!IsConversion(member) &&
        !std::ranges::contains(delegate.source_nodes(), member.name))
      delegate.add_source_nodes(member.name);
  }
  return node;
}

// Writes the subgraph's float inputs for each sample, as SAMPLE/INPUT.npy.
absl::Status WriteCalibrationInputs(Graph graph, const Subgraph& subgraph,
                                    const Calibration& calibration,
                                    const CompileOptions& options,
                                    const std::filesystem::path& directory) {
  graph.outputs.clear();
  graph.counts.clear();
  for (const ValueId id : subgraph.inputs)
    graph.outputs.push_back(InsertConversion(graph, id));
  RemoveUnused(graph);
  KILN_ASSIGN_OR_RETURN(const std::string bytes, Emit(std::move(graph)));
  KILN_ASSIGN_OR_RETURN(const auto model, Model::FromBytes(bytes));
  KILN_ASSIGN_OR_RETURN(const auto session,
                        Session::Create(model, {.threads = options.threads}));
  for (int64_t sample = 0; sample < calibration.count; ++sample) {
    KILN_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs,
                          calibration.load(sample));
    KILN_RETURN_IF_ERROR(session->Run(Views(inputs)));
    for (size_t i = 0; i < subgraph.inputs.size(); ++i) {
      KILN_RETURN_IF_ERROR(
          WriteFile(directory / absl::StrCat(sample, "/input", i, ".npy"),
                    NpyBytes(session->outputs()[i])));
    }
    KILN_RETURN_IF_ERROR(ReportProgress(options.progress,
                                        "Writing calibration tensors",
                                        sample + 1, calibration.count));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckCompilable(const Graph& source,
                             const CompileOptions& options) {
  KILN_REQUIRE(
      options.precision == Precision::kInt8 && options.overrides.empty(),
      "--toolchain compiles only int8; drop --precision and --node-precision");
  KILN_REQUIRE(std::ranges::none_of(source.values, &Value::quantized),
               "it is already quantized, but --toolchain needs a float model");
  return FindNpuTarget(options.target).status();
}

absl::StatusOr<std::string> CompileForNpu(const Graph& source,
                                          format::Metadata metadata,
                                          const Calibration& calibration,
                                          const CompileOptions& options,
                                          const std::filesystem::path& prefix,
                                          const Options& npu_options) {
  KILN_RETURN_IF_ERROR(CheckCompilable(source, options));
  KILN_ASSIGN_OR_RETURN(const Target target, FindNpuTarget(options.target));
  KILN_ASSIGN_OR_RETURN(Graph optimized, Optimize(source));
  const Partition partition = PartitionGraph(std::move(optimized), target);
  KILN_REQUIRE(!partition.subgraphs.empty(), "no part of it runs on ",
               target.name(), "; `kiln check` with the same --target and ",
               "--toolchain gives each node's reason");
  KILN_ASSIGN_OR_RETURN(
      const auto toolchain,
      Toolchain::Start(prefix, DescribeToolchain(target), options.progress));
  const bool vendor_quantizes = npu_options.quantizer == Quantizer::kVendor;
  Graph graph = partition.graph;
  if (!vendor_quantizes) {
    KILN_ASSIGN_OR_RETURN(
        graph, QuantizeSubgraphs(partition, target, calibration, options));
  }
  const std::optional<format::ImageInput> image =
      DescribeImage(graph, metadata.preprocess(), options.pixels, target);

  Graph result = partition.graph;
  result.nodes.clear();
  auto next_node = graph.nodes.begin();
  for (int i = 0; i < partition.subgraphs.size(); ++i) {
    const Subgraph& subgraph = partition.subgraphs[i];
    result.nodes.insert(result.nodes.end(), next_node,
                        graph.nodes.begin() + subgraph.begin);
    next_node = graph.nodes.begin() + subgraph.end;
    Node& node =
        result.nodes.emplace_back(DeclareDelegate(graph, subgraph, i, image));
    const Graph program = ExtractSubgraph(graph, subgraph);
    KILN_ASSIGN_OR_RETURN(const OnnxFile onnx, ExportOnnx(program, {}));
    if (vendor_quantizes) {
      KILN_RETURN_IF_ERROR(
          WriteCalibrationInputs(graph, subgraph, calibration, options,
                                 toolchain->GetCalibrationDirectory(i)));
    } else {
      format::Delegate::File& file = *node.op.mutable_delegate()->add_files();
      file.set_name(absl::StrCat(node.name, kProgramSuffix));
      KILN_ASSIGN_OR_RETURN(*file.mutable_data(), Emit(program));
    }
    KILN_RETURN_IF_ERROR(toolchain->CompileSubgraph(
        {.index = i,
         .count = std::ssize(partition.subgraphs),
         .onnx = onnx.bytes,
         .vendor_quantizes = vendor_quantizes,
         .optimization_level = npu_options.optimization_level,
         .timeout = absl::Seconds(npu_options.timeout_seconds)},
        *node.op.mutable_delegate()));
  }
  result.nodes.insert(result.nodes.end(), next_node, graph.nodes.end());
  metadata.mutable_cpu_nodes()->Assign(partition.cpu_nodes.begin(),
                                       partition.cpu_nodes.end());
  KILN_ASSIGN_OR_RETURN(result, Optimize(std::move(result)));
  return Emit(std::move(result), metadata);
}

}  // namespace kiln::npu
