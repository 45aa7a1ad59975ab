// The headline cause, and the comparison of scores with a baseline.

#include "farm/analysis/gates.h"

#include <array>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing.h"
#include "farm/analysis/baseline.h"
#include "farm/analysis/simulation.h"

namespace kiln::farm {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

Assessment AssessSoaks(Run run, const std::vector<SimulatedSoak>& soaks,
                       const std::string& policy = "name: test") {
  std::vector<SoakSummary> summaries;
  for (const SimulatedSoak& simulated : soaks) {
    *run.add_soaks() = simulated.soak;
    summaries.push_back(simulated.Summarize());
  }
  return Assess(run, Must(ParsePolicy(policy)), summaries);
}

void FlipOutputs(Conditions& now) { now.flipped = true; }

Run CreateRunWithLargeDrop() {
  Run run = SimulatedRun();
  Accuracy& accuracy = *run.mutable_accuracy();
  accuracy.set_compiled(0.1);
  accuracy.set_drop_low(0.29);
  accuracy.set_drop_high(0.31);
  return run;
}

TEST(HeadlineCause, WrongOutputsExplainOnlyAccuracyThatBoardMeasured) {
  const SimulatedSoak soak = Simulate({.fault = FlipOutputs, .hours = 1});
  farm::Run run = CreateRunWithLargeDrop();
  const Assessment on_host = AssessSoaks(run, {soak});
  EXPECT_EQ(on_host.cause, on_host.gates[0].cause);
  run.mutable_accuracy()->set_measured_on("board");
  EXPECT_THAT(AssessSoaks(run, {soak}).cause, StartsWith("Frame "));
  const Assessment healthy_board = AssessSoaks(run, {Simulate({.hours = 1})});
  EXPECT_EQ(healthy_board.cause, healthy_board.gates[0].cause);
}

TEST(HeadlineCause, LabFaultExplainsMissingAccuracy) {
  farm::Run run = SimulatedRun();
  run.mutable_accuracy()->set_images(0);
  SimulatedSoak soak = Simulate({.hours = 1});
  soak.soak.set_lab_fault("the disk is full");
  EXPECT_THAT(AssessSoaks(run, {soak}).cause, HasSubstr("the disk is full"));
}

TEST(HeadlineCause, FaultyBoardOutranksSpreadAndOtherBoardsTiming) {
  const auto corrupt = [](Conditions& now) {
    now.flipped = true;
    now.score = 0.2;
  };
  EXPECT_THAT(
      AssessSoaks(SimulatedRun(),
                  {Simulate({.name = "a", .hours = 1}),
                   Simulate({.name = "b", .fault = corrupt, .hours = 1})},
                  "max_score_spread_percent: 1\nmax_p99_ms: 1")
          .cause,
      StartsWith("b: Frame "));
}

// A run on a set of 400 images. `images_hash` identifies those that it scored.
Baseline CreateScoredRun(bool on_board, int image_count,
                         const std::string& images_hash, double score) {
  Baseline run = MakeBaseline(SimulatedRun(), {});
  run.mutable_dataset()->set_image_count(400);
  Accuracy& accuracy = *run.mutable_accuracy();
  accuracy.set_images(image_count);
  accuracy.set_compiled(score);
  accuracy.set_scored_images_sha256(images_hash);
  if (!on_board) return run;
  accuracy.set_measured_on("board");
  run.mutable_board_score()->set_score(score);
  run.mutable_board_score()->set_image_count(image_count);
  run.mutable_board_score()->set_images_sha256(images_hash);
  return run;
}

// As read from run.json version 2.
Baseline RemoveVersion3Fields(Baseline run) {
  run.clear_dataset();
  run.mutable_accuracy()->clear_scored_images_sha256();
  if (run.accuracy().measured_on().empty())
    run.mutable_accuracy()->set_images_left_out(400 - run.accuracy().images());
  return run;
}

Gate JudgeScoreRegression(const Baseline& before, const Baseline& now,
                          Rules rules = Rules::kCurrent) {
  return JudgeRegressions(before, now, Policy(), rules)[0];
}

TEST(BaselineScore, DifferentImageCountsAreInconclusive) {
  Baseline before = CreateScoredRun(true, 400, "a", 0.94);
  const Baseline now = CreateScoredRun(true, 20, "b", 0.82);
  const Gate gate = JudgeScoreRegression(before, now);
  EXPECT_EQ(gate.verdict, Verdict::kInconclusive);
  EXPECT_THAT(gate.cause, HasSubstr("--eval-pictures"));
  // An old run that is compared today gets today's comparison.
  EXPECT_EQ(JudgeScoreRegression(before, now, Rules::kEdition1).verdict,
            Verdict::kInconclusive);
  before.set_format_version(1);
  EXPECT_EQ(JudgeScoreRegression(before, now, Rules::kEdition1).verdict,
            Verdict::kFail);
  EXPECT_EQ(JudgeScoreRegression(before, now).verdict, Verdict::kInconclusive);
}

TEST(BaselineScore, FallsBackOnBoardScoresOfSameImages) {
  Baseline before = CreateScoredRun(false, 400, "a", 0.94);
  const Baseline now = CreateScoredRun(true, 20, "b", 0.82);
  EXPECT_EQ(JudgeScoreRegression(before, now).verdict, Verdict::kInconclusive);
  *before.mutable_board_score() = now.board_score();
  EXPECT_EQ(JudgeScoreRegression(before, now).verdict, Verdict::kPass);
  before.mutable_board_score()->set_score(0.9);
  const Gate gate = JudgeScoreRegression(before, now);
  EXPECT_EQ(gate.verdict, Verdict::kFail);
  EXPECT_EQ(gate.value_text, "8.89%, from 90.00 to 82.00");
}

TEST(BaselineScore, OldHostRunIsIdentifiedByItsCalibrationSet) {
  Baseline before = RemoveVersion3Fields(CreateScoredRun(false, 390, "a", 0.9));
  Baseline now = CreateScoredRun(false, 390, "a", 0.9);
  EXPECT_EQ(JudgeScoreRegression(before, now).verdict, Verdict::kInconclusive);
  before.mutable_artifact()->mutable_calibration()->set_sha256("c");
  now.mutable_artifact()->mutable_calibration()->set_sha256("d");
  EXPECT_EQ(JudgeScoreRegression(before, now).verdict, Verdict::kInconclusive);
  now.mutable_artifact()->mutable_calibration()->set_sha256("c");
  EXPECT_EQ(JudgeScoreRegression(before, now).verdict, Verdict::kPass);
}

TEST(BaselineScore, IsDecidedOnlyOnSameImages) {
  std::mt19937 random(16);
  int decided_count = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<Baseline> runs;
    std::vector<std::string> image_sets;
    for (const double score : {0.9, 0.5}) {
      const int count = std::array{20, 390, 400}[random() % 3];
      // Only the whole set has a single selection.
      image_sets.push_back(
          absl::StrCat(count, "/", count == 400 ? 0 : random() % 2));
      runs.push_back(
          CreateScoredRun(random() % 2 == 0, count, image_sets.back(), score));
    }
    const bool is_old = random() % 2 == 0;
    if (is_old) runs[0] = RemoveVersion3Fields(runs[0]);
    const Verdict verdict = JudgeScoreRegression(runs[0], runs[1]).verdict;
    decided_count += verdict == Verdict::kFail;
    const bool same_scorer =
        runs[0].accuracy().measured_on() == runs[1].accuracy().measured_on();
    if (image_sets[0] != image_sets[1]) {
      EXPECT_EQ(verdict, Verdict::kInconclusive) << trial;
    } else if (image_sets[0] == "400/0" || (same_scorer && !is_old)) {
      EXPECT_EQ(verdict, Verdict::kFail) << trial;
    }
  }
  EXPECT_GT(decided_count, 200);
}

}  // namespace
}  // namespace kiln::farm
