#include "verify/evaluation/evaluation.h"

#include <string>
#include <vector>

#include "base/file.h"
#include "base/sha256.h"
#include "base/testing.h"
#include "examples/shapes.h"
#include "runtime/format/npy.h"
#include "verify/evaluation/class_map.h"
#include "verify/evaluation/model_pair.h"
#include "verify/evaluation/saved_outputs.h"
#include "vision/core/pipeline.h"
#include "vision/io/image_file.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;

constexpr char kShapesModel[] = "examples/shapes.onnx";

class EvaluationTest : public testing::Test {
 protected:
  EvaluationTest() {
    CHECK_OK(WriteShapes(TestFolder(), 12, 1));
    dataset_ = Must(LoadDataset(TestFolder() / "instances.json"));
  }

  static double GetScore(const Scorer& scorer) {
    return scorer.Scores()[0].value;
  }

  double EvaluateScore(const EvaluationCandidate& candidate) const {
    return Must(EvaluateCandidate(candidate, {}, dataset_)).scores[0].value;
  }

  const ContractRequest wrong_flags_ = {.mean = {127.5}, .std = {127.5}};
  const std::shared_ptr<const Model> healthy_ = Must(OpenModel({kShapesModel}));
  const std::shared_ptr<const Model> misfed_ =
      Must(OpenModel({.path = kShapesModel, .contract = wrong_flags_}));
  Dataset dataset_;
};

TEST_F(EvaluationTest, PredictionsEqualThePipelinesOnAnyThreadCount) {
  Pipeline pipeline =
      Must(Pipeline::Create(healthy_, {.decode = kScoringDecode}));
  // The last two share a session, with different preprocessing.
  const std::vector<EvaluationCandidate> candidates = {
      {healthy_},
      {.model = misfed_, .preprocess = healthy_->metadata().preprocess()},
      {misfed_}};
  for (const EvaluatorOptions& options :
       {EvaluatorOptions{.threads = 1},
        {.threads = 3, .measure_output_errors = true}}) {
    const DatasetPredictions run =
        Must(RunCandidates(candidates, dataset_, options));
    for (size_t i = 0; i < dataset_.samples.size(); ++i) {
      const Results expected =
          Must(pipeline.Run(Must(ReadImage(dataset_.samples[i].path)).view()));
      ASSERT_FALSE(expected.detections.empty());
      for (const int k : {0, 1}) {
        EXPECT_TRUE(std::ranges::equal(
            run.predictions[k].boxes[i], expected.detections,
            [](const LabelledBox& box, const Detection& detection) {
              return box.x == detection.box.left &&
                     box.height == detection.box.height() &&
                     box.score == detection.score &&
                     box.label == detection.label;
            }));
      }
    }
    ASSERT_EQ(run.predictions[1].output_errors.size(),
              options.measure_output_errors ? 1 : 0);
    if (!options.measure_output_errors) continue;
    EXPECT_EQ(run.predictions[1].output_errors[0].max_abs(), 0);
    EXPECT_GT(run.predictions[2].output_errors[0].max_abs(), 0);
  }
}

TEST_F(EvaluationTest, ReferenceGetsTheBestPreprocessingWhereverItComesFrom) {
  const double best_score = EvaluateScore({healthy_});
  ASSERT_LT(EvaluateScore({misfed_}), 0.8 * best_score);
  // Each bit gives the right preprocessing to the source, the flags or the
  // model.
  for (int bits = 1; bits < 8; ++bits) {
    const auto select = [&](int bit) {
      return (bits & bit) != 0 ? healthy_ : misfed_;
    };
    const CandidateComparison comparison = Must(CompareWithReference(
        {select(4)},
        CreateReference(select(2), select(1)->metadata().preprocess(),
                        select(4).get()),
        dataset_, {}));
    EXPECT_EQ(GetScore(*comparison.reference_scorer), best_score) << bits;
    EXPECT_EQ(comparison.reference.GetPreprocess().mean(0), 0) << bits;
  }
}

TEST_F(EvaluationTest, FlagsDoNotHideTheSourcesPreprocessing) {
  const ModelPair pair = Must(OpenModelPair(
      {.path = kShapesModel, .contract = wrong_flags_}, kShapesModel));
  ASSERT_EQ(pair.reference.preprocess_choices.size(), 2);
  const Evaluation result =
      Must(EvaluateCandidate({pair.model}, pair.reference, dataset_));
  EXPECT_EQ(result.accuracy->drop.reference, EvaluateScore({healthy_}));
  EXPECT_GT(result.accuracy->drop.low, 0);
  // These compare the two models on the same input tensors.
  EXPECT_EQ(result.output_errors[0].max_abs(), 0);
  EXPECT_NEAR(result.agreement[0].value, 1, 1e-9);

  EXPECT_EQ(Must(OpenModelPair({kShapesModel}, kShapesModel))
                .reference.preprocess_choices.size(),
            1);
}

TEST_F(EvaluationTest, UnlabelledSetUsesTheNominalReference) {
  const CandidateComparison comparison = Must(CompareWithReference(
      {misfed_}, CreateReference(healthy_, std::nullopt, misfed_.get()),
      Must(LoadDataset(TestFolder() / "images")), {}));
  EXPECT_FALSE(comparison.labelled);
  EXPECT_NEAR(GetScore(*comparison.reference_scorer), 1, 1e-9);
  EXPECT_LT(GetScore(*comparison.candidate_scorer), 0.8);
}

TEST_F(EvaluationTest, ReferenceHasNoCamera) {
  const auto model =
      Must(OpenModel({.path = kShapesModel,
                      .contract = {.camera = "nv12", .yuv = "bt601-limited"}}));
  const Reference reference = CreateReference(model, std::nullopt, model.get());
  EXPECT_FALSE(reference.nominal.GetPreprocess().has_camera());
  ASSERT_EQ(reference.preprocess_choices.size(), 1);
  EXPECT_FALSE(reference.preprocess_choices[0].has_camera());
}

TEST_F(EvaluationTest, ExcludesCalibrationAndTuningImages) {
  const auto hash = [&](int i) {
    return Sha256(Must(ReadFile(dataset_.samples[i].path)));
  };
  Source source = Must(ImportSource({kShapesModel}));
  source.metadata.mutable_provenance()->add_calibration_sha256(hash(1));
  source.metadata.mutable_provenance()->add_tuning_sha256(hash(4));
  const CandidateComparison comparison =
      Must(CompareWithReference({Must(CompileFloatModel(source))}, {{healthy_}},
                                dataset_, {}, {.hashes = {hash(7)}}));
  EXPECT_THAT(comparison.selection.calibration, ElementsAre(1, 4, 7));
  EXPECT_EQ(comparison.candidate_scorer->pictures(), 9);
}

TEST_F(EvaluationTest, SavedOutputsReplaceInference) {
  const SavedOutputs saved = {TestFolder() / "saved"};
  Pipeline pipeline = Must(Pipeline::Create(misfed_));
  for (const Sample& sample : std::span(dataset_.samples).subspan(1)) {
    std::span<const TensorView> outputs;
    Must(pipeline.Run(Must(ReadImage(sample.path)).view(), &outputs));
    ASSERT_THAT(WriteFile(saved.folder / sample.path.stem() / "0.npy",
                          NpyBytes(outputs[0])),
                IsOk());
  }
  const std::filesystem::path missing = dataset_.samples[0].path;
  EXPECT_THAT(Must(saved.RemoveMissingSamples(1, dataset_)),
              ElementsAre(missing));
  EXPECT_EQ(EvaluateScore({.model = healthy_, .saved_outputs = &saved}),
            EvaluateScore({misfed_}));
}

TEST_F(EvaluationTest, RejectsDatasetsThatDoNotMatchTheModel) {
  Dataset dataset = dataset_;
  dataset.geometry = Geometry::kMasks;
  EXPECT_THAT(EvaluateCandidate({healthy_}, {}, dataset),
              FailsWith("gives no masks"));
  dataset = dataset_;
  ++dataset.samples[3].width;
  EXPECT_THAT(EvaluateCandidate({healthy_}, {}, dataset),
              FailsWith("but the labels say"));
  dataset.labels = Dataset::Labels::kClasses;
  EXPECT_THAT(EvaluateCandidate({healthy_}, {}, dataset),
              FailsWith("has no boxes"));
}

absl::StatusOr<std::vector<int>> MapThreeClasses(
    const std::vector<std::string>& model_names,
    const std::vector<std::string>& set_names, int label) {
  format::Metadata model;
  model.mutable_decoder()->set_classes(3);
  model.mutable_class_names()->Assign(model_names.begin(), model_names.end());
  return MapClasses(model,
                    {.samples = {{.label = label}}, .class_names = set_names});
}

TEST(ClassMapTest, ByNameThenByPositionOrElseAnError) {
  EXPECT_THAT(Must(MapThreeClasses({"a", "b", "c"}, {"unused", "c"}, 1)),
              ElementsAre(2, 3, 1));
  EXPECT_THAT(Must(MapThreeClasses({"a", "b", "c"}, {"a", "bee", "c"}, 1)),
              ElementsAre(0, 1, 2));
  EXPECT_THAT(Must(MapThreeClasses({}, {"x", "y", "z"}, 1)),
              ElementsAre(0, 1, 2));
  EXPECT_THAT(MapThreeClasses({"a", "b", "c"}, {"c", "bee", "a"}, 1),
              FailsWith("'bee'"));
  EXPECT_THAT(MapThreeClasses({}, {"x", "y"}, 1), FailsWith("--names"));
  EXPECT_THAT(MapThreeClasses({}, {}, 3), FailsWith("0 to 2"));
}

}  // namespace
}  // namespace kiln
