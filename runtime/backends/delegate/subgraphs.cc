#include "runtime/backends/delegate/subgraphs.h"

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "runtime/arithmetic/float_mode.h"
#include "runtime/backends/delegate/delegate_backend.h"
#include "runtime/format/digest.h"

namespace kiln {
namespace {

// Holds a runner to its node's declaration, and names the node in errors. Each
// call restores the floating-point mode, which a vendor's library may change.
class CheckedSubgraph final : public Backend {
 public:
  CheckedSubgraph(const Node& node, std::unique_ptr<Backend> runner)
      : op_(node.op.delegate()),
        subject_(absl::StrCat("node '", node.name, "'")),
        runner_(std::move(runner)) {}

  std::string GetDescription() const override {
    return runner_->GetDescription();
  }

  absl::Status Run(std::span<const TensorView> inputs) override {
    const DefaultFloatMode mode;
    KILN_RETURN_IF_ERROR(About(subject_, runner_->Run(inputs)));
    return About(subject_, CheckOutputs());
  }

  std::span<const TensorView> outputs() const override {
    return runner_->outputs();
  }

  absl::Status SelfTest() override {
    const DefaultFloatMode mode;
    return About(subject_, runner_->SelfTest());
  }

 private:
  absl::Status CheckOutputs() const {
    KILN_REQUIRE(outputs().size() == op_.outputs_size(), "runner '",
                 op_.runner(), "' returned ", outputs().size(),
                 " outputs, not ", op_.outputs_size());
    for (int i = 0; i < op_.outputs_size(); ++i) {
      const TensorView& actual = outputs()[i];
      const std::span<const int64_t> expected(op_.outputs(i).shape());
      KILN_REQUIRE(actual.type == DType::kFloat32 &&
                       std::ranges::equal(actual.shape, expected),
                   "runner '", op_.runner(), "' returned ",
                   TypeName(actual.type), " ", ShapeText(actual.shape),
                   " for output ", i, ", not float32 ", ShapeText(expected));
    }
    return absl::OkStatus();
  }

  const format::Delegate& op_;
  std::string subject_;
  std::unique_ptr<Backend> runner_;
};

// Files record digests that depend on its numbers, so they must never change.
class SubgraphStub final : public Backend {
 public:
  SubgraphStub(const Graph& graph, const Node& node) {
    for (const ValueId id : GetOutputs(node))
      tensors_.emplace_back(DType::kFloat32, graph.values[id].shape);
    outputs_ = Views(tensors_);
  }

  std::string GetDescription() const override { return "stub"; }

  absl::Status Run(std::span<const TensorView> inputs) override {
    std::minstd_rand random(Digest(inputs));
    for (Tensor& tensor : tensors_) {
      for (float& x : tensor.values<float>())
        x = static_cast<float>(random() >> 23) / 128 - 1;
    }
    return absl::OkStatus();
  }

  std::span<const TensorView> outputs() const override { return outputs_; }

 private:
  std::vector<Tensor> tensors_;
  std::vector<TensorView> outputs_;
};

RunnerSignature MakeNodeSignature(const Graph& graph, const Node& node) {
  const format::Delegate& op = node.op.delegate();
  RunnerSignature signature = {.toolchain = op.toolchain()};
  for (int i = 0; i < node.inputs.size(); ++i) {
    TensorSpec& input =
        signature.inputs.emplace_back("", graph.input(node, i).shape);
    if (op.inputs().empty()) continue;
    input.name = op.inputs(i).name();
    if (op.inputs(i).has_image()) input.image = op.inputs(i).image();
  }
  for (const format::Delegate::Output& output : op.outputs()) {
    signature.outputs.push_back(
        {output.name(), {output.shape().begin(), output.shape().end()}});
  }
  return signature;
}

absl::StatusOr<std::unique_ptr<Backend>> OpenRunner(
    const Graph& graph, const Node& node,
    std::span<const std::filesystem::path> directories, int thread_count) {
  const format::Delegate& op = node.op.delegate();
  std::map<std::string, std::filesystem::path> libraries;
  for (const std::filesystem::path& directory : directories)
    libraries.merge(FindPlugins(directory));
  const auto library = libraries.find(op.runner());
  KILN_REQUIRE(
      library != libraries.end(), "it needs the runner ", op.runner(),
      ".so, which is not in ",
      absl::StrJoin(directories, " or ",
                    [](std::string* text, const std::filesystem::path& path) {
                      *text += path.string();
                    }),
      op.has_toolchain()
          ? "; on a board, npu/plugins/build.sh builds it, and on a host, "
            "--toolchain PREFIX runs the vendor's simulator"
          : "");
  const DefaultFloatMode mode;
  KILN_ASSIGN_OR_RETURN(const Plugin plugin, LoadPlugin(library->second));
  return CreateDelegateBackend(plugin, op.model(), thread_count,
                               MakeNodeSignature(graph, node));
}

template <typename OpenFunction>
absl::StatusOr<SubgraphBackends> OpenEachSubgraph(const Graph& graph,
                                                  const OpenFunction& open) {
  SubgraphBackends subgraphs;
  for (int n = 0; n < graph.nodes.size(); ++n) {
    const Node& node = graph.nodes[n];
    if (!node.op.has_delegate()) continue;
    KILN_ASSIGN_OR_RETURN(
        std::unique_ptr<Backend> runner,
        About(absl::StrCat("node '", node.name, "'"), open(node)));
    subgraphs[n] = std::make_unique<CheckedSubgraph>(node, std::move(runner));
  }
  return subgraphs;
}

}  // namespace

absl::StatusOr<SubgraphBackends> OpenSubgraphs(
    const Graph& graph,
    std::span<const std::filesystem::path> runner_directories,
    int thread_count) {
  const std::filesystem::path defaults[] = {kDefaultRunnerDirectory};
  if (runner_directories.empty()) runner_directories = defaults;
  return OpenEachSubgraph(graph, [&](const Node& node) {
    return OpenRunner(graph, node, runner_directories, thread_count);
  });
}

absl::StatusOr<SubgraphBackends> CreateSubgraphs(
    const Graph& graph,
    const std::function<absl::StatusOr<std::unique_ptr<Backend>>(
        const Graph&, const Node&)>& factory) {
  return OpenEachSubgraph(
      graph, [&](const Node& node) -> absl::StatusOr<std::unique_ptr<Backend>> {
        KILN_ASSIGN_OR_RETURN(auto backend, factory(graph, node));
        return AddImageEncoding(std::move(backend),
                                MakeNodeSignature(graph, node).inputs);
      });
}

SubgraphBackends CreateSubgraphStubs(const Graph& graph) {
  SubgraphBackends subgraphs;
  for (int n = 0; n < graph.nodes.size(); ++n) {
    if (graph.nodes[n].op.has_delegate())
      subgraphs[n] = std::make_unique<SubgraphStub>(graph, graph.nodes[n]);
  }
  return subgraphs;
}

}  // namespace kiln
