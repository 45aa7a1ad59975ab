#include "runtime/session.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "runtime/arithmetic/float_mode.h"
#include "runtime/backends/delegate/subgraphs.h"
#include "runtime/buffers.h"
#include "runtime/executor/strided_copy.h"
#include "runtime/format/image_input.h"
#include "runtime/model_state.h"

namespace kiln {
namespace {

absl::Status CheckInputs(std::span<const TensorView> inputs,
                         std::span<const TensorInfo> expected,
                         const format::ImageInput* image) {
  KILN_REQUIRE(inputs.size() == expected.size(), "the model takes ",
               expected.size(), " inputs, not ", inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    KILN_REQUIRE((inputs[i].type == expected[i].type &&
                  std::ranges::equal(inputs[i].shape, expected[i].shape)) ||
                     (image != nullptr &&
                      IsRawImage(inputs[i], *image, expected[i].shape)),
                 "input '", expected[i].name, "' must be ",
                 TypeName(expected[i].type), " ", ShapeText(expected[i].shape),
                 ", not ", TypeName(inputs[i].type), " ",
                 ShapeText(inputs[i].shape));
    KILN_REQUIRE(inputs[i].data != nullptr, "input '", expected[i].name,
                 "' has no data");
  }
  return absl::OkStatus();
}

absl::StatusOr<uint32_t> RunSelfTestInputs(const ModelFile& file,
                                           Backend& backend) {
  const DefaultFloatMode mode;
  KILN_RETURN_IF_ERROR(
      backend.Run(Views(SelfTestInputs(file.graph, file.self_test))));
  return Digest(backend.outputs());
}

}  // namespace

struct Session::State {
  // What every kind of run holds while it lasts.
  struct Scope {
    explicit Scope(const State& state) {
      if (!state.cpus.empty()) pin.emplace(state.cpus[0]);
    }

    DefaultFloatMode mode;
    std::optional<CpuPin> pin;
  };

  std::shared_ptr<const Model> model;
  std::vector<int> cpus;
  const format::ImageInput* image_input = nullptr;
  SubgraphBackends subgraphs;
  std::unique_ptr<Backend> backend;
  // For RunInto: the last strides of the inputs and then the outputs, the
  // backend's function for them if it has one, and otherwise row-major inputs.
  std::vector<Shape> strides;
  InPlaceRun run_in_place;
  std::vector<Tensor> copies;
  std::vector<TensorView> copy_views;
};

absl::StatusOr<std::unique_ptr<Session>> Session::Create(
    std::shared_ptr<const Model> model, const SessionOptions& options) {
  KILN_REQUIRE(options.threads >= 0 && options.threads <= kMaxThreads,
               "the number of threads must be from 0 (all CPUs) to ",
               kMaxThreads, ", not ", options.threads);
  for (const int cpu : options.cpus) {
    KILN_REQUIRE(IsAvailableCpu(cpu), "this process cannot run on CPU ", cpu,
                 "; `taskset -cp $$` lists those that it can");
  }
  auto state = std::make_unique<State>(std::move(model), options.cpus);
  const int thread_count =
      options.threads > 0 ? options.threads
                          : std::min<int>(options.cpus.size(), kMaxThreads);
  const Graph& graph = state->model->graph();
  const SubgraphFactory& factory = state->model->state_->subgraph_factory;
  state->image_input = FindImageInput(graph);
  KILN_ASSIGN_OR_RETURN(
      state->subgraphs,
      factory ? CreateSubgraphs(graph, factory)
              : OpenSubgraphs(graph, options.runner_directories, thread_count));
  KILN_ASSIGN_OR_RETURN(state->backend,
                        state->model->state_->CreateBackend(
                            state->subgraphs, thread_count, options.cpus));
  return absl::WrapUnique(new Session(std::move(state)));
}

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::~Session() = default;

std::string Session::GetDescription() const {
  std::string description = state_->backend->GetDescription();
  for (const auto& [node, subgraph] : state_->subgraphs)
    absl::StrAppend(&description, " + ", subgraph->GetDescription());
  return description;
}

absl::Status Session::Run(std::span<const TensorView> inputs) {
  KILN_RETURN_IF_ERROR(CheckInputs(inputs, model().inputs(), GetImageInput()));
  const State::Scope scope(*state_);
  return state_->backend->Run(inputs);
}

absl::Status Session::RunForScoresAbove(std::span<const TensorView> inputs,
                                        float threshold) {
  KILN_RETURN_IF_ERROR(CheckInputs(inputs, model().inputs(), GetImageInput()));
  const State::Scope scope(*state_);
  return state_->backend->RunForScoresAbove(inputs, threshold);
}

bool Session::has_sparse_boxes() const {
  return state_->backend->has_sparse_boxes();
}

const format::ImageInput* Session::GetImageInput() const {
  return state_->image_input;
}

absl::Status Session::AdoptStrides(std::span<const InputBuffer> inputs,
                                   std::span<const OutputBuffer> outputs) {
  State& state = *state_;
  const std::span<const Shape> last = state.strides;
  if (!last.empty() &&
      std::ranges::equal(inputs, last.first(inputs.size()), {},
                         &InputBuffer::strides) &&
      std::ranges::equal(outputs, last.last(outputs.size()), {},
                         &OutputBuffer::strides))
    return absl::OkStatus();
  const Graph& graph = model().graph();
  std::vector<Shape> strides;
  std::vector<Shape> resolved;
  const auto add = [&](ValueId id, const Shape& own) -> absl::Status {
    const Value& value = graph.values[id];
    strides.push_back(own);
    resolved.push_back(own.empty() ? DenseStrides(value.shape) : own);
    return About(absl::StrCat("tensor '", value.name, "'"),
                 CheckStrides(value.shape, resolved.back()));
  };
  for (size_t i = 0; i < inputs.size(); ++i)
    KILN_RETURN_IF_ERROR(add(graph.inputs[i], inputs[i].strides));
  for (size_t i = 0; i < outputs.size(); ++i)
    KILN_RETURN_IF_ERROR(add(graph.outputs[i], outputs[i].strides));
  state.strides = std::move(strides);
  state.run_in_place = state.backend->PrepareInPlaceRun(
      std::span(resolved).first(inputs.size()),
      std::span(resolved).last(outputs.size()));
  if (state.run_in_place || !state.copies.empty()) return absl::OkStatus();
  for (const TensorInfo& input : model().inputs())
    state.copies.emplace_back(input.type, input.shape);
  state.copy_views = Views(state.copies);
  return absl::OkStatus();
}

absl::Status Session::RunInto(std::span<const InputBuffer> inputs,
                              std::span<const OutputBuffer> outputs) {
  KILN_RETURN_IF_ERROR(CheckBuffers(inputs, model().inputs(), "input"));
  KILN_RETURN_IF_ERROR(CheckBuffers(outputs, model().outputs(), "output"));
  KILN_RETURN_IF_ERROR(AdoptStrides(inputs, outputs));
  State& state = *state_;
  if (!state.run_in_place) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      CopyStrided(state.copy_views[i], inputs[i].data, inputs[i].strides,
                  state.copies[i].data(), {});
    }
    KILN_RETURN_IF_ERROR(Run(state.copy_views));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const TensorView& output = state.backend->outputs()[i];
      CopyStrided(output, output.data, {}, outputs[i].data, outputs[i].strides);
    }
    return absl::OkStatus();
  }
  const State::Scope scope(state);
  return state.run_in_place(inputs, outputs);
}

absl::Status Session::Profile(std::span<const TensorView> inputs,
                              std::span<double> seconds) {
  KILN_RETURN_IF_ERROR(CheckInputs(inputs, model().inputs(), GetImageInput()));
  const State::Scope scope(*state_);
  return state_->backend->Profile(inputs, seconds);
}

std::span<const TensorView> Session::outputs() const {
  return state_->backend->outputs();
}

absl::StatusOr<uint32_t> Session::ComputeSelfTestDigest(const Model& model,
                                                        int thread_count) {
  const SubgraphBackends stubs = CreateSubgraphStubs(model.graph());
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend,
                        model.state_->CreateBackend(stubs, thread_count, {}));
  return RunSelfTestInputs(model.state_->file, *backend);
}

absl::Status Session::SelfTest() {
  for (const auto& [node, subgraph] : state_->subgraphs)
    KILN_RETURN_IF_ERROR(subgraph->SelfTest());
  const ModelFile& file = model().state_->file;
  KILN_ASSIGN_OR_RETURN(uint32_t digest, RunSelfTestInputs(file, *this));
  // A runner's outputs are not bit-exact, so that run only checked for errors.
  if (!state_->subgraphs.empty()) {
    KILN_ASSIGN_OR_RETURN(digest,
                          ComputeSelfTestDigest(model(), /*thread_count=*/1));
  }
  if (digest == file.self_test.digest()) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("the self-test gave digest %08x on %s, not %08x: this "
                      "machine computes the model wrongly",
                      digest, model().isa(), file.self_test.digest()));
}

const Model& Session::model() const { return *state_->model; }

ThreadPool* Session::pool() { return state_->backend->pool(); }

}  // namespace kiln
