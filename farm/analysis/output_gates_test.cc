#include "farm/analysis/output_gates.h"

#include "base/testing.h"

namespace kiln::farm {
namespace {

using ::testing::HasSubstr;

class OutputGatesTest : public testing::Test {
 protected:
  // The source model scores 0.8.
  Evaluation& AddEvaluation(double score, std::string_view answers = "same") {
    Evaluation& evaluation = summary_.evaluations.emplace_back();
    evaluation.set_answers_sha256(answers);
    evaluation.set_metric("top1");
    evaluation.set_score(score);
    Accuracy& accuracy = *evaluation.mutable_accuracy();
    accuracy.set_metric("top1");
    accuracy.set_images(500);
    accuracy.set_source(0.8);
    accuracy.set_compiled(score);
    accuracy.set_drop_low(0.8 - score - 0.005);
    accuracy.set_drop_high(0.8 - score + 0.005);
    return evaluation;
  }

  Gate JudgeFirstGate() const {
    return JudgeEvaluations(soak_, summary_, policy_, Rules::kCurrent).at(0);
  }

  Soak soak_;
  SoakSummary summary_;
  Policy policy_ = Must(ChoosePolicy("smoke"));
};

TEST_F(OutputGatesTest, EveryEvaluationOfAnInexactRunnerIsJudged) {
  soak_.mutable_spec()->set_tolerance(0.1);
  AddEvaluation(0.8, "first");
  AddEvaluation(0.799, "second");
  EXPECT_EQ(JudgeFirstGate().verdict, Verdict::kPass);
  AddEvaluation(0);
  AddEvaluation(0.8);
  EXPECT_EQ(JudgeFirstGate().verdict, Verdict::kFail);
  EXPECT_THAT(JudgeFirstGate().cause, HasSubstr("Evaluation 3,"));
  EXPECT_EQ(JudgeFirstGate().value_text, "1 of 4");
  EXPECT_THAT(JudgeEvaluations(soak_, summary_, policy_, Rules::kEdition1),
              testing::IsEmpty());
}

TEST_F(OutputGatesTest, UnscoredEvaluationIsNeitherAPassNorAScoreOfZero) {
  soak_.mutable_spec()->set_tolerance(0.1);
  policy_.max_score_spread_percent = 0.1;
  AddEvaluation(0.8);
  AddEvaluation(0.8).Clear();
  AddEvaluation(0.8);
  const std::vector<Gate> gates =
      JudgeEvaluations(soak_, summary_, policy_, Rules::kCurrent);
  EXPECT_EQ(gates.at(0).verdict, Verdict::kInconclusive);
  EXPECT_EQ(gates.at(1).verdict, Verdict::kPass);
}

TEST_F(OutputGatesTest, ExactRunnerMustGiveTheHostsResults) {
  AddEvaluation(0.8);
  AddEvaluation(0.8);
  soak_.mutable_spec()->set_expected_answers_sha256("same");
  EXPECT_EQ(JudgeFirstGate().verdict, Verdict::kPass);
  soak_.mutable_spec()->set_expected_answers_sha256("other");
  EXPECT_EQ(JudgeFirstGate().verdict, Verdict::kFail);

  soak_.mutable_spec()->clear_expected_answers_sha256();
  EXPECT_EQ(JudgeFirstGate().verdict, Verdict::kPass);
  AddEvaluation(0.8, "other");
  EXPECT_EQ(JudgeFirstGate().verdict, Verdict::kFail);
}

TEST_F(OutputGatesTest, FramesWithNothingToDetectCannotPass) {
  const auto judge_frames = [&] {
    return JudgeFrameOutputs(soak_, summary_, Rules::kCurrent).at(0);
  };
  summary_.checks.checked = 100;
  soak_.mutable_self_test()->set_result_count(1);
  EXPECT_EQ(judge_frames().verdict, Verdict::kPass);
  soak_.mutable_self_test()->set_result_count(0);
  EXPECT_EQ(judge_frames().verdict, Verdict::kInconclusive);
  summary_.checks.mismatches = 1;
  summary_.checks.first_mismatch.set_detail("an output is NaN");
  EXPECT_EQ(judge_frames().verdict, Verdict::kFail);
  EXPECT_THAT(judge_frames().cause, HasSubstr("an output is NaN"));
}

}  // namespace
}  // namespace kiln::farm
