// `verify`, `compare` and `layers`, as users run them.

#include <string>
#include <vector>

#include "cli/testing.h"
#include "runtime/format/npy.h"

namespace kiln {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class VerifyTest : public CliTest {
 protected:
  Json Ask(const std::string& arguments, int status = 0) {
    EXPECT_EQ(Kiln(arguments + " --json"), status) << Get("err");
    return Json::parse(Get("out"));
  }
  Json Verify(const std::string& arguments, int status) {
    return Ask("verify --against m.onnx --data val/instances.json " + arguments,
               status);
  }
  void PutFloats(const std::string& name, const std::vector<float>& values) {
    Put(name, NpyBytes(Tensor::Floats({std::ssize(values)}, values).view()));
  }
};

std::vector<std::string> Each(const Json& list, const char* key) {
  std::vector<std::string> values;
  for (const Json& entry : list) values.push_back(entry[key]);
  return values;
}

TEST_F(VerifyTest, SplitsTheDropAndCuresTheWorstLayer) {
  // The first three pictures of a seed are the same however many are drawn.
  ASSERT_THAT(WriteShapes(folder_ / "calib", 3, 1), IsOk());
  const std::string compile = "compile m.onnx --calib calib/images -o m.kiln ";
  Ask(compile);
  const Json result = Verify("m.kiln", 3);
  EXPECT_EQ(result["verdict"], "INCONCLUSIVE");
  EXPECT_EQ(result["images"], 5);
  EXPECT_EQ(result["calibrated_on"].size(), 3);
  EXPECT_GE(result["more_images"], 15);
  EXPECT_THAT(Each(result["stages"], "name"),
              ElementsAre("image_decoding", "resizing", "nv12_conversion",
                          "weight_rounding", "activation_rounding", "device"));
  EXPECT_TRUE(result["stages"][5]["drop"].is_null());
  // The model with only its weights rounded is a working one.
  EXPECT_NEAR(result["stages"][3]["score"], result["reference"]["map50_95"],
              0.1);

  const Json& layers = result["layers"];
  ASSERT_GT(layers.size(), 20);
  const Json& worst = layers[0];
  EXPECT_GT(worst["isolated"], 0.005);
  EXPECT_LT(worst["isolated"], 0.5);
  const std::string cure = result["cure"];
  Ask(compile + cure.substr(cure.find("--")));
  const Json cured = Verify("m.kiln", 3)["layers"];
  const auto same = std::ranges::find_if(
      cured, [&](const Json& layer) { return layer["name"] == worst["name"]; });
  ASSERT_NE(same, cured.end());
  EXPECT_LT((*same)["isolated"], worst["isolated"].get<double>() * 0.7);

  Ask("export m.kiln -o qdq.onnx");
  EXPECT_EQ(Ask("check qdq.onnx")["findings"].size(), 0);
  const Json exported = Verify("qdq.onnx", 3)["layers"];
  ASSERT_GT(exported.size(), 20);
  EXPECT_LT(exported[0]["isolated"], 0.5);
}

TEST_F(VerifyTest, BlamesPreprocessingThatIsNotTheSources) {
  Ask("compile m.onnx --precision float --color bgr --mean 255 -o '<b>.kiln'");
  const Json result = Verify("'<b>.kiln' --html page.html", 1);
  EXPECT_THAT(Each(result["findings"], "kind"),
              ElementsAre("swapped_channels", "wrong_mean"));
  EXPECT_EQ(result["stages"][2]["name"], "normalization");
  EXPECT_EQ(result["stages"][2]["drop"], result["drop"]);
  const std::string page = Get("page.html");
  EXPECT_THAT(page, HasSubstr("&lt;b&gt;.kiln"));
  EXPECT_THAT(page, Not(HasSubstr("<b>.kiln")));
  EXPECT_THAT(page, HasSubstr("data:image/jpeg;base64,/9j/"));
}

TEST_F(VerifyTest, MeasuresEachChangeOfPreprocessing) {
  Ask("compile m.onnx --precision float -o m.kiln --pad 0 --filter "
      "pillow-nearest --camera nv12 --yuv bt601-limited");
  const Json result = Verify("m.kiln --scaled-decode", 3);
  const Json& stages = result["stages"];
  EXPECT_THAT(stages[1]["change"].dump(), HasSubstr("--filter pillow-nearest"));
  EXPECT_EQ(stages[2]["change"], "through NV12");
  EXPECT_EQ(stages[2]["score"], result["scores"]["map50_95"]);
  EXPECT_EQ(stages[2]["score"],
            Ask("eval m.kiln --data val/instances.json")["map50_95"]);
  EXPECT_EQ(stages[0]["score"],
            Ask("eval m.onnx --data val/instances.json")["map50_95"]);
  EXPECT_FALSE(result["pictures"].empty());
}

TEST_F(VerifyTest, JudgesSavedOutputsAndSetsWithNoLabels) {
  ASSERT_THAT(WriteShapes(folder_ / "val", 21, 1), IsOk());
  Ask("run m.onnx val/images --save-outputs board");
  EXPECT_EQ(Verify("board", 0)["drop"]["high"], 0);
  std::filesystem::remove_all(
      std::filesystem::directory_iterator(folder_ / "board")->path());
  const Json partial = Verify("board --quick", 3);
  EXPECT_EQ(partial["checks"][1]["id"], "missing_outputs");
  const Json unlabelled =
      Ask("verify m.onnx --against m.onnx --data val/images");
  EXPECT_EQ(unlabelled["truth"], "float_model");
  EXPECT_EQ(unlabelled["scores"]["map50_95"], 1);

  Ask("run m.onnx val/images --mean 127.5 --std 127.5 --save-outputs board");
  const Json result = Verify("m.onnx --device-outputs board", 1);
  EXPECT_EQ(result["stages"].back()["drop"], result["drop"]);
  EXPECT_THAT(Each(result["findings"], "kind"),
              ElementsAre("wrong_mean", "wrong_std"));

  const std::string rest = " --against m.onnx --data val/instances.json";
  ExpectRefusal("verify val" + rest, "has outputs for no picture");
  EXPECT_EQ(Verify("m.onnx --calib val/images --html none.html", 3)["images"],
            0);
  ExpectRefusal("verify board --budget 0.02" + rest, "percentage");
  ExpectRefusal("verify board --min-score 35" + rest, "--min-score");
  ExpectRefusal("verify board --min-size-score tiny=0.1" + rest, "small=0.1");
  ExpectRefusal("verify board --min-class-score cat=0.1" + rest, "class 'cat'");
  ExpectRefusal("verify board --iou-type segm" + rest, "'segmentation'");
  for (const auto& entry :
       std::filesystem::directory_iterator(folder_ / "board"))
    PutFloats(entry.path() / "0.npy", {1, 2});
  ExpectRefusal("verify board" + rest, "0.npy: is 2, but output");
}

TEST_F(VerifyTest, FindsTheFirstLayerThatABoardGetsWrong) {
  Ask("compile m.onnx --precision float -o m.kiln");
  Ask("layers m.kiln --save-layers board");
  Tensor layer = Must(ReadNpy(folder_ / "board/layer-0007.npy"));
  layer.Set(3, layer.Get(3) + 1);
  Put("board/layer-0007.npy", NpyBytes(layer.view()));
  const Json pairs = Ask("layers m.kiln --board board", 1)["pairs"];
  EXPECT_EQ(pairs[0]["differing"], 0);
  EXPECT_GT(pairs[0]["compared"], 20);
  for (const Json& pair : {pairs[1], pairs[2]}) {
    EXPECT_EQ(pair["differing"], 1);
    EXPECT_EQ(pair["first"]["layer"], 7);
    EXPECT_EQ(pair["first"]["index"], Json({0, 0, 0, 3}));
  }
  Put("board/kiln-layers.txt", "kiln-layers 1\nmodel 0-1\nisa neon\n");
  ExpectRefusal("layers m.kiln --board board", "another model");
}

TEST_F(VerifyTest, ComparesByThePrecisionStandard) {
  PutFloats("a.npy", {1.1, 2, 0, -4.16});
  PutFloats("g.npy", {1, 2, 0, -4});
  PutFloats("b.npy", {1.05, 2.1, 0, -4.1});
  const std::string three = "compare a.npy g.npy --third-party b.npy";
  EXPECT_TRUE(Ask(three)["is_pass"].is_null());
  EXPECT_EQ(Ask(three + " --level L1")["is_pass"], true);
  const Json strict = Ask(three + " --level L2", 1);
  EXPECT_EQ(strict["comparison_method"], "dual_benchmark");
  EXPECT_EQ(strict["precision_level"], "L2");
  EXPECT_EQ(strict["rmse_pass"], false);
  EXPECT_EQ(strict["thresholds_used"]["rmse_ratio"], 1.2);
  ExpectRefusal(three + " --level L3", "L0, L1, L2");

  Put("q.bin", "\x0c\x0f\x0a\x02");
  const std::string raw =
      "compare q.bin g.npy --dtype uint8 --scale 0.5 --zero-point 10";
  EXPECT_EQ(Ask(raw)["max_abs_error"], 0.5);
  EXPECT_EQ(Ask(raw + " --input-dtype float16")["max_abs_error"], 1);
  Ask(raw + " --input-dtype int8", 1);
  ExpectRefusal(raw + " --shape 2x2", "[2x2]");
}

}  // namespace
}  // namespace kiln
