// Faulty models and sets, each judged by `verify` and by `qualify`'s gates.

#include "workflow/verify.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing.h"
#include "examples/shapes.h"
#include "farm/analysis/accuracy_gates.h"
#include "farm/qualification/candidate.h"
#include "nlohmann/json.hpp"
#include "onnx/defs/parser.h"
#include "vision/io/image_file.h"

namespace kiln {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class AccuracyVerdictTest : public testing::Test {
 protected:
  AccuracyVerdictTest() {
    CHECK_OK(WriteShapes(directory_ / "val", 24, 2));
    request_.compile.model.path = "examples/shapes.onnx";
    request_.compile.options.precision = Precision::kFloat;
    request_.compile.options.threads = 1;
    request_.data = directory_ / "val/instances.json";
  }

  std::filesystem::path WriteText(const std::string& name,
                                  std::string_view text) const {
    CHECK_OK(WriteFile(directory_ / name, text));
    return directory_ / name;
  }

  // The detector, with nothing to say how it is preprocessed.
  void RemoveMetadata() {
    onnx::ModelProto model;
    CHECK(model.ParseFromString(Must(ReadFile("examples/shapes.onnx"))));
    model.clear_metadata_props();
    request_.compile.model.path =
        WriteText("bare.onnx", model.SerializeAsString());
    request_.compile.model.contract.preset = "yolo";
  }

  // Adds an image with the labels of the set's image `original_index`.
  void AddImage(const std::string& name, const Image& image,
                int original_index) const {
    CHECK_OK(WriteImage(directory_ / "val/images" / name, image.view()));
    auto labels = nlohmann::json::parse(Must(ReadFile(request_.data)));
    nlohmann::json entry = labels["images"][original_index];
    const size_t id = 1000 + labels["images"].size();
    for (nlohmann::json annotation : nlohmann::json(labels["annotations"])) {
      if (annotation["image_id"] != entry["id"]) continue;
      annotation["image_id"] = id;
      annotation["id"] = 1000 + labels["annotations"].size();
      labels["annotations"].push_back(annotation);
    }
    entry.update({{"id", id}, {"file_name", "images/" + name}});
    if (!labels["images"][0]["file_name"].get<std::string>().contains('/'))
      entry["file_name"] = name;
    labels["images"].push_back(entry);
    CHECK_OK(WriteFile(request_.data, labels.dump()));
  }

  // Returns "VERDICT: cause", which must be the same for both commands.
  std::string JudgeWithBoth() {
    const farm::ReleaseCandidate candidate =
        Must(farm::PrepareCandidate(request_));
    accuracy_ = candidate.run.accuracy();
    const std::vector<farm::Gate> gates = farm::JudgeModelAccuracy(
        accuracy_, Must(farm::ChoosePolicy(request_.policy)),
        farm::Rules::kCurrent);
    const farm::Gate& worst =
        *std::ranges::max_element(gates, {}, &farm::Gate::verdict);
    verify_.model.path = WriteText("model.kiln", candidate.model.bytes);
    verify_.source = request_.compile.model.path;
    verify_.data = request_.data;
    verification_ = Must(Verify(verify_));
    EXPECT_EQ(verification_.decision.verdict, worst.verdict);
    EXPECT_EQ(verification_.decision.reason, worst.cause);
    EXPECT_EQ(verification_.checks.size(), gates.size());
    return absl::StrCat(VerdictName(worst.verdict), ": ", worst.cause);
  }

  const std::filesystem::path directory_ = TestFolder();
  farm::QualificationRequest request_;
  VerifyRequest verify_ = {.quick = true, .threads = 1};
  farm::Accuracy accuracy_;
  Verification verification_;
};

TEST_F(AccuracyVerdictTest, BetterPreprocessingIsFoundWithoutMetadata) {
  RemoveMetadata();
  EXPECT_THAT(JudgeWithBoth(), StartsWith("PASS"));
  request_.compile.model.contract.mean = {127.5};
  request_.compile.model.contract.std = {127.5};
  EXPECT_THAT(JudgeWithBoth(),
              AllOf(StartsWith("FAIL"), HasSubstr("--mean 127.5")));
  EXPECT_THAT(accuracy_.reference_preprocessing(), HasSubstr("--mean 0,0,0"));
}

TEST_F(AccuracyVerdictTest, SwappedNamesFailWhetherOrNotTheLabelsHaveNames) {
  request_.compile.model.contract.names =
      WriteText("names.txt", "square\ncircle\ntriangle\ncross\n");
  const auto is_swap = AllOf(StartsWith("FAIL"), HasSubstr("'circle'"),
                             HasSubstr("'square'"), HasSubstr("swapped"));
  EXPECT_THAT(JudgeWithBoth(), is_swap);

  for (const Sample& sample : Must(LoadDataset(request_.data)).samples) {
    std::string lines;
    for (const LabelledBox& box : sample.boxes) {
      absl::StrAppend(
          &lines, box.label, " ", (box.x + box.width / 2) / sample.width, " ",
          (box.y + box.height / 2) / sample.height, " ",
          box.width / sample.width, " ", box.height / sample.height, "\n");
    }
    WriteText("val/labels/" + sample.path.stem().string() + ".txt", lines);
  }
  request_.data = directory_ / "val";
  EXPECT_THAT(JudgeWithBoth(), is_swap);
}

TEST_F(AccuracyVerdictTest, DuplicatesAndResavedCalibrationImagesAreLeftOut) {
  ASSERT_THAT(WriteShapes(directory_ / "calib", 3, 1), IsOk());
  request_.compile.calibration = directory_ / "calib/images";
  request_.compile.options.precision = Precision::kInt8;
  const Image original =
      Must(ReadImage(Must(LoadDataset(request_.data)).samples[0].path));
  AddImage("copy.png", original, 0);
  AddImage("copy.jpg", original, 0);
  // Calibrates on two of the set's images, in other formats.
  for (const int index : {1, 2}) {
    const Image image =
        Must(ReadImage(Must(LoadDataset(request_.data)).samples[index].path));
    ASSERT_THAT(WriteImage(request_.compile.calibration /
                               (index == 1 ? "a.bmp" : "b.jpg"),
                           image.view()),
                IsOk());
  }
  JudgeWithBoth();
  EXPECT_EQ(accuracy_.images(), 22);
  EXPECT_EQ(verification_.accuracy.drop.image_count, 22);
  EXPECT_EQ(verification_.calibrated_on.size(), 2);
  ASSERT_EQ(accuracy_.excluded_size(), 2);
  EXPECT_THAT(accuracy_.excluded(1).examples(),
              testing::ElementsAre("copy.png", "copy.jpg"));
}

TEST_F(AccuracyVerdictTest, TooFewDistinctImagesAreRefusedBeforeCompiling) {
  ASSERT_THAT(WriteShapes(directory_ / "val", 1, 2), IsOk());
  const Image image =
      Must(ReadImage(Must(LoadDataset(request_.data)).samples[0].path));
  for (int i = 0; i < 20; ++i)
    AddImage(absl::StrCat("copy", i, ".bmp"), image, 0);
  // Compiling would fail for lack of --calib.
  request_.compile.options.precision = Precision::kInt8;
  EXPECT_THAT(farm::PrepareCandidate(request_), FailsWith("20 duplicates"));
  EXPECT_EQ(Must(Verify({.model = request_.compile.model,
                         .source = request_.compile.model.path,
                         .data = request_.data,
                         .quick = true}))
                .decision.verdict,
            Verdict::kInconclusive);
}

TEST_F(AccuracyVerdictTest, MinScoresAreGatedOrRefused) {
  request_.policy = WriteText(
      "policy.yaml", "min_score: 0.5\nmin_score_by_class: {cross: 1}\n");
  verify_.budget = 0.05;
  verify_.min_score = 0.5;
  verify_.min_score_by_class = {{"cross", 1}};
  EXPECT_THAT(JudgeWithBoth(),
              AllOf(StartsWith("FAIL"), HasSubstr("class 'cross'")));

  request_.compile.options.precision = Precision::kInt8;
  WriteText("policy.yaml", "min_score_by_class: {cros: 0.5}\n");
  EXPECT_THAT(farm::PrepareCandidate(request_), FailsWith("class 'cros'"));
  WriteText("policy.yaml", "min_score_by_size: {large: 0.5}\n");
  EXPECT_THAT(farm::PrepareCandidate(request_), FailsWith("no large objects"));
}

TEST_F(AccuracyVerdictTest, EmbeddingIsJudgedByItsSimilarity) {
  onnx::ModelProto model;
  ASSERT_TRUE(onnx::OnnxParser::Parse(model, R"(
      <ir_version: 8, opset_import: ["" : 17]>
      embed (float[1, 3, 32, 32] x) => (float[1, 48] y) {
        pooled = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(x)
        flat = Flatten(pooled)
        y = LpNormalization<axis = 1, p = 2>(flat)
      })")
                  .IsOK());
  request_.compile.model = {
      .path = WriteText("embed.onnx", model.SerializeAsString()),
      .contract = {.color = "rgb", .resize = "stretch"}};
  EXPECT_THAT(JudgeWithBoth(),
              AllOf(StartsWith("PASS"), HasSubstr("embedding similarity")));

  // The model swaps the channels, and the reference does not.
  verify_.model.contract = request_.compile.model.contract;
  verify_.quick = false;
  request_.compile.model.contract.color = "bgr";
  WriteText("model.kiln", Must(farm::PrepareCandidate(request_)).model.bytes);
  EXPECT_EQ(Must(Verify(verify_)).decision.verdict, Verdict::kFail);
}

}  // namespace
}  // namespace kiln
