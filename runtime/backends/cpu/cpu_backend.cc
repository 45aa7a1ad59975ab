#include "runtime/backends/cpu/cpu_backend.h"

#include <chrono>
#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/backends/cpu/box_masks.h"
#include "runtime/executor/strided_copy.h"

namespace kiln {
namespace {

// Runs a Delegate node. The arena's tensors may have any strides, and a
// subgraph's are row-major.
class SubgraphCall {
 public:
  SubgraphCall(const Graph& graph, const Node& node, Backend& backend)
      : backend_(backend),
        input_ids_(node.inputs),
        output_ids_(GetOutputs(node)) {
    for (const ValueId id : input_ids_) {
      const Value& value = graph.values[id];
      staging_.emplace_back(value.type, value.shape);
      dense_strides_.push_back(DenseStrides(value.shape));
    }
    inputs_ = Views(staging_);
  }

  // `raw_image`, if not null, replaces the graph's one input.
  absl::Status Run(Executor& executor, const TensorView* raw_image) {
    const std::span<std::byte* const> addresses = executor.arena().addresses();
    const std::vector<Layout>& layouts = executor.program().layouts;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const ValueId id = input_ids_[i];
      if (raw_image != nullptr && id == executor.program().graph->inputs[0]) {
        inputs_[i] = *raw_image;
        continue;
      }
      inputs_[i] = {staging_[i].type(), staging_[i].shape(), addresses[id]};
      if (layouts[id].strides == dense_strides_[i]) continue;
      CopyStrided(inputs_[i], addresses[id], layouts[id].strides,
                  staging_[i].data(), {});
      inputs_[i].data = staging_[i].data();
    }
    KILN_RETURN_IF_ERROR(backend_.Run(inputs_));
    for (size_t i = 0; i < output_ids_.size(); ++i) {
      const TensorView& output = backend_.outputs()[i];
      const ValueId id = output_ids_[i];
      CopyStrided(output, output.data, {}, addresses[id], layouts[id].strides);
    }
    return absl::OkStatus();
  }

 private:
  Backend& backend_;
  std::vector<ValueId> input_ids_;
  std::vector<ValueId> output_ids_;
  // For each input.
  std::vector<Tensor> staging_;
  std::vector<Shape> dense_strides_;
  std::vector<TensorView> inputs_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Program& program, const SparseSchedule& schedule,
             const SubgraphBackends& subgraphs,
             std::unique_ptr<Executor> executor)
      : program_(program),
        graph_(*program.graph),
        schedule_(schedule),
        executor_(std::move(executor)),
        box_masks_(graph_, schedule),
        subgraph_calls_(graph_.nodes.size()) {
    for (const auto& [n, backend] : subgraphs) {
      subgraph_calls_[n] =
          std::make_unique<SubgraphCall>(graph_, graph_.nodes[n], *backend);
    }
    for (const ValueId id : graph_.outputs) {
      const Value& value = graph_.values[id];
      outputs_.push_back(
          {value.type, value.shape, executor_->arena().addresses()[id]});
    }
  }

  std::string GetDescription() const override {
    return std::string(program_.kernels->name);
  }

  absl::Status Run(std::span<const TensorView> inputs) override {
    BindInputs(inputs);
    return RunNodesBefore(graph_.nodes.size());
  }

  std::span<const TensorView> outputs() const override { return outputs_; }

  absl::Status RunForScoresAbove(std::span<const TensorView> inputs,
                                 float threshold) override {
    if (!has_sparse_boxes()) return Run(inputs);
    BindInputs(inputs);
    KILN_RETURN_IF_ERROR(RunNodesBefore(schedule_.first_box_node));
    box_masks_.Update(outputs_[0].values<float>().data(), threshold);
    for (int n = schedule_.first_box_node; n < graph_.nodes.size(); ++n)
      KILN_RETURN_IF_ERROR(RunNode(n, box_masks_.GetMask(n)));
    return absl::OkStatus();
  }

  bool has_sparse_boxes() const override { return !schedule_.convs.empty(); }

  InPlaceRun PrepareInPlaceRun(std::span<const Shape> input_strides,
                               std::span<const Shape> output_strides) override {
    GivenStrides strides;
    for (size_t i = 0; i < input_strides.size(); ++i)
      strides[graph_.inputs[i]] = input_strides[i];
    for (size_t i = 0; i < output_strides.size(); ++i)
      strides[graph_.outputs[i]] = output_strides[i];
    absl::StatusOr<Program> program = program_.WithStrides(strides);
    if (!program.ok()) return nullptr;
    return [this, program = *std::move(program)](
               std::span<const InputBuffer> inputs,
               std::span<const OutputBuffer> outputs) {
      return RunInPlace(program, inputs, outputs);
    };
  }

  absl::Status Profile(std::span<const TensorView> inputs,
                       std::span<double> seconds) override {
    using Clock = std::chrono::steady_clock;
    KILN_REQUIRE(seconds.size() == graph_.nodes.size(),
                 "a profile needs one entry for each node");
    BindInputs(inputs);
    for (int n = 0; n < seconds.size(); ++n) {
      const Clock::time_point start = Clock::now();
      KILN_RETURN_IF_ERROR(RunNode(n));
      seconds[n] += std::chrono::duration<double>(Clock::now() - start).count();
    }
    return absl::OkStatus();
  }

  ThreadPool* pool() override { return &executor_->pool(); }

 private:
  void BindInputs(std::span<const TensorView> inputs) {
    executor_->arena().Bind(inputs);
    // Session passes uint8 only if subgraphs alone read the input.
    raw_image_ = inputs[0].type == DType::kUint8 ? inputs.data() : nullptr;
  }

  absl::Status RunNode(int node, std::span<const uint8_t> pixel_mask = {}) {
    if (graph_.nodes[node].op.has_delegate())
      return subgraph_calls_[node]->Run(*executor_, raw_image_);
    executor_->RunNode(node, pixel_mask);
    return absl::OkStatus();
  }

  absl::Status RunNodesBefore(int end) {
    for (int n = 0; n < end; ++n) KILN_RETURN_IF_ERROR(RunNode(n));
    return absl::OkStatus();
  }

  absl::Status RunInPlace(const Program& program,
                          std::span<const InputBuffer> inputs,
                          std::span<const OutputBuffer> outputs) {
    KILN_RETURN_IF_ERROR(executor_->Follow(program));
    raw_image_ = nullptr;
    for (size_t i = 0; i < inputs.size(); ++i)
      executor_->arena().Bind(graph_.inputs[i], inputs[i].data);
    for (size_t i = 0; i < outputs.size(); ++i)
      executor_->arena().Bind(graph_.outputs[i], outputs[i].data);
    absl::Status status = RunNodesBefore(graph_.nodes.size());
    // Even after an error, the executor must keep no pointer to the caller's
    // memory or to `program`.
    status.Update(executor_->Follow(program_));
    return status;
  }

  const Program& program_;
  const Graph& graph_;
  const SparseSchedule& schedule_;
  std::unique_ptr<Executor> executor_;
  BoxMasks box_masks_;
  // By node index. Null except for a Delegate.
  std::vector<std::unique_ptr<SubgraphCall>> subgraph_calls_;
  // Valid during a run.
  const TensorView* raw_image_ = nullptr;
  std::vector<TensorView> outputs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> CreateCpuBackend(
    const Program& program, const SparseSchedule& schedule,
    const SubgraphBackends& subgraphs, int thread_count,
    std::span<const int> cpus) {
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<Executor> executor,
                        Executor::Create(program, thread_count, cpus));
  return std::make_unique<CpuBackend>(program, schedule, subgraphs,
                                      std::move(executor));
}

}  // namespace kiln
