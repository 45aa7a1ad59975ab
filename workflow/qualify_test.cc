// `qualify` and `verify` must reach the same accuracy verdict.

#include "workflow/qualify.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/testing.h"
#include "examples/shapes.h"
#include "farm/report/report.h"
#include "nlohmann/json.hpp"
#include "workflow/evaluate.h"
#include "workflow/verify.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;

class SameVerdictTest : public testing::Test {
 protected:
  static constexpr double kBudget = 0.1;

  SameVerdictTest() {
    CHECK_OK(WriteShapes(TestFolder() / "calib", 8, 1));
    CHECK_OK(WriteShapes(TestFolder() / "val", 40, 2));
    job_.compile.model.path = "examples/shapes.onnx";
    job_.compile.calibration = TestFolder() / "calib/images";
    job_.compile.options.threads = 1;
    job_.data = TestFolder() / "val/instances.json";
    job_.policy = TestFolder() / "policy.yaml";
    CHECK_OK(WriteFile(job_.policy, absl::StrCat("max_accuracy_drop_percent: ",
                                                 100 * kBudget)));
    job_.duration = absl::Seconds(1);
    job_.output_directory = TestFolder() / "out";
  }

  static ContractRequest GetWrongFlags() {
    return {.mean = {127.5}, .std = {127.5}};
  }

  // Returns report.json.
  nlohmann::json RunQualify() {
    return nlohmann::json::parse(ToJson(Must(Qualify({job_}))));
  }

  std::filesystem::path GetQualifiedFile() const {
    return job_.output_directory / (job_.runner == "kiln"
                                        ? "evidence/model.kiln"
                                        : job_.artifact.native());
  }

  void ExpectVerifyAgrees(const nlohmann::json& report,
                          const ContractRequest& flags = {}) {
    const Verification result =
        Must(Verify({.model = {.path = GetQualifiedFile(), .contract = flags},
                     .source = job_.compile.model.path,
                     .data = job_.data,
                     .geometry = job_.geometry,
                     .budget = kBudget,
                     .quick = true}));
    const Drop& drop = result.accuracy.drop;
    const nlohmann::json& accuracy = report["accuracy"];
    EXPECT_EQ(report["gates"][0]["id"], "accuracy_drop");
    EXPECT_EQ(report["gates"][0]["verdict"].get<std::string>(),
              VerdictName(result.decision.verdict));
    EXPECT_EQ(accuracy["images"], drop.image_count);
    EXPECT_EQ(accuracy["source"], drop.reference);
    // Another runner rounds its floats differently.
    const double tolerance = job_.runner == "kiln" ? 0 : 0.01;
    EXPECT_NEAR(accuracy["compiled"], drop.candidate, tolerance);
    EXPECT_NEAR(accuracy["drop_low"], drop.low, tolerance);
    EXPECT_NEAR(accuracy["drop_high"], drop.high, tolerance);
  }

  farm::QualificationRequest job_;
};

TEST_F(SameVerdictTest, HealthyModelPassesBoth) {
  const nlohmann::json report = RunQualify();
  EXPECT_EQ(report["verdict"], "PASS") << report["cause"];
  ExpectVerifyAgrees(report);
}

TEST_F(SameVerdictTest, WrongNormalizationFailsBoth) {
  job_.compile.model.contract = GetWrongFlags();
  const nlohmann::json report = RunQualify();
  EXPECT_EQ(report["verdict"], "FAIL");
  EXPECT_THAT(report["cause"].get<std::string>(), HasSubstr("--mean 127.5"));
  EXPECT_EQ(Must(farm::CheckReport(job_.output_directory)).verdict,
            Verdict::kFail);
  ExpectVerifyAgrees(report);
  ExpectVerifyAgrees(report, GetWrongFlags());
  const EvaluateResult evaluated =
      Must(Evaluate({.model = {GetQualifiedFile()},
                     .data = job_.data,
                     .reference = job_.compile.model.path}));
  EXPECT_EQ(report["accuracy"]["drop_low"],
            evaluated.evaluation.accuracy->drop.low);

  // As an artifact, the file carries the wrong flags itself.
  job_.artifact = GetQualifiedFile();
  job_.compile.model.contract = {};
  job_.output_directory = TestFolder() / "artifact";
  EXPECT_EQ(RunQualify()["accuracy"], report["accuracy"]);
}

TEST_F(SameVerdictTest, WrongNormalizationFailsOnAnotherRunner) {
  job_.runner = "onnxruntime";
  job_.artifact = std::filesystem::absolute(job_.compile.model.path);
  const nlohmann::json control = RunQualify();
  EXPECT_EQ(control["verdict"], "PASS") << control["cause"];
  ExpectVerifyAgrees(control);

  job_.compile.model.contract = GetWrongFlags();
  const nlohmann::json report = RunQualify();
  EXPECT_EQ(report["verdict"], "FAIL");
  ExpectVerifyAgrees(report, GetWrongFlags());
}

// A metadata_props entry of an ONNX file.
std::string EncodeProperty(std::string_view key, std::string_view value) {
  const auto encode = [](char tag, std::string_view bytes) {
    return absl::StrCat(std::string{tag, static_cast<char>(bytes.size())},
                        bytes);
  };
  return encode('\x72', encode('\x0a', key) + encode('\x12', value));
}

TEST_F(SameVerdictTest, KeypointsAreJudgedByBoth) {
  // Reads the detector's four classes as one class and one keypoint, which is
  // therefore always near the origin.
  job_.compile.model.path = TestFolder() / "pose.onnx";
  ASSERT_THAT(WriteFile(job_.compile.model.path,
                        absl::StrCat(absl::StrReplaceAll(
                                         Must(ReadFile("examples/shapes.onnx")),
                                         {{"\n\x04task", "\n\x04old1"},
                                          {"\n\x05names", "\n\x05old_2"}}),
                                     EncodeProperty("task", "pose"),
                                     EncodeProperty("kpt_shape", "[1, 3]"),
                                     EncodeProperty("names", "{0: 'circle'}"))),
              IsOk());
  nlohmann::json labels = nlohmann::json::parse(Must(ReadFile(job_.data)));
  labels["categories"] = nlohmann::json::array({labels["categories"][0]});
  auto& annotations = labels["annotations"].get_ref<nlohmann::json::array_t&>();
  std::erase_if(annotations,
                [](const auto& entry) { return entry["category_id"] != 1; });
  for (nlohmann::json& annotation : annotations)
    annotation["keypoints"] = {12, 12, 2};
  ASSERT_THAT(WriteFile(job_.data, labels.dump()), IsOk());

  const nlohmann::json boxes = RunQualify();
  job_.geometry = Geometry::kKeypoints;
  const nlohmann::json keypoints = RunQualify();
  ExpectVerifyAgrees(keypoints);
  EXPECT_GT(keypoints["accuracy"]["source"], 0);
  EXPECT_NE(keypoints["accuracy"]["source"], boxes["accuracy"]["source"]);
  EXPECT_NE(keypoints["accuracy"]["data_sha256"],
            boxes["accuracy"]["data_sha256"]);
  EXPECT_THAT(Must(ReadFile(job_.output_directory / "report.html")),
              HasSubstr("keypoint mAP50-95"));

  job_.runner = "onnxruntime";
  job_.artifact = job_.compile.model.path;
  const nlohmann::json on_board = RunQualify();
  ExpectVerifyAgrees(on_board);
  EXPECT_EQ(on_board["accuracy"]["source"], keypoints["accuracy"]["source"]);

  job_.runner = "kiln";
  job_.artifact.clear();
  job_.compile.model.path = "examples/shapes.onnx";
  job_.compile.calibration = "not read";
  EXPECT_THAT(Qualify({job_}), FailsWith("gives no keypoints"));
}

}  // namespace
}  // namespace kiln
