// MeasureAccuracy and JudgeAccuracy on simulated predictions.

#include "verify/accuracy/checks.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing.h"

namespace kiln {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// A reference model with errors, and a candidate that differs from it by noise.
class SimulatedModels {
 public:
  static SimulatedModels CreateDetector(int class_count, int image_count,
                                        uint32_t seed = 1) {
    SimulatedModels models(Dataset::Labels::kBoxes, class_count, image_count,
                           seed);
    for (int i = 0; i < image_count; ++i) {
      for (int k = 0; k < 3; ++k) models.AddObject(i, k, class_count);
    }
    return models;
  }

  static SimulatedModels CreateClassifier(int class_count, int image_count,
                                          uint32_t seed = 1) {
    SimulatedModels models(Dataset::Labels::kClasses, class_count, image_count,
                           seed);
    models.settings.set_score_threshold(0.5);
    for (int i = 0; i < image_count; ++i)
      models.AddClassifiedImage(i, class_count);
    return models;
  }

  // Calls `change` with the label and score of each prediction.
  static void ChangePredictions(
      Predictions& predictions,
      const std::function<void(int&, double&)>& change) {
    for (auto& boxes : predictions.boxes) {
      for (LabelledBox& box : boxes) change(box.label, box.score);
    }
    for (auto& classes : predictions.classes) {
      for (ClassScore& entry : classes) {
        double score = entry.score;
        change(entry.label, score);
        entry.score = static_cast<float>(score);
      }
    }
  }

  void RelabelBothModels(const std::function<int(int)>& relabel) {
    for (Predictions* predictions : {&reference, &candidate})
      ChangePredictions(*predictions,
                        [&](int& label, double&) { label = relabel(label); });
  }

  // Gives every box a keypoint at its center, moved by `candidate_offset` for
  // the candidate.
  void AddKeypoints(bool in_truth, double candidate_offset) {
    settings.set_model_geometry(std::to_underlying(Geometry::kKeypoints));
    const auto add = [](Predictions& predictions, double offset) {
      for (auto& boxes : predictions.boxes) {
        for (LabelledBox& box : boxes) {
          box.outline = std::make_shared<Outline>(
              Outline{.keypoints = {box.x + box.width / 2 + offset,
                                    box.height / 2, 2}});
        }
      }
    };
    if (in_truth) add(set.truth, 0);
    add(reference, 0);
    add(candidate, candidate_offset);
  }

  AccuracyMeasurement Measure() const {
    return MeasureAccuracy(set, settings, reference, candidate);
  }

  // "VERDICT id: reason" for each check that does not pass.
  std::vector<std::string> ListFaults(const AccuracyLimits& limits = {}) const {
    std::vector<std::string> faults;
    for (const AccuracyCheck& check : JudgeAccuracy(Measure(), limits)) {
      if (check.verdict == Verdict::kPass) continue;
      faults.push_back(absl::StrCat(VerdictName(check.verdict), " ", check.id,
                                    ": ", check.reason));
    }
    return faults;
  }

  EvaluationSet set;
  ScoringSettings settings;
  Predictions reference, candidate;

 private:
  SimulatedModels(Dataset::Labels kind, int class_count, int image_count,
                  uint32_t seed)
      : set(kind, Geometry::kBoxes, Predictions(image_count), 1),
        reference(image_count),
        candidate(image_count),
        random_(seed) {
    settings.set_score_threshold(0.25);
    for (int label = 0; label < class_count; ++label)
      settings.add_class_names(absl::StrCat("c", label));
  }

  double Draw(double low, double high) {
    return low + (high - low) * static_cast<double>(random_()) / 0x1p32;
  }

  void AddObject(int image_index, int position, int class_count) {
    const double side = position == 0 ? 20 : 60 * position;
    LabelledBox box = {
        500.0 * position + Draw(0, 300),           0,          side, side,
        static_cast<int>(random_() % class_count), side * side};
    set.truth.boxes[image_index].push_back(box);
    box.score = Draw(0.1, 0.95);
    box.x += side * Draw(0, 0.1);
    if (Draw(0, 1) < 0.1) box.label = (box.label + 1) % class_count;
    reference.boxes[image_index].push_back(box);
    box.score += Draw(-0.02, 0.02);
    candidate.boxes[image_index].push_back(box);
  }

  void AddClassifiedImage(int image_index, int class_count) {
    const int label = image_index % class_count;
    const int wrong =
        static_cast<int>(label + 1 + random_() % (class_count - 1)) %
        class_count;
    const double margin = Draw(-0.2, 0.8);
    const auto predict = [&](double noisy_margin) {
      return std::vector<ClassScore>{
          {noisy_margin > 0 ? label : wrong,
           static_cast<float>(0.3 + 0.8 * std::abs(noisy_margin))}};
    };
    set.truth.classes[image_index] = {{label, 1}};
    reference.classes[image_index] = predict(margin);
    candidate.classes[image_index] = predict(margin + Draw(-0.005, 0.005));
  }

  std::mt19937 random_;
};

auto HasFault(std::string_view start, std::string_view text = "") {
  return Contains(AllOf(testing::StartsWith(std::string(start)),
                        HasSubstr(std::string(text))));
}

SimulatedModels CreateModels(bool is_detector, int class_count) {
  return is_detector ? SimulatedModels::CreateDetector(class_count, 120)
                     : SimulatedModels::CreateClassifier(class_count, 600);
}

class BothModelKindsTest : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(IsDetector, BothModelKindsTest, testing::Bool());

TEST_P(BothModelKindsTest, HealthyModelsPassWhateverTheClassCount) {
  for (const int class_count : {2, 10, 60}) {
    for (uint32_t seed = 1; seed <= 2; ++seed) {
      const SimulatedModels models =
          GetParam()
              ? SimulatedModels::CreateDetector(class_count, 100, seed)
              : SimulatedModels::CreateClassifier(class_count, 600, seed);
      EXPECT_THAT(models.ListFaults(), IsEmpty()) << class_count << " " << seed;
    }
  }
}

TEST_P(BothModelKindsTest, SwappedClassesFailAndAreNamed) {
  SimulatedModels models = CreateModels(GetParam(), 20);
  models.RelabelBothModels(
      [](int label) { return label == 3 || label == 7 ? 10 - label : label; });
  EXPECT_THAT(models.ListFaults(),
              ElementsAre(AllOf(HasSubstr("FAIL class_pairing"),
                                HasSubstr("'c3'"), HasSubstr("'c7'"),
                                HasSubstr("swapped"), HasSubstr("--names"))));
}

TEST_P(BothModelKindsTest, OffsetClassIdsFailEvenWithFewImagesOfEachClass) {
  SimulatedModels models = CreateModels(GetParam(), 200);
  models.RelabelBothModels([](int label) { return label + 1; });
  EXPECT_THAT(models.ListFaults(), HasFault("FAIL class_pairing", "off by +1"));
}

TEST_P(BothModelKindsTest, LabelsOfOtherImagesAreInconclusive) {
  SimulatedModels models = CreateModels(GetParam(), 4);
  std::mt19937 random(1);
  std::ranges::shuffle(models.set.truth.boxes, random);
  std::ranges::shuffle(models.set.truth.classes, random);
  EXPECT_THAT(models.ListFaults({.budget = 0.5}),
              ElementsAre(AllOf(HasSubstr("INCONCLUSIVE accuracy_drop"),
                                HasSubstr("near chance"))));
}

TEST_P(BothModelKindsTest, DeadClassFailsAlthoughTheMeanPasses) {
  SimulatedModels models = CreateModels(GetParam(), 20);
  SimulatedModels::ChangePredictions(models.candidate, [](int& label, double&) {
    if (label == 5) label = 100;
  });
  const std::vector<std::string> faults = models.ListFaults({.budget = 0.15});
  EXPECT_THAT(faults, HasFault("FAIL class_drop", "'c5' falls from"));
  EXPECT_THAT(faults, Not(HasFault("FAIL accuracy_drop")));
  EXPECT_THAT(models.ListFaults(), HasFault("FAIL accuracy_drop", "'c5'"));
}

TEST_P(BothModelKindsTest, RescaledScoresFailAlthoughTheRankingIsKept) {
  for (const auto& [scale, offset] : {std::pair{0.2, 0.0}, {1.0, 0.5}}) {
    SimulatedModels models = CreateModels(GetParam(), 4);
    SimulatedModels::ChangePredictions(
        models.candidate,
        [&](int&, double& score) { score = score * scale + offset; });
    const std::vector<std::string> faults = models.ListFaults();
    EXPECT_THAT(faults, Not(HasFault("FAIL accuracy_drop")));
    EXPECT_THAT(faults,
                HasFault("FAIL score_shift", scale < 1 ? "falls" : "rises"));
    if (scale < 1) {
      EXPECT_THAT(faults, HasFault("FAIL recall_drop"));
    }
  }
}

TEST(AccuracyChecksTest, FalsePositivesAtTheThresholdFailPrecision) {
  SimulatedModels models = SimulatedModels::CreateDetector(4, 100);
  // They rank below every correct detection that matters to mAP.
  for (auto& boxes : models.candidate.boxes)
    boxes.push_back({0, 900, 50, 50, 0, 2500, false, 0.25});
  EXPECT_THAT(models.ListFaults({.budget = 0.05}),
              HasFault("FAIL precision_drop", "threshold 0.25"));
}

TEST(AccuracyChecksTest, PrecisionAndRecallCountEachObjectOnce) {
  Predictions truth(1);
  truth.boxes[0] = {{0, 0, 10, 10, 0, 100},
                    {50, 0, 10, 10, 0, 100},
                    {100, 0, 90, 90, 0, 8100, /*crowd=*/true}};
  Predictions detected(1);
  // A match, its duplicate, one under the threshold, and one in the crowd.
  detected.boxes[0] = {{0, 0, 10, 10, 0, 100, false, 0.9},
                       {1, 0, 10, 10, 0, 100, false, 0.8},
                       {50, 0, 10, 10, 0, 100, false, 0.2},
                       {110, 0, 10, 10, 0, 100, false, 0.9}};
  ScoringSettings settings;
  settings.set_score_threshold(0.25);
  const ThresholdScores scores =
      MeasureAccuracy({Dataset::Labels::kBoxes, Geometry::kBoxes, truth, 1},
                      settings, detected, detected)
          .details.at_threshold();
  EXPECT_EQ(scores.precision().candidate(), 0.5);
  EXPECT_EQ(scores.recall().candidate(), 0.5);
  EXPECT_DOUBLE_EQ(scores.mean_score().candidate(), 0.55);
}

TEST(AccuracyChecksTest, LostObjectSizeIsNamed) {
  SimulatedModels models = SimulatedModels::CreateDetector(4, 100);
  for (auto& boxes : models.candidate.boxes) boxes.erase(boxes.begin());
  EXPECT_THAT(models.ListFaults(), HasFault("FAIL size_drop", "'small'"));
}

TEST(AccuracyChecksTest, ClassThresholdsTightenWithTheClassCount) {
  const auto judge = [](int class_count, int lost_count) {
    AccuracyMeasurement measurement = {{.metric = "top1",
                                        .image_count = 1000,
                                        .reference = 1,
                                        .candidate = 1}};
    for (int i = 0; i < class_count; ++i)
      measurement.details.add_classes()->set_found_image_count(lost_count);
    measurement.details.mutable_classes(0)->set_lost_image_count(lost_count);
    return GetDecidingCheck(JudgeAccuracy(measurement, {})).verdict;
  };
  EXPECT_EQ(judge(2, 7), Verdict::kFail);
  EXPECT_EQ(judge(1000, 7), Verdict::kInconclusive);
  EXPECT_EQ(judge(1000, 4), Verdict::kPass);
  EXPECT_EQ(judge(1000, 11), Verdict::kFail);
}

TEST(AccuracyChecksTest, KeypointsAreJudgedWithAndWithoutTheirLabels) {
  for (const bool labelled : {true, false}) {
    SimulatedModels models = SimulatedModels::CreateDetector(2, 60);
    models.AddKeypoints(labelled, 0);
    EXPECT_THAT(models.ListFaults(), IsEmpty());
    EXPECT_EQ(models.Measure().details.outputs(0).metric(),
              labelled ? "map50_95" : "overlap");
    models.AddKeypoints(labelled, 200);
    EXPECT_THAT(models.ListFaults(),
                ElementsAre(HasSubstr("FAIL keypoints_drop")));
  }
}

TEST(AccuracyChecksTest, LostKeypointScoresFail) {
  SimulatedModels models = SimulatedModels::CreateDetector(2, 60);
  models.AddKeypoints(true, 0);
  for (auto& boxes : models.candidate.boxes) {
    for (LabelledBox& box : boxes) {
      Outline outline = *box.outline;
      outline.keypoints[2] = 0;
      box.outline = std::make_shared<Outline>(std::move(outline));
    }
  }
  EXPECT_THAT(models.ListFaults(),
              ElementsAre(HasSubstr("FAIL visibility_drop")));
}

TEST(AccuracyChecksTest, MasksAreJudgedWithAndWithoutTheirLabels) {
  const auto add_masks = [](Predictions& predictions, int64_t area) {
    for (auto& boxes : predictions.boxes) {
      for (LabelledBox& box : boxes) {
        const auto start = static_cast<int64_t>(box.width) * 1000;
        box.outline = std::make_shared<Outline>(
            Outline{.mask = {1000, 1000, {start, start + area}}});
      }
    }
  };
  for (const bool labelled : {true, false}) {
    SimulatedModels models = SimulatedModels::CreateDetector(2, 60);
    models.settings.set_model_geometry(std::to_underlying(Geometry::kMasks));
    if (labelled) add_masks(models.set.truth, 400);
    add_masks(models.reference, 400);
    add_masks(models.candidate, 390);
    EXPECT_THAT(models.ListFaults(), IsEmpty());
    add_masks(models.candidate, 250);
    EXPECT_THAT(models.ListFaults(), ElementsAre(HasSubstr("FAIL segm_drop")));
  }
}

TEST(AccuracyChecksTest, MinScoresApplyToTheCandidate) {
  const SimulatedModels models = SimulatedModels::CreateDetector(3, 60);
  const double score = models.Measure().drop.candidate;
  EXPECT_THAT(models.ListFaults({.min_score = score,
                                 .min_score_by_class = {{"c1", 0.3}},
                                 .min_score_by_size = {{"small", 0.3}}}),
              IsEmpty());
  EXPECT_THAT(
      models.ListFaults({.min_score = std::nextafter(score, 1.0),
                         .min_score_by_class = {{"c1", 0.99}, {"other", 0}},
                         .min_score_by_size = {{"small", 0.99}}}),
      ElementsAre(HasSubstr("FAIL min_score:"),
                  HasSubstr("FAIL min_score_class_c1"),
                  HasSubstr("INCONCLUSIVE min_score_class_other"),
                  HasSubstr("FAIL min_score_size_small")));
}

TEST(AccuracyChecksTest, AgreementOnAConstantClassIsInconclusive) {
  SimulatedModels models = SimulatedModels::CreateClassifier(4, 400);
  models.RelabelBothModels([](int) { return 2; });
  models.set.truth = CreatePseudoLabels(models.reference);
  models.settings.set_pseudo_labels(true);
  EXPECT_THAT(models.ListFaults(), HasFault("INCONCLUSIVE", "one class"));
}

TEST(EmbeddingAccuracyTest, SharedComponentDoesNotHideALoss) {
  constexpr int kImageCount = 30;
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  Predictions reference(kImageCount);
  for (std::vector<float>& embedding : reference.embeddings) {
    for (int k = 0; k < 16; ++k) embedding.push_back(100 + normal(random));
  }
  const EvaluationSet set = {Dataset::Labels::kNone, Geometry::kBoxes,
                             Predictions(kImageCount), 1};
  const auto judge = [&](const std::function<float(float)>& change) {
    Predictions candidate = reference;
    for (std::vector<float>& embedding : candidate.embeddings)
      std::ranges::transform(embedding, embedding.begin(), change);
    return JudgeAccuracy(MeasureEmbeddingAccuracy(set, reference, candidate),
                         {})[0]
        .verdict;
  };
  EXPECT_EQ(judge([&](float x) { return x + normal(random) / 20; }),
            Verdict::kPass);
  EXPECT_EQ(judge([](float) { return 100.0f; }), Verdict::kFail);
  EXPECT_EQ(judge([](float) { return NAN; }), Verdict::kFail);
}

TEST(MinImageCountTest, IsTheFewestThatCanPass) {
  const auto judge = [](int64_t image_count) {
    const auto scorer = ScoreClasses(
        std::vector<PictureClasses>(image_count, PictureClasses{0, {0}}));
    return JudgeDrop(MeasureDrop(*scorer, *scorer, {.threads = 1}), 0.04)
        .verdict;
  };
  EXPECT_EQ(judge(GetMinImageCount(true, 0.04)), Verdict::kPass);
  EXPECT_EQ(judge(GetMinImageCount(true, 0.04) - 1), Verdict::kInconclusive);
}

}  // namespace
}  // namespace kiln
