#include "verify/diagnose/diagnosis.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/testing.h"
#include "compiler/compile.h"
#include "examples/shapes.h"
#include "verify/diagnose/disagreements.h"
#include "verify/diagnose/preprocessing_mismatch.h"
#include "verify/diagnose/shared_scale.h"
#include "verify/evaluation/assessment.h"
#include "verify/evaluation/suspects.h"
#include "vision/core/preprocess.h"
#include "vision/io/image_file.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr char kShapesModel[] = "examples/shapes.onnx";

std::vector<std::string> GetKinds(const std::vector<Cause>& causes) {
  std::vector<std::string> kinds;
  for (const Cause& cause : causes) kinds.push_back(cause.kind);
  return kinds;
}

class DiagnosisTest : public testing::Test {
 protected:
  DiagnosisTest() {
    CHECK_OK(WriteShapes(TestFolder(), 12, 1));
    dataset_ = Must(LoadDataset(TestFolder() / "instances.json"));
  }

  static EvaluationCandidate OpenFloat(const ContractRequest& flags = {}) {
    return {Must(OpenModel({.path = kShapesModel, .contract = flags}))};
  }

  ModelPair Quantize(const ContractRequest& flags = {}) const {
    const Source source =
        Must(ImportSource({.path = kShapesModel, .contract = flags}));
    const auto load = [&](int64_t i) -> absl::StatusOr<std::vector<Tensor>> {
      Preprocessor preprocessor =
          Must(Preprocessor::Create(source.metadata.preprocess()));
      Must(preprocessor.Run(Must(ReadImage(dataset_.samples[i].path)).view()));
      return std::vector{preprocessor.tensor()};
    };
    format::Metadata metadata = source.metadata;
    (*metadata.mutable_provenance()->mutable_options())["precision"] = "int8";
    const auto model = Must(Model::FromBytes(
        Must(Compile(source.model.graph, metadata, {4, load}, {}))));
    return Must(PairWithSource(model, "model", {kShapesModel}));
  }

  Verification Diagnose(const ModelPair& pair) const {
    const EvaluationCandidate deployed = {pair.model};
    const AccuracyAssessment assessment =
        Must(AssessAccuracy(deployed, pair.reference, {dataset_}, {}));
    const DiagnosisContext context = {pair, deployed, assessment.comparison,
                                      dataset_};
    Verification result = {.accuracy = assessment.measurement};
    SummarizeLoss(context, result);
    CHECK_OK(LocateLoss(context, result));
    return result;
  }

  Dataset dataset_;
};

TEST_F(DiagnosisTest, StagesSumToTheDropAndIsolateTheFault) {
  const Verification result =
      Diagnose(Quantize({.mean = {127.5}, .std = {127.5}, .pad = 100}));
  double total = 0;
  for (const Stage& stage : result.stages) {
    ASSERT_EQ(stage.drop.has_value(), stage.name != "device");
    if (!stage.drop) continue;
    total += stage.drop->drop;
    EXPECT_EQ(stage.drop->drop > 0.15, stage.name == "normalization")
        << stage.name;
  }
  EXPECT_NEAR(total, result.accuracy.drop.drop, 1e-12);
  EXPECT_EQ(result.stages[1].change, "--pad 100, not 114");
  EXPECT_THAT(GetKinds(result.findings),
              ElementsAre("wrong_mean", "wrong_std", "other_resizing"));
}

TEST_F(DiagnosisTest, IsolatedErrorFindsACorruptedLayer) {
  ModelPair pair = Quantize();
  const Verification control = Diagnose(pair);
  EXPECT_THAT(control.findings, IsEmpty());
  ASSERT_GT(control.layers.size(), 20);

  // Doubles the weights of one convolution, which makes every later layer's
  // accumulated error large too.
  Graph& graph = pair.model_graph;
  std::vector<const Node*> convolutions;
  for (const Node& node : graph.nodes) {
    if (node.op.has_conv()) convolutions.push_back(&node);
  }
  const Node& corrupted = *convolutions[3];
  for (auto& scale : graph.values[corrupted.inputs[1]].quantization.scale)
    scale *= 2;
  const Verification result = Diagnose(pair);
  const LayerError& worst =
      *std::ranges::max_element(result.layers, {}, &LayerError::isolated);
  EXPECT_EQ(worst.name, corrupted.name);
  EXPECT_THAT(result.cure, HasSubstr("--node-precision '" + corrupted.name));
  ASSERT_EQ(result.layers.size(), control.layers.size());
  for (size_t i = 0; i < result.layers.size(); ++i) {
    if (result.layers[i].name == corrupted.name) continue;
    EXPECT_NEAR(result.layers[i].isolated, control.layers[i].isolated, 1e-6);
  }
  EXPECT_GT(result.layers.back().accumulated,
            control.layers.back().accumulated);
}

TEST_F(DiagnosisTest, ExplainsOutputsByThePreprocessingThatReproducesThem) {
  EXPECT_THAT(Must(ExplainOutputs(OpenFloat(), OpenFloat(), dataset_, {})),
              IsEmpty());
  EXPECT_THAT(GetKinds(Must(ExplainOutputs(OpenFloat({.color = "bgr"}),
                                           OpenFloat(), dataset_, {}))),
              ElementsAre("swapped_channels"));
  EXPECT_THAT(GetKinds(Must(ExplainOutputs(OpenFloat({.mean = {127.5}}),
                                           OpenFloat(), dataset_, {}))),
              ElementsAre("wrong_mean"));
}

TEST(SharedScaleTest, FindsScoresConcatenatedWithPixelCoordinates) {
  Graph graph = Must(ImportSource({kShapesModel})).model.graph;
  EXPECT_THAT(FindSharedScales(graph), IsEmpty());
  Quantization& output = graph.values[graph.outputs[0]].quantization;
  output.min = 0;
  output.max = 255;
  output.zero_point = {0};
  output.scale = {0.5};
  const std::vector<SharedScale> found = FindSharedScales(graph);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].steps, 2);
  // With 16 bits the scores keep 512 levels.
  output.max = 65535;
  output.scale = {0.5 / 256};
  EXPECT_THAT(FindSharedScales(graph), IsEmpty());
}

TEST(SuspectsTest, IgnoresRoundingOfCustomaryValues) {
  format::Preprocess expected;
  expected.mutable_mean()->Resize(3, 127.5);
  expected.mutable_std()->Resize(3, 127.5);
  format::Preprocess actual = expected;
  actual.set_std(0, 128);
  EXPECT_THAT(FindMistakes(actual, expected), IsEmpty());
  const std::vector<format::Preprocess> others = OtherNormalizations(expected);
  EXPECT_EQ(others.size(), 11);
  for (const format::Preprocess& other : others)
    EXPECT_FALSE(FindMistakes(other, expected).empty());
}

TEST(DisagreementsTest, LostObjectOutranksShiftAndEqualImagesAreOmitted) {
  const Dataset dataset = {
      .samples = {{"equal"}, {"shifted"}, {"lost"}, {"excluded"}}};
  const LabelledBox box = {0, 0, 100, 100, 0, 1e4, false, 0.9};
  Predictions source(4);
  source.boxes.assign(4, {box});
  Predictions model = source;
  model.boxes[1][0].x = 3;
  model.boxes[2].clear();
  model.boxes[3].clear();
  const std::vector<Disagreement> found =
      FindDisagreements(dataset, {{0, 1, 2}}, source, model);
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].path, "lost");
  EXPECT_THAT(found[0].source.disputed, ElementsAre(true));
  EXPECT_EQ(found[1].path, "shifted");
  EXPECT_THAT(found[1].source.disputed, ElementsAre(false));
}

}  // namespace
}  // namespace kiln
