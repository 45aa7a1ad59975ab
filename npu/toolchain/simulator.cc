#include "npu/toolchain/simulator.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <semaphore>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "npu/toolchain/toolchain.h"
#include "runtime/backends/backend.h"

namespace kiln::npu {
namespace {

// Each takes about a gigabyte.
constexpr int kMaxProcessCount = 4;

class ToolchainPool {
 public:
  explicit ToolchainPool(std::filesystem::path prefix)
      : prefix_(std::move(prefix)) {}

  // Calls `use` with an idle process. The first error is final, so that a
  // failing toolchain leaves few directories behind.
  absl::Status Use(const format::Delegate::Toolchain& record,
                   absl::FunctionRef<absl::Status(Toolchain&)> use) {
    slots_.acquire();
    const absl::Cleanup release = [this] { slots_.release(); };
    std::unique_ptr<Toolchain> toolchain;
    {
      const std::scoped_lock lock(mutex_);
      KILN_RETURN_IF_ERROR(first_error_);
      if (!idle_.empty()) {
        toolchain = std::move(idle_.back());
        idle_.pop_back();
      }
    }
    if (toolchain == nullptr) {
      KILN_ASSIGN_OR_RETURN(toolchain, Toolchain::Start(prefix_, record));
    }
    absl::Status status = use(*toolchain);
    const std::scoped_lock lock(mutex_);
    first_error_.Update(status);
    if (status.ok()) idle_.push_back(std::move(toolchain));
    return status;
  }

 private:
  const std::filesystem::path prefix_;
  std::counting_semaphore<kMaxProcessCount> slots_{kMaxProcessCount};
  std::mutex mutex_;
  std::vector<std::unique_ptr<Toolchain>> idle_;
  absl::Status first_error_;
};

class SimulatorBackend final : public Backend {
 public:
  SimulatorBackend(std::shared_ptr<ToolchainPool> pool, const Graph& graph,
                   const Node& node)
      : pool_(std::move(pool)),
        delegate_(node.op.delegate()),
        index_(static_cast<int>(std::count_if(
            graph.nodes.data(), &node,
            [](const Node& other) { return other.op.has_delegate(); }))) {
    for (const ValueId id : GetOutputs(node))
      tensors_.emplace_back(DType::kFloat32, graph.values[id].shape);
    outputs_ = Views(tensors_);
  }

  absl::Status Load() {
    return pool_->Use(delegate_.toolchain(), [this](Toolchain& toolchain) {
      return toolchain.LoadSubgraph(index_, delegate_);
    });
  }

  std::string GetDescription() const override {
    const format::Delegate::Toolchain& record = delegate_.toolchain();
    return absl::StrCat(record.target(), " simulated by ", record.name(), " ",
                        record.version());
  }

  absl::Status Run(std::span<const TensorView> inputs) override {
    return pool_->Use(delegate_.toolchain(), [&](Toolchain& toolchain) {
      KILN_RETURN_IF_ERROR(toolchain.LoadSubgraph(index_, delegate_));
      return toolchain.SimulateSubgraph(index_, inputs, tensors_);
    });
  }

  std::span<const TensorView> outputs() const override { return outputs_; }

 private:
  std::shared_ptr<ToolchainPool> pool_;
  const format::Delegate& delegate_;
  // Among the graph's Delegate nodes.
  int index_;
  std::vector<Tensor> tensors_;
  std::vector<TensorView> outputs_;
};

}  // namespace

SubgraphFactory CreateSimulatorFactory(const std::filesystem::path& prefix) {
  return [pool = std::make_shared<ToolchainPool>(prefix)](
             const Graph& graph,
             const Node& node) -> absl::StatusOr<std::unique_ptr<Backend>> {
    auto backend = std::make_unique<SimulatorBackend>(pool, graph, node);
    KILN_RETURN_IF_ERROR(backend->Load());
    return backend;
  };
}

bool IsSimulated(const Model& model) {
  return model.has_subgraph_factory() && HasDelegate(model.graph());
}

}  // namespace kiln::npu
