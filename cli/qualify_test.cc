#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "cli/testing.h"

namespace kiln {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

// Any other line of standard error is a warning, so a new message must either
// reach the report or be listed here.
bool IsStatusLine(const std::string& line) {
  return line.starts_with("Soaking") || line.starts_with("mAP50-95 is ") ||
         line.starts_with("Waiting for boards") || line.ends_with(" elapsed");
}

TEST_F(CliTest, ReportHasReleaseSetupAndEveryWarningOfTerminal) {
  ASSERT_THAT(WriteShapes(folder_ / "holdout", 24, 2), IsOk());
  Put("lenient.yaml", "max_accuracy_drop_percent: 40");
  Put("kiln.yaml", "model_parameters:\n  layer_out_dump: False\n");
  const std::string command =
      "qualify m.onnx --calib val/images --data holdout/instances.json "
      "--policy lenient.yaml --duration 1s --threads 1 -o report ";
  ExpectRefusal(command + "--release-name " + std::string(201, 'x'),
                "--release-name");
  const nlohmann::json report =
      Ask(command +
          "--config kiln.yaml --release-name camera --release-version 1.10");
  EXPECT_EQ(report["release"],
            nlohmann::json({{"name", "camera"}, {"version", "1.10"}}));

  std::vector<std::string> shown =
      absl::StrSplit(Get("err"), '\n', absl::SkipEmpty());
  std::erase_if(shown, IsStatusLine);
  EXPECT_EQ(report["warnings"], shown);
  EXPECT_THAT(shown, Contains(HasSubstr("have no meaning")));
  EXPECT_THAT(shown, Contains(HasSubstr("Calibration set")));

  for (const nlohmann::json& item : report["setup"])
    EXPECT_TRUE(item["text"].is_string()) << item;
  EXPECT_THAT(report["setup"].dump(), HasSubstr("8 images in images"));
  EXPECT_EQ(report["accuracy"]["class_pairing"], "name");
  EXPECT_EQ(report["boards"][0]["score"]["images"], 24);
  EXPECT_TRUE(report["accuracy"]["at_threshold"]["recall"].is_object());
}

}  // namespace
}  // namespace kiln
