#include "farm/runners/result_comparison.h"

#include <cmath>
#include <random>
#include <vector>

#include "base/testing.h"
#include "farm/runners/stored_results.h"

namespace kiln::farm {
namespace {

using ::testing::HasSubstr;

// Centre, size, two class scores, and then any mask weight or keypoint.
using Anchor = std::vector<float>;

class ResultComparisonTest : public testing::Test {
 protected:
  static constexpr double kTolerance = 0.1;

  ResultComparisonTest() {
    contract_.mutable_preprocess()->set_width(640);
    contract_.mutable_preprocess()->set_height(640);
    decoder_.set_classes(2);
    decoder_.mutable_yolo();
    decoder_.mutable_suppression()->set_iou_threshold(0.5);
    decoder_.mutable_suppression()->set_score_threshold(0.25);
    decoder_.mutable_suppression()->set_max_detections(300);
  }

  DecodedFrame DecodeAnchors(const std::vector<Anchor>& anchors) const {
    std::vector<float> values;
    for (size_t row = 0; row < anchors[0].size(); ++row) {
      for (const Anchor& anchor : anchors) values.push_back(anchor[row]);
    }
    const Tensor head = Tensor::Floats(
        {1, std::ssize(anchors[0]), std::ssize(anchors)}, values);
    const Tensor prototypes = Tensor::Floats({1, 1, 1, 1}, std::vector{1.0f});
    return Must(DecodeStoredFrame(
        contract_, StoreOutputs({{head.view(), prototypes.view()}})));
  }

  ResultDeviation Compare(const std::vector<Anchor>& expected,
                          const std::vector<Anchor>& actual) const {
    return MeasureDeviation(contract_, DecodeAnchors(expected),
                            DecodeAnchors(actual));
  }

  DecodedFrame DecodeClasses(const std::vector<float>& scores) {
    decoder_.Clear();
    decoder_.mutable_classifier();
    const Tensor output = Tensor::Floats({std::ssize(scores)}, scores);
    return DecodeFrame(contract_, {{output.view()}});
  }

  // Overlapping boxes, with scores on both sides of the threshold.
  std::vector<Anchor> MakeCrowd(int anchor_count) {
    std::vector<Anchor> anchors(anchor_count);
    for (Anchor& anchor : anchors) {
      anchor = {Draw(200, 400), Draw(200, 400), Draw(4, 200),
                Draw(4, 200),   Draw(0, 0.9),   Draw(0.2, 0.3)};
    }
    return anchors;
  }

  float Draw(float low, float high) {
    return std::uniform_real_distribution(low, high)(random_);
  }

  format::Metadata contract_;
  format::Decoder& decoder_ = *contract_.mutable_decoder();
  std::mt19937 random_{16};
};

// The largest crowds overflow the list of candidates.
TEST_F(ResultComparisonTest, NoiseThatTipsBorderlineDetectionsIsSmall) {
  int changed_count = 0;
  for (int trial = 0; trial < 24; ++trial) {
    const std::vector<Anchor> expected = MakeCrowd(1 + trial * trial);
    std::vector<Anchor> actual = expected;
    for (Anchor& anchor : actual) {
      for (int i = 0; i < 6; ++i)
        anchor[i] += Draw(-1, 1) * (i < 4 ? .1f : .02f);
    }
    const DecodedFrame before = DecodeAnchors(expected);
    const DecodedFrame after = DecodeAnchors(actual);
    changed_count +=
        before.results.detections.size() != after.results.detections.size();
    EXPECT_LT(MeasureDeviation(contract_, before, after).error, kTolerance);
    EXPECT_EQ(MeasureDeviation(contract_, before, before).error, 0);
  }
  EXPECT_GT(changed_count, 5);
}

TEST_F(ResultComparisonTest, LargeCoordinatesDoNotHideScores) {
  const std::vector<Anchor> expected = MakeCrowd(100);
  for (const auto& [gain, offset] :
       {std::pair(0.f, 0.f), std::pair(.2f, 0.f), std::pair(1.f, .5f)}) {
    std::vector<Anchor> actual = expected;
    for (Anchor& anchor : actual) {
      for (const int row : {4, 5}) anchor[row] = anchor[row] * gain + offset;
    }
    EXPECT_GT(Compare(expected, actual).error, 0.4);
  }
}

TEST_F(ResultComparisonTest, FindsAnyChangeOfOneDetection) {
  const Anchor strong = {100, 100, 80, 80, 0.9, 0};
  const Anchor weak = {400, 400, 40, 40, 0, 0.3};
  for (const Anchor& changed :
       {Anchor{400, 400, 40, 40, 0, 0}, Anchor{400, 400, 40, 40, 0.3, 0},
        Anchor{406, 400, 40, 40, 0, 0.3}, Anchor{400, 400, 40, 40, NAN, 0.3}}) {
    EXPECT_GT(Compare({strong, weak}, {strong, changed}).error, kTolerance);
  }
  EXPECT_THAT(
      Compare({strong, {400, 400, 40, 40, 0, 0}}, {strong, weak}).description,
      HasSubstr("class 1 is new"));
}

TEST_F(ResultComparisonTest, ComparesMasks) {
  decoder_.set_mask_prototypes(1);
  const Anchor filled = {100, 100, 40, 40, 0.9, 0, 1};
  EXPECT_LT(Compare({filled}, {{100.6, 100, 40, 40, 0.9, 0, 0.9}}).error,
            kTolerance);
  const ResultDeviation emptied =
      Compare({filled}, {{100, 100, 40, 40, 0.9, 0, -1}});
  EXPECT_GT(emptied.error, kTolerance);
  EXPECT_THAT(emptied.description, HasSubstr("mask"));
}

TEST_F(ResultComparisonTest, ComparesVisibleKeypoints) {
  decoder_.set_keypoints(1);
  decoder_.set_keypoint_size(3);
  const auto make_pose = [](float x, float score) {
    return std::vector<Anchor>{{100, 100, 40, 40, 0.9, 0, x, 100, score}};
  };
  EXPECT_LT(Compare(make_pose(90, 1), make_pose(91, 1)).error, kTolerance);
  EXPECT_LT(Compare(make_pose(90, 0), make_pose(200, 0)).error, kTolerance);
  EXPECT_GT(Compare(make_pose(90, 1), make_pose(100, 1)).error, kTolerance);
  EXPECT_GT(Compare(make_pose(90, 1), make_pose(90, 0)).error, kTolerance);
}

TEST_F(ResultComparisonTest, ComparesClassScoresWithTheTopScore) {
  const DecodedFrame expected = DecodeClasses({.05, .049, .01, .01, .01, .009});
  const auto measure_error = [&](const std::vector<float>& scores) {
    const DecodedFrame actual = DecodeClasses(scores);
    return MeasureDeviation(contract_, expected, actual).error;
  };
  EXPECT_LT(measure_error({.049, .05, .009, .01, .01, .01}), kTolerance);
  EXPECT_GT(measure_error({0, 0, 0, 0, 0, 0}), 0.9);
  EXPECT_GT(measure_error({.05, .049, .01, .01, .01, .04}), kTolerance);
}

TEST_F(ResultComparisonTest, SourceCheckNeedsAMajorityOfDisagreements) {
  const std::vector<DecodedFrame> source(8, DecodeClasses({.8, .2}));
  std::vector<DecodedFrame> runner(8, DecodeClasses({.6, .4}));
  std::fill_n(runner.begin(), 4, DecodeClasses({.1, .9}));
  EXPECT_THAT(CheckAgreementWithSource(contract_, source, runner), IsOk());
  runner[4] = DecodeClasses({1.3, .7});
  EXPECT_THAT(CheckAgreementWithSource(contract_, source, runner),
              FailsWith("in 5 of 8 golden frames"));
}

TEST(StoredAnswerTest, RoundTripsMasksAndKeypoints) {
  AnswerKey key;
  key.mutable_settings();
  key.add_labels(0);
  key.set_keypoint_count(2);
  key.add_truths()->set_width(9);
  key.mutable_truths(0)->set_height(9);
  std::mt19937 random(16);
  Results results;
  for (int i = 0; i < 36; ++i) {
    results.detections.push_back({{1, 2, 3, 4}, 0.5, 0});
    results.keypoints.push_back({{1, 2, 0.5}, {3, static_cast<float>(i), 1}});
    Mask& mask = results.masks.emplace_back(4, 3, i % 6, i / 6);
    for (int k = 0; k < mask.width * mask.height; ++k)
      mask.pixels.push_back(random() % 2);
  }
  Answer answer = StoreAnswer(results);
  EXPECT_TRUE(Must(ReadAnswer(answer, key, 0)) == results);
  answer.mutable_masks(7)->add_run_lengths(1);
  EXPECT_THAT(ReadAnswer(answer, key, 0), FailsWith("does not fit"));
  answer.mutable_keypoints()->RemoveLast();
  EXPECT_THAT(ReadAnswer(answer, key, 0), FailsWith("keypoints"));
}

}  // namespace
}  // namespace kiln::farm
