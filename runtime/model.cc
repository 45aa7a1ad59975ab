#include "runtime/model.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/status.h"
#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/executor/self_check.h"
#include "runtime/format/check.h"
#include "runtime/model_state.h"

namespace kiln {
namespace {

std::vector<TensorInfo> Describe(const Graph& graph,
                                 std::span<const ValueId> ids) {
  std::vector<TensorInfo> infos;
  for (const ValueId id : ids) {
    const Value& value = graph.values[id];
    TensorInfo& info = infos.emplace_back(value.name, value.type, value.shape);
    if (!value.quantized()) continue;
    info.scale = value.quantization.ScaleAt(0);
    info.zero_point = value.quantization.ZeroAt(0);
  }
  return infos;
}

}  // namespace

std::vector<std::string> AvailableIsas() {
  std::vector<std::string> names;
  for (const simd::Kernels* kernels : TrustedKernels())
    names.emplace_back(kernels->name);
  names.emplace_back("reference");
  return names;
}

absl::StatusOr<std::shared_ptr<const Model>> Model::Load(
    const std::filesystem::path& path, const ModelOptions& options) {
  KILN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  return About(path.string(), FromBytes(bytes, options));
}

absl::StatusOr<std::shared_ptr<const Model>> Model::FromBytes(
    std::string_view bytes, const ModelOptions& options) {
  const DefaultFloatMode mode;
  auto state = std::make_unique<State>();
  const std::vector<std::string> isas = AvailableIsas();
  state->isa = options.isa.empty() ? isas.front() : options.isa;
  KILN_REQUIRE(std::ranges::contains(isas, state->isa),
               "this machine has no instruction set '", state->isa,
               "'; choose from ", absl::StrJoin(isas, ", "));
  state->subgraph_factory = options.subgraph_factory;
  KILN_ASSIGN_OR_RETURN(state->file, ParseModel(bytes, options.name));
  const Graph& graph = state->file.graph;
  KILN_RETURN_IF_ERROR(CheckGraph(graph));
  // The reference backend ignores the plan, but a file is valid everywhere or
  // nowhere.
  const format::Plan& plan = state->file.plan;
  KILN_ASSIGN_OR_RETURN(const std::vector<Layout> layouts,
                        ResolvePlan(graph, plan));
  KILN_ASSIGN_OR_RETURN(state->sparse_schedule,
                        ResolveSparseBoxes(graph, plan, layouts));
  for (const simd::Kernels* kernels : TrustedKernels()) {
    if (kernels->name != state->isa) continue;
    KILN_ASSIGN_OR_RETURN(state->program,
                          Program::Prepare(graph, plan, *kernels));
  }
  state->inputs = Describe(graph, graph.inputs);
  state->outputs = Describe(graph, graph.outputs);
  for (const auto& [output, axis, count] : graph.counts) {
    state->outputs[output].count_output = count;
    state->outputs[output].counted_axis = axis;
  }
  return std::shared_ptr<const Model>(new Model(std::move(state)));
}

absl::StatusOr<std::unique_ptr<Backend>> Model::State::CreateBackend(
    const SubgraphBackends& subgraphs, int thread_count,
    std::span<const int> cpus) const {
  if (!program) return CreateReferenceBackend(file.graph, subgraphs);
  return CreateCpuBackend(*program, sparse_schedule, subgraphs, thread_count,
                          cpus);
}

Model::Model(std::unique_ptr<const State> state) : state_(std::move(state)) {}
Model::~Model() = default;

std::span<const TensorInfo> Model::inputs() const { return state_->inputs; }
std::span<const TensorInfo> Model::outputs() const { return state_->outputs; }
const format::Metadata& Model::metadata() const {
  return state_->file.metadata;
}
std::string_view Model::isa() const { return state_->isa; }
bool Model::has_subgraph_factory() const {
  return state_->subgraph_factory != nullptr;
}
int64_t Model::arena_bytes() const { return state_->file.plan.arena_bytes(); }
const Graph& Model::graph() const { return state_->file.graph; }

}  // namespace kiln
