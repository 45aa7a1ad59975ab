// The entry points of the compiler: import, check and compile.

#include "base/testing.h"
#include "compiler/check.h"
#include "compiler/compile.h"
#include "compiler/fallback.h"
#include "compiler/import.h"
#include "compiler/testing.h"

namespace kiln {
namespace {

using testing::HasSubstr;

Graph MakeConvolutionPair() {
  return Must(ParseGraphText(absl::StrCat(
      "input x: float32 1x16x8x8\n",
      "const w: float32 16x3x3x16\nconst b: float32 16\n",
      "const v: float32 8x1x1x16\nconst c: float32 8\n", "y = (x, w, b)",
      ConvText(3), "z = (y, v, c)", ConvText(1), "output z")));
}

TEST(ImportModelTest, NamesTheFixForAFileThatIsNotASource) {
  EXPECT_TRUE(IsSourceName("net.ONNX"));
  EXPECT_FALSE(IsSourceName("net.kiln"));
  EXPECT_THAT(ImportModel("net.kiln"), FailsWith("already compiled"));
  EXPECT_THAT(ImportModel("net.caffemodel"), FailsWith("--weights"));
  ImportOptions options;
  options.weights = "net.caffemodel";
  EXPECT_THAT(ImportModel("net.onnx", options), FailsWith("for Caffe"));
}

TEST(FallbackTest, EachLimitAppliesOnlyPastItsValue) {
  const Target target = Must(FindTarget("rdk-x5"));
  const auto find_reason = [&](const SourceNode& node) {
    return FindFallbackReason(node, target);
  };
  EXPECT_EQ(find_reason({.onnx_type = "ConvTranspose", .kernel = 14}), "");
  EXPECT_THAT(find_reason({.onnx_type = "ConvTranspose", .kernel = 15}),
              HasSubstr("kernel of 15 is over 14"));
  EXPECT_EQ(find_reason({.onnx_type = "Conv", .stride = 1, .dilation = 2}), "");
  EXPECT_THAT(find_reason({.onnx_type = "Conv", .stride = 2, .dilation = 2}),
              HasSubstr("dilation and a stride"));
  EXPECT_THAT(find_reason({.onnx_type = "Pad", .mode = "reflect"}),
              HasSubstr("reflect"));
  EXPECT_THAT(find_reason({.onnx_type = "Softmax"}), HasSubstr("lacks"));
  const Target rk3588 = Must(FindTarget("rk3588"));
  SourceNode resize = {.onnx_type = "Resize", .mode = "linear"};
  EXPECT_EQ(FindFallbackReason(resize, rk3588), "");
  resize.has_whole_factors = false;
  EXPECT_THAT(FindFallbackReason(resize, rk3588), HasSubstr("whole numbers"));
  EXPECT_EQ(FindExceededLimit({.onnx_type = "Softmax"}, target), "");
  EXPECT_EQ(FindFallbackReason({.onnx_type = "Softmax"}, Target()), "");
}

TEST(CheckModelTest, CountsMacsAndReportsEveryBlocker) {
  SourceModel source;
  source.graph = MakeConvolutionPair();
  source.nodes = {{.name = "broken", .type = "Loop", .problem = "unsupported"}};
  Target target;
  target.set_memory_bytes(100);
  const ModelCheck check = Must(CheckModel(source, target));
  EXPECT_EQ(check.multiplies, 64 * (16 * 9 * 16 + 8 * 16));
  EXPECT_EQ(check.integer_multiplies, check.multiplies);
  EXPECT_EQ(check.nodes[0].placement, "blocked");
  ASSERT_EQ(check.blockers.size(), 2);
  EXPECT_THAT(check.blockers[0], HasSubstr("'broken' (Loop): unsupported"));
}

TEST(CompileTest, Int8IsNearFloatAndIndependentOfTheThreadCount) {
  const Graph graph = MakeConvolutionPair();
  const Calibration calibration = {.count = 8, .load = [&](int64_t sample) {
                                     return RandomInputs(
                                         graph, static_cast<uint32_t>(sample));
                                   }};
  const CompileOptions float_options = {.precision = Precision::kFloat};
  EXPECT_FALSE(NeedsCalibration(graph, float_options));
  EXPECT_TRUE(NeedsCalibration(graph, {}));
  const std::string exact = Must(Compile(graph, {}, {}, float_options));
  const std::string rounded =
      Must(Compile(graph, {}, calibration, {.threads = 1}));
  EXPECT_EQ(Must(Compile(graph, {}, calibration, {.threads = 3})), rounded);
  const std::vector<Tensor> inputs = RandomInputs(graph, 100);
  const double error =
      RelativeError(RunFile(rounded, inputs)[0], RunFile(exact, inputs)[0]);
  EXPECT_GT(error, 0);
  EXPECT_LT(error, 0.05);
}

}  // namespace
}  // namespace kiln
