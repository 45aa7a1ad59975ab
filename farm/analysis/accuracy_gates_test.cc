#include "farm/analysis/accuracy_gates.h"

#include "base/testing.h"

namespace kiln::farm {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

Accuracy CreateAccuracy(double source, double compiled) {
  Accuracy accuracy;
  accuracy.set_metric("map50_95");
  accuracy.set_images(100);
  accuracy.set_source(source);
  accuracy.set_compiled(compiled);
  accuracy.set_drop_low(0.9 * (source - compiled));
  accuracy.set_drop_high(1.1 * (source - compiled));
  return accuracy;
}

TEST(AccuracyGatesTest, Edition1KeepsItsVerdictAndWording) {
  const Accuracy near_chance = CreateAccuracy(0.00016, 0.00037);
  EXPECT_EQ(JudgeModelAccuracy(near_chance, {}, Rules::kEdition1)[0].verdict,
            Verdict::kPass);
  EXPECT_EQ(JudgeModelAccuracy(near_chance, {}, Rules::kEdition2)[0].verdict,
            Verdict::kInconclusive);

  const Accuracy lossy = CreateAccuracy(0.5, 0.4);
  EXPECT_EQ(
      JudgeModelAccuracy(lossy, {}, Rules::kEdition1)[0].cause,
      "The drop in mAP50-95 is 10.00 points (95% interval 9.00 to 11.00), "
      "past the 2.50 allowed.");
  EXPECT_EQ(
      JudgeModelAccuracy(lossy, {}, Rules::kEdition2)[0].cause,
      "The drop in mAP50-95, from 50.00 to 40.00, is 20.00% (95% interval "
      "18.00% to 22.00%), past the 5% allowed.");
}

TEST(AccuracyGatesTest, BuiltInPoliciesHaveTheBudgetOfVerify) {
  for (const char* name : {"smoke", "release"})
    EXPECT_EQ(GetAccuracyLimits(Must(ChoosePolicy(name))).budget,
              kDefaultBudget);
  EXPECT_EQ(GetAccuracyLimits(Must(ParsePolicy("name: stored"))).budget, 0.05);
}

TEST(AccuracyGatesTest, PolicyReadsMinScoresAsFractions) {
  const AccuracyLimits limits = GetAccuracyLimits(Must(ParsePolicy(
      "min_score: 0.3\nmin_score_by_class:\n  traffic light: 0.2\n"
      "min_score_by_size: {small: 0.1}\nmax_class_drop_percent: 50\n")));
  EXPECT_EQ(limits.min_score, 0.3);
  EXPECT_THAT(limits.min_score_by_class,
              ElementsAre(Pair("traffic light", 0.2)));
  EXPECT_THAT(limits.min_score_by_size, ElementsAre(Pair("small", 0.1)));
  EXPECT_EQ(limits.GetMaxClassDrop(), 0.5);
  for (const auto& [text, error] :
       {std::pair{"min_score: 35", "as 0.35"},
        {"min_score: nan", "fraction"},
        {"min_score_by_class: 0.3", "needs a map"},
        {"min_score_by_class: {a: 0.1, a: 0.2}", "twice"},
        {"min_score_by_class: {a: [1]}", "one value"},
        {"min_score_by_size: {tiny: 0.1}", "small, medium or large"}}) {
    EXPECT_THAT(ParsePolicy(text), FailsWith(error));
  }
}

TEST(AccuracyGatesTest, BoardScoresKeepWhatOnlyTheHostKnows) {
  Accuracy run;
  run.set_data_sha256("data");
  run.add_preprocessing_mismatches("the mean is wrong");
  AdoptBoardAccuracy(CreateAccuracy(0.5, 0.4), "board", run);
  EXPECT_EQ(run.data_sha256(), "data");
  EXPECT_EQ(run.measured_on(), "board");
  EXPECT_THAT(JudgeModelAccuracy(run, {}, Rules::kCurrent)[0].cause,
              testing::HasSubstr("the mean is wrong"));
}

}  // namespace
}  // namespace kiln::farm
