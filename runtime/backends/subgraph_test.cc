// Delegated subgraphs inside ordinary programs, on every instruction set.

#include <cfenv>
#include <cmath>

#include "absl/strings/str_replace.h"
#include "compiler/emit/emit.h"
#include "compiler/passes/passes.h"
#include "compiler/testing.h"
#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/backends/reference/reference.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/executor/self_check.h"
#include "runtime/testing/fixtures.h"
#include "runtime/tracer.h"

namespace kiln {
namespace {

// Defines `a` and `b` from `c`, as the test runner does.
constexpr char kPrimitiveLines[] = R"(
a = (c) map { formula { steps { function: MUL operands { reg: 0 } operands { constant: 2 } } } }
b = (c) map { formula { steps { function: ADD operands { reg: 0 } operands { constant: 1 } } } }
)";

std::string MakeDelegateLine(std::string_view fault,
                             std::string_view inputs = "c") {
  return absl::StrCat("a, b = (", inputs,
                      ") delegate { runner: 'test_runner' model: '", fault,
                      "' outputs { shape: [1, 4, 6, 5] } "
                      "outputs { shape: [1, 4, 6, 5] } }\n");
}

// `c` is channels-last, so a subgraph's input needs a copy.
Graph ParseProgram(std::string_view middle, std::string_view tail) {
  return Must(ParseGraphText(absl::StrCat(
      "input x: float32 1x4x6x5\nconst w: float32 4x3x3x4\n"
      "const w8: float32 4x3x3x8\nconst bias: float32 4\nc = (x, w, bias)",
      ConvText(3), middle, absl::StrReplaceAll(tail, {{"@", ConvText(3)}}))));
}

std::string CompileProgram(std::string_view middle, std::string_view tail) {
  return Must(Emit(Must(Optimize(ParseProgram(middle, tail)))));
}

constexpr char kJoinAndConvolve[] =
    "j = (b, a) concat { axis: 1 }\ny = (j, w8, bias)@output y";

class SubgraphTest : public testing::TestWithParam<std::string> {
 protected:
  absl::StatusOr<std::unique_ptr<Session>> OpenSession(
      const std::string& bytes) const {
    return Session::Create(
        Must(Model::FromBytes(bytes, {GetParam()})),
        {.threads = 2,
         .runner_directories = {"missing", kTestRunnerDirectory}});
  }

  absl::StatusOr<std::unique_ptr<Session>> OpenWithFault(
      std::string_view fault) const {
    return OpenSession(
        CompileProgram(MakeDelegateLine(fault), kJoinAndConvolve));
  }

  // Unoptimized, since folding the addition into a bias would round
  // differently.
  uint32_t ComputeExpectedDigest(std::string_view tail) const {
    return Digest(Views(reference::Run(ParseProgram(kPrimitiveLines, tail),
                                       {{input_.view()}})));
  }

  const Tensor input_ = MakeRandomTensor({1, 4, 6, 5}, 0);
};

// The tails give each output every kind of placement: inside a concat, as a
// graph output, channels-last, under a view, live for long, and unused.
TEST_P(SubgraphTest, MatchesTheSameProgramInPrimitives) {
  constexpr char kLongBranch[] =
      "d = (a, w, bias)@e = (d, w, bias)@f = (e, w, bias)@"
      "s = (b) softmax { axis: 2 }\ny = (s, f) concat { axis: 2 }\noutput y";
  for (const char* text :
       {kJoinAndConvolve, "output b\noutput a", "output b", "output a",
        "y = (b, w, bias)@output y\noutput b",
        "y = (b) transpose { perm: [0, 3, 1, 2] }\noutput y\noutput a",
        "y = (a, b, b) concat { axis: 3 }\noutput y", kLongBranch}) {
    SCOPED_TRACE(text);
    const auto session =
        Must(OpenSession(CompileProgram(MakeDelegateLine("ok"), text)));
    const uint32_t expected = ComputeExpectedDigest(text);
    ASSERT_THAT(session->Run({{input_.view()}}), IsOk());
    EXPECT_EQ(Digest(session->outputs()), expected);

    std::vector<Tensor> outputs;
    std::vector<OutputBuffer> buffers;
    for (const TensorInfo& info : session->model().outputs())
      buffers.push_back({outputs.emplace_back(info.type, info.shape).data()});
    const InputBuffer inputs[] = {{input_.data()}};
    ASSERT_THAT(session->RunInto(inputs, buffers), IsOk());
    EXPECT_EQ(Digest(Views(outputs)), expected);
    EXPECT_THAT(session->SelfTest(), IsOk());
  }
}

TEST_P(SubgraphTest, RejectsOutputsThatTheNodeDoesNotDeclare) {
  for (const auto& [fault, message] :
       {std::pair("count", "returned 1 outputs, not 2"),
        {"shape", "float32 1x4x6 for output 1, not float32 1x4x6x5"},
        {"type", "returned uint8"},
        {"error", "node 'a': device lost"}}) {
    EXPECT_THAT(Must(OpenWithFault(fault))->Run({{input_.view()}}),
                FailsWith(message));
  }
  EXPECT_THAT(OpenWithFault("open"), FailsWith("node 'a': cannot open"));
}

TEST_P(SubgraphTest, SessionIsUsableAfterAFailedInPlaceRun) {
  const auto session = Must(OpenWithFault("error 1"));
  Tensor output(DType::kFloat32, session->model().outputs()[0].shape);
  const InputBuffer inputs[] = {{input_.data()}};
  const OutputBuffer outputs[] = {{output.data()}};
  EXPECT_THAT(session->RunInto(inputs, outputs), FailsWith("device lost"));
  ASSERT_THAT(session->Run({{input_.view()}}), IsOk());
  EXPECT_EQ(Digest(session->outputs()),
            ComputeExpectedDigest(kJoinAndConvolve));
  EXPECT_THAT(output.values<float>(), testing::Each(0));
}

TEST_P(SubgraphTest, RunnerCannotChangeTheRoundingOfLaterNodes) {
  const auto session = Must(OpenWithFault("rounding"));
  ASSERT_THAT(session->Run({{input_.view()}}), IsOk());
  EXPECT_EQ(Digest(session->outputs()),
            ComputeExpectedDigest(kJoinAndConvolve));
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
}

TEST_P(SubgraphTest, SelfTestCoversTheRunnerAndTheNodesOnBothSides) {
  EXPECT_THAT(Must(OpenWithFault("self-test"))->SelfTest(),
              FailsWith("node 'a': device test failed"));
  EXPECT_THAT(Must(OpenWithFault("error"))->SelfTest(),
              FailsWith("device lost"));
  const ModelFile original = Must(
      ParseModel(CompileProgram(MakeDelegateLine("ok"), kJoinAndConvolve)));
  for (const char* name : {"w", "w8"}) {
    ModelFile file = original;
    Value& weights = *std::ranges::find(file.graph.values, name, &Value::name);
    Tensor changed = *weights.constant;
    changed.Set(0, 7);
    weights.constant = std::make_shared<Tensor>(changed);
    EXPECT_THAT(Must(OpenSession(Must(SerializeModel(file))))->SelfTest(),
                FailsWith("computes the model wrongly"))
        << name;
  }
}

// Returns its two inputs in the opposite order.
class SwapBackend final : public Backend {
 public:
  std::string GetDescription() const override { return "swap"; }
  absl::Status Run(std::span<const TensorView> inputs) override {
    tensors_ = {Tensor(inputs[1]), Tensor(inputs[0])};
    outputs_ = Views(tensors_);
    return absl::OkStatus();
  }
  std::span<const TensorView> outputs() const override { return outputs_; }

 private:
  std::vector<Tensor> tensors_;
  std::vector<TensorView> outputs_;
};

TEST_P(SubgraphTest, SeveralInputsReachABackendButNotAVersion1Runner) {
  const std::string bytes =
      CompileProgram(MakeDelegateLine("ok", "c, x"), kJoinAndConvolve);
  EXPECT_THAT(OpenSession(bytes),
              FailsWith("it has 2 inputs, but the runner has no run_inputs"));

  const ModelFile file = Must(ParseModel(bytes));
  SubgraphBackends subgraphs;
  for (int n = 0; n < file.graph.nodes.size(); ++n) {
    if (file.graph.nodes[n].op.has_delegate())
      subgraphs[n] = std::make_unique<SwapBackend>();
  }
  const SparseSchedule schedule;
  Program program;
  auto backend = CreateReferenceBackend(file.graph, subgraphs);
  for (const simd::Kernels* kernels : TrustedKernels()) {
    if (kernels->name != GetParam()) continue;
    program = Must(Program::Prepare(file.graph, file.plan, *kernels));
    backend = Must(CreateCpuBackend(program, schedule, subgraphs, 1));
  }
  ASSERT_THAT(backend->Run({{input_.view()}}), IsOk());
  const std::string expected =
      CompileProgram("a = (x) map {}\nb = (c) map {}\n", kJoinAndConvolve);
  EXPECT_EQ(Digest(backend->outputs()),
            Digest(Views(RunFile(expected, {&input_, 1}))));
}

// Returns the elements of its input as floats of shape 1x12.
class WideningBackend final : public Backend {
 public:
  std::string GetDescription() const override { return "simulated"; }
  absl::Status Run(std::span<const TensorView> inputs) override {
    const Tensor input(inputs[0]);
    for (int i = 0; i < input.size(); ++i) output_.Set(i, input.Get(i));
    return absl::OkStatus();
  }
  std::span<const TensorView> outputs() const override { return {&view_, 1}; }

 private:
  Tensor output_{DType::kFloat32, {1, 12}};
  TensorView view_ = output_.view();
};

TEST_P(SubgraphTest, AFactorysBackendReceivesPixelsFromFloatsOrDirectly) {
  const auto open = [](std::string_view tail) {
    const std::string bytes = Must(Emit(Must(ParseGraphText(absl::StrCat(
        "input x: float32 1x3x2x2\n"
        "y = (x) delegate { runner: 'npu' outputs { shape: [1, 12] } inputs { "
        "image { mean: [0, 10, 20] std: [1, 2, 4] } } }\n",
        tail)))));
    const SubgraphFactory factory = [](const Graph&, const Node&) {
      return std::make_unique<WideningBackend>();
    };
    return Must(Session::Create(Must(Model::FromBytes(
        bytes, {.isa = GetParam(), .subgraph_factory = factory}))));
  };
  const Tensor floats = Tensor::Floats(
      {1, 3, 2, 2}, {{-5, 0.6f, 300, NAN, 0, 1, 2, 3, 0, 1, 2, 3}});
  const auto expected =
      testing::ElementsAre(0, 10, 20, 1, 12, 24, 255, 14, 28, 0, 16, 32);
  const auto session = open("output y");
  EXPECT_TRUE(session->model().has_subgraph_factory());
  ASSERT_NE(session->GetImageInput(), nullptr);
  Tensor pixels(DType::kUint8, {1, 2, 2, 3});
  std::ranges::fill(pixels.values<uint8_t>(), 7);
  for (int run = 0; run < 2; ++run) {
    ASSERT_THAT(session->Run({{floats.view()}}), IsOk());
    EXPECT_THAT(session->outputs()[0].values<float>(), expected);
    ASSERT_THAT(session->Run({{pixels.view()}}), IsOk());
    EXPECT_THAT(session->outputs()[0].values<float>(), testing::Each(7));
  }
  std::vector<float> output(12);
  ASSERT_THAT(session->RunInto({{InputBuffer{floats.data()}}},
                               {{OutputBuffer{output.data()}}}),
              IsOk());
  EXPECT_THAT(output, expected);
  EXPECT_THAT(session->SelfTest(), IsOk());
  EXPECT_THAT(session->Run({{Tensor(DType::kUint8, {1, 3, 2}).view()}}),
              FailsWith("must be float32"));

  // Another node needs the floats.
  const auto shared = open("z = (x) map {}\noutput y\noutput z");
  EXPECT_EQ(shared->GetImageInput(), nullptr);
  EXPECT_THAT(shared->Run({{pixels.view()}}), FailsWith("must be float32"));
}

INSTANTIATE_TEST_SUITE_P(All, SubgraphTest, testing::ValuesIn(AvailableIsas()));

TEST(GraphTextTest, RoundTripsANodeWithSeveralOutputs) {
  const std::string text =
      GraphText(ParseProgram(MakeDelegateLine("opaque"), "output b"));
  EXPECT_THAT(text, testing::Not(testing::HasSubstr("opaque")));
  const Graph graph = Must(ParseGraphText(text));
  EXPECT_EQ(graph.nodes.back().extra_outputs, graph.outputs);
}

TEST(RunnerLookupTest, OnlyTheConfiguredDirectoriesAreSearched) {
  const auto model = Must(Model::Load(kDelegatedDetector));
  EXPECT_THAT(Session::Create(model),
              FailsWith("test_runner.so, which is not in /opt/kiln/runners"));
  EXPECT_THAT(Session::Create(model, {.runner_directories = {"runtime"}}),
              FailsWith("test_runner.so, which is not in runtime"));
  EXPECT_EQ(Must(Session::Create(
                     model, {.runner_directories = {kTestRunnerDirectory}}))
                ->GetDescription(),
            AvailableIsas()[0] + " + test runner");
}

TEST(RunnerLookupTest, TracerRefusesADelegatedModel) {
  const ModelFile file = Must(ParseModel(MakeDelegatedDetector("ok")));
  EXPECT_THAT(Tracer::Create(file.graph, file.plan), FailsWith("delegated"));
}

}  // namespace
}  // namespace kiln
