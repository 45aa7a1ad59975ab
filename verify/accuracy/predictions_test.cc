#include "verify/accuracy/predictions.h"

#include "base/testing.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

TEST(ResultConverterTest, MapsLabelsAndConvertsCornersToSizes) {
  Predictions predictions(2);
  ResultConverter{{7, 5}}.Convert(
      {.detections = {{{1, 2, 4, 8}, 0.5, 1}}, .classes = {{0, 0.25}}}, 1,
      predictions);
  EXPECT_TRUE(predictions.boxes[0].empty());
  EXPECT_THAT(predictions.boxes[1],
              ElementsAre(FieldsAre(1, 2, 3, 6, 5, 18, false, 0.5, nullptr)));
  EXPECT_THAT(predictions.classes[1], ElementsAre(ClassScore{7, 0.25}));
}

// One exact box, with a 4x4 mask and a keypoint at horizontal offset `x`.
Predictions CreateObject(Geometry geometry, int x) {
  const Results results = {.detections = {{{0, 0, 40, 40}, 0.9}},
                           .masks = {{x, 0, 4, 4, std::vector<uint8_t>(16, 1)}},
                           .keypoints = {{{static_cast<float>(x), 0, 0.9}}}};
  Predictions predictions(1);
  ResultConverter{{0}, geometry}.Convert(results, 0, predictions, 300, 300);
  return predictions;
}

TEST(EvaluationSetTest, GeometrySelectsWhatIsMatched) {
  for (const Geometry geometry :
       {Geometry::kBoxes, Geometry::kMasks, Geometry::kKeypoints}) {
    const EvaluationSet set = {Dataset::Labels::kBoxes, geometry,
                               CreatePseudoLabels(CreateObject(geometry, 0)),
                               1};
    EXPECT_NEAR(set.CreateScorer(CreateObject(geometry, 0))->Scores()[0].value,
                1, 1e-9);
    EXPECT_NEAR(
        set.CreateScorer(CreateObject(geometry, 200))->Scores()[0].value,
        geometry == Geometry::kBoxes ? 1 : 0, 1e-9);
  }
}

TEST(EvaluationSetTest, ScoresOnlyItsImageIndices) {
  Predictions truth(3);
  truth.classes = {{{0}}, {{1}}, {{2}}};
  Predictions predictions = truth;
  predictions.classes[1] = {{2}, {1}};
  EvaluationSet set = {Dataset::Labels::kClasses, Geometry::kBoxes, truth, 1};
  EXPECT_DOUBLE_EQ(
      CompareScores(*set.CreateScorer(truth), *set.CreateScorer(predictions), 1)
          .drop.drop,
      1.0 / 3);
  set.image_indices = {0, 2};
  const Drop drop =
      CompareScores(*set.CreateScorer(truth), *set.CreateScorer(predictions), 1)
          .drop;
  EXPECT_EQ(drop.drop, 0);
  EXPECT_EQ(drop.image_count, 2);
}

TEST(PseudoLabelsTest, KeepsConfidentBoxesWithArea) {
  Predictions reference(1);
  ResultConverter{{0, 1, 2}}.Convert({.detections = {{{0, 0, 0, 9}, 0.9, 0},
                                                     {{0, 0, 9, 9}, 0.25, 1},
                                                     {{0, 0, 9, 9}, 0.24, 2}}},
                                     0, reference);
  EXPECT_THAT(CreatePseudoLabels(reference).boxes[0],
              ElementsAre(testing::Field(&LabelledBox::label, 1)));
}

}  // namespace
}  // namespace kiln
