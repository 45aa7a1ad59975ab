// One contract for every Backend. Each computes 2 * x and x + 1.

#include "runtime/backends/backend.h"

#include <filesystem>

#include "base/thread_pool.h"
#include "compiler/emit/emit.h"
#include "compiler/testing.h"
#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/backends/delegate/delegate_backend.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/executor/self_check.h"
#include "runtime/testing/fixtures.h"

namespace kiln {
namespace {

constexpr char kDoubleAndIncrement[] = R"(
input x: float32 1x3x5x7
a = (x) map { formula { steps { function: MUL operands { reg: 0 } operands { constant: 2 } } } }
b = (x) map { formula { steps { function: ADD operands { reg: 0 } operands { constant: 1 } } } }
output a
output b)";

std::vector<std::string> ListBackendNames() {
  std::vector<std::string> names = AvailableIsas();
  names.emplace_back("test runner");
  names.emplace_back("session");
  return names;
}

class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<Backend> CreateBackend() {
    if (GetParam() == "reference")
      return CreateReferenceBackend(file_.graph, subgraphs_);
    if (GetParam() == "session")
      return Must(Session::Create(Must(Model::FromBytes(bytes_))));
    if (GetParam() == "test runner") {
      return Must(
          CreateDelegateBackend(Must(LoadPlugin(kTestRunnerLibrary)), "ok", 2));
    }
    for (const simd::Kernels* kernels : TrustedKernels()) {
      if (kernels->name == GetParam() && !program_)
        program_ = Must(Program::Prepare(file_.graph, file_.plan, *kernels));
    }
    return Must(CreateCpuBackend(program_.value(), schedule_, subgraphs_, 2));
  }

  void ExpectOutputs(std::span<const TensorView> outputs, const Tensor& input) {
    ASSERT_EQ(outputs.size(), 2);
    for (const TensorView& output : outputs) {
      ASSERT_EQ(output.type, DType::kFloat32);
      ASSERT_THAT(output.shape, testing::ElementsAreArray(shape_));
    }
    for (int64_t i = 0; i < input.size(); ++i) {
      const float x = input.values<float>()[i];
      ASSERT_EQ(outputs[0].values<float>()[i], 2 * x) << i;
      ASSERT_EQ(outputs[1].values<float>()[i], x + 1) << i;
    }
  }

  const Shape shape_ = {1, 3, 5, 7};
  const std::string bytes_ =
      Must(Emit(Must(ParseGraphText(kDoubleAndIncrement))));
  const ModelFile file_ = Must(ParseModel(bytes_));
  const SparseSchedule schedule_ = {};
  const SubgraphBackends subgraphs_;
  std::optional<Program> program_;
  const std::unique_ptr<Backend> backend_ = CreateBackend();
  const Tensor input_ = MakeRandomTensor(shape_, 0);
  // Whether it runs Kiln's SIMD kernels.
  const bool is_cpu_ = GetParam() != "reference" && GetParam() != "test runner";
};

TEST_P(BackendTest, EachRunComputesEveryOutputFromItsOwnInput) {
  for (uint32_t seed = 0; seed < 4; ++seed) {
    const Tensor input = MakeRandomTensor(shape_, seed);
    ASSERT_THAT(backend_->Run({{input.view()}}), IsOk());
    ExpectOutputs(backend_->outputs(), input);
  }
}

TEST_P(BackendTest, InstancesShareNoState) {
  const std::unique_ptr<Backend> other = CreateBackend();
  const Tensor other_input = MakeRandomTensor(shape_, 1);
  ASSERT_THAT(backend_->Run({{input_.view()}}), IsOk());
  ASSERT_THAT(other->Run({{other_input.view()}}), IsOk());
  ExpectOutputs(backend_->outputs(), input_);
  ExpectOutputs(other->outputs(), other_input);
}

TEST_P(BackendTest, ThresholdIsIgnoredWithoutSparseBoxes) {
  EXPECT_FALSE(backend_->has_sparse_boxes());
  ASSERT_THAT(backend_->RunForScoresAbove({{input_.view()}}, 100), IsOk());
  ExpectOutputs(backend_->outputs(), input_);
}

TEST_P(BackendTest, DescribesItselfAndPassesItsSelfTest) {
  EXPECT_EQ(backend_->GetDescription(),
            GetParam() == "session" ? AvailableIsas()[0] : GetParam());
  EXPECT_THAT(backend_->SelfTest(), IsOk());
  EXPECT_EQ(backend_->pool() != nullptr, is_cpu_);
}

TEST_P(BackendTest, ProfilesOrRefuses) {
  std::vector<double> seconds(file_.graph.nodes.size());
  const absl::Status status = backend_->Profile({{input_.view()}}, seconds);
  if (!is_cpu_) {
    EXPECT_THAT(status, FailsWith("not profiled"));
    return;
  }
  ASSERT_THAT(status, IsOk());
  ExpectOutputs(backend_->outputs(), input_);
  EXPECT_THAT(backend_->Profile({{input_.view()}}, {}),
              FailsWith("one entry for each node"));
}

TEST_P(BackendTest, InPlaceRunReleasesTheCallersBuffers) {
  const std::vector<Shape> strides(2, DenseStrides(shape_));
  const Backend::InPlaceRun run =
      backend_->PrepareInPlaceRun(std::span(strides).first(1), strides);
  ASSERT_EQ(run != nullptr, is_cpu_ && GetParam() != "session");
  if (!run) return;
  std::vector<Tensor> outputs(2, Tensor(DType::kFloat32, shape_));
  const InputBuffer input_buffers[] = {{input_.data()}};
  const OutputBuffer output_buffers[] = {{outputs[0].data()},
                                         {outputs[1].data()}};
  ASSERT_THAT(run(input_buffers, output_buffers), IsOk());
  const Tensor next_input = MakeRandomTensor(shape_, 1);
  ASSERT_THAT(backend_->Run({{next_input.view()}}), IsOk());
  ExpectOutputs(backend_->outputs(), next_input);
  ExpectOutputs(Views(outputs), input_);
}

INSTANTIATE_TEST_SUITE_P(All, BackendTest,
                         testing::ValuesIn(ListBackendNames()));

TEST(DelegateBackendTest, RejectsMalformedOutputsAndForwardsErrors) {
  const Plugin plugin = Must(LoadPlugin(kTestRunnerLibrary));
  const Tensor input = MakeRandomTensor({2, 2}, 0);
  const auto open = [&](std::string_view fault) {
    return Must(CreateDelegateBackend(plugin, fault, 1));
  };
  EXPECT_THAT(open("error")->Run({{input.view()}}), FailsWith("device lost"));
  EXPECT_THAT(open("rank")->Run({{input.view()}}), FailsWith("rank -1"));
  EXPECT_THAT(open("null")->Run({{input.view()}}), FailsWith("data is NULL"));
  EXPECT_THAT(open("ok")->Run({}), FailsWith("exactly one input"));
  EXPECT_THAT(open("self-test")->SelfTest(), FailsWith("device test failed"));
  EXPECT_THAT(CreateDelegateBackend(plugin, "open", 3),
              FailsWith("cannot open with 3 threads"));
  EXPECT_THAT(CreateDelegateBackend(plugin, "open", 0),
              FailsWith(absl::StrCat("with ", AvailableCpus(), " threads")));
}

TEST(DelegateBackendTest, ReadsTheSettingsBesideTheLibrary) {
  const std::filesystem::path directory = TestFolder();
  ASSERT_THAT(
      WriteFile(directory / "npu.so", Must(ReadFile(kTestRunnerLibrary))),
      IsOk());
  ASSERT_THAT(WriteFile(directory / "npu.conf", "\n offset = 5\n"), IsOk());
  ASSERT_THAT(WriteFile(directory / "broken.so", "not ELF"), IsOk());
  const auto libraries = FindPlugins(directory);
  ASSERT_THAT(libraries, testing::ElementsAre(testing::Key("broken"),
                                              testing::Key("npu")));
  EXPECT_THAT(LoadPlugin(libraries.at("broken")), FailsWith("broken.so"));
  const auto backend = Must(
      CreateDelegateBackend(Must(LoadPlugin(libraries.at("npu"))), "ok", 1));
  const Tensor zero(DType::kFloat32, {1});
  ASSERT_THAT(backend->Run({{zero.view()}}), IsOk());
  EXPECT_EQ(backend->outputs()[1].values<float>()[0], 5);
}

}  // namespace
}  // namespace kiln
