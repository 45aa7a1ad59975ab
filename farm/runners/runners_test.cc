#include <cmath>

#include "farm/runners/library.h"
#include "farm/runners/runner_pipeline.h"
#include "farm/runners/stored_results.h"
#include "runtime/testing/fixtures.h"

namespace kiln::farm {
namespace {

Image MakeSquareImage(int left) {
  return CopyImage({kSquareImageSide, kSquareImageSide, PixelFormat::kBgr,
                    DrawSquare(left).data(), int64_t{3} * kSquareImageSide});
}

// Stored jobs and tickets hold digests, so these values must never change.
TEST(GoldenDigestTest, DefinitionIsStable) {
  const std::string model = Must(ReadFile(kVersion1Detector));
  const std::vector<Image> images = {MakeSquareImage(10), MakeSquareImage(60)};
  for (const int thread_count : {1, 3}) {
    EXPECT_THAT(
        Must(ComputeGoldenDigests(model, Must(ParseModel(model)).metadata,
                                  images, {.thread_count = thread_count})),
        testing::ElementsAre(0x258e63ca, 0xb8155976));
  }
}

TEST(OpenPipelineTest, BuiltInRunnerEvaluatesBoxesSparsely) {
  const std::string model = Must(ReadFile(kVersion1Detector));
  Pipeline pipeline =
      Must(OpenPipeline(model, Must(ParseModel(model)).metadata));
  EXPECT_TRUE(pipeline.has_sparse_boxes());
  EXPECT_EQ(pipeline.backend().GetDescription(), AvailableIsas()[0]);
  EXPECT_THAT(pipeline.SelfTest(), IsOk());
  EXPECT_EQ(Must(pipeline.Run(MakeSquareImage(10).view())).detections.size(),
            1);
}

TEST(OpenPipelineTest, VendorsFileGetsItsOwnImageTypeAndTheSourcesShapes) {
  const format::Metadata contract =
      Must(ParseModel(Must(ReadFile(kVersion1Detector)))).metadata;
  const int64_t row_count = 4 + contract.decoder().classes();
  const Image image = MakeSquareImage(10);
  // The fakes return their input, which starts with gray.
  for (const auto& [runner, input] :
       {std::pair("rdk-x5", "nv12 nchw 1x3x128x128"),
        std::pair("rk3588", "s8 nhwc 1x128x128x3")}) {
    const std::string model = absl::StrCat(
        "input x ", input, "\noutput y f32 nchw 1x", row_count, "x2x1");
    RunnerOptions options = {
        .library = absl::StrCat("npu/plugins/", runner, ".so"),
        .output_shapes = {{1, row_count, 2}}};
    Pipeline pipeline = Must(OpenPipeline(model, contract, options));
    std::span<const TensorView> outputs;
    ASSERT_THAT(pipeline.Run(image.view(), &outputs), IsOk());
    EXPECT_EQ(pipeline.input().type(), DType::kUint8);
    EXPECT_THAT(outputs[0].shape, testing::ElementsAre(1, row_count, 2));
    EXPECT_THAT(outputs[0].values<float>(), testing::Each(128));
    options.output_shapes = {{1, 2, row_count}};
    EXPECT_THAT(OpenPipeline(model, contract, options),
                FailsWith("output 'y'"));
  }
}

TEST(OpenPipelineTest, PluginRunsBetweenPreprocessingAndTheDecoder) {
  format::Metadata contract =
      Must(ParseModel(Must(ReadFile(kVersion1Detector)))).metadata;
  const RunnerOptions options = {.library = "farm/runners/faulty.so"};
  const Image image = MakeSquareImage(10);
  EXPECT_THAT(
      Must(OpenPipeline("healthy", contract, options)).Run(image.view()),
      FailsWith("the decoder reads"));
  contract.mutable_decoder()->set_classes(2);
  contract.mutable_decoder()->mutable_classifier();
  const Results results =
      Must(Must(OpenPipeline("wrong", contract, options)).Run(image.view()));
  ASSERT_EQ(results.classes.size(), 2);
  EXPECT_EQ(results.classes[0].label, 1);
  EXPECT_FLOAT_EQ(results.classes[1].score, 128.0f / 255);
}

TEST(OpenPipelineTest, StatusCodeSeparatesBoardFaultsFromModelFaults) {
  const format::Metadata contract =
      Must(ParseModel(Must(ReadFile(kVersion1Detector)))).metadata;
  EXPECT_TRUE(absl::IsInternal(
      OpenPipeline("ok", contract, {.library = "/missing/npu.so"}).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(
      OpenPipeline("open", contract, {.library = kTestRunnerLibrary})
          .status()));
  EXPECT_TRUE(
      absl::IsInvalidArgument(OpenPipeline("not a model", contract).status()));
}

// A tool that rewrites files in place can turn the symbolic link into a copy.
TEST(RunnerApiTest, PublishedHeaderIsTheRuntimes) {
  EXPECT_EQ(Must(ReadFile("farm/runners/runner_api.h")),
            Must(ReadFile("runtime/backends/delegate/runner_api.h")));
}

TEST(FindRunnersTest, ListsValidNamesAndReservesKiln) {
  const std::filesystem::path directory = TestFolder();
  for (const char* name : {"npu.so", "npu.conf", "kiln.so", "bad name.so"})
    ASSERT_THAT(WriteFile(directory / name, ""), IsOk());
  EXPECT_THAT(FindRunners(directory),
              testing::ElementsAre(testing::Pair("kiln", ""),
                                   testing::Pair("npu", directory / "npu.so")));
  EXPECT_EQ(FindRunners(directory / "missing").size(), 1);
}

TEST(OutputsErrorTest, IsRelativeRmsOrInfinite) {
  const auto make_tensor = [](std::vector<float> values) {
    return Tensor::Floats({std::ssize(values)}, values);
  };
  const Outputs expected = StoreOutputs({{make_tensor({3, 4}).view()}});
  const auto compute_error = [&](std::vector<float> values) {
    return OutputsError({{make_tensor(std::move(values)).view()}}, expected);
  };
  EXPECT_EQ(compute_error({3, 4}), 0);
  EXPECT_DOUBLE_EQ(compute_error({3, 5}), 0.2);
  EXPECT_EQ(compute_error({3, NAN}), INFINITY);
  EXPECT_EQ(compute_error({3, 4, 0}), INFINITY);
  EXPECT_EQ(OutputsError({}, expected), INFINITY);
}

}  // namespace
}  // namespace kiln::farm
