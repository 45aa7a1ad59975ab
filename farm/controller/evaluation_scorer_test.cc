#include "farm/controller/evaluation_scorer.h"

#include <functional>

#include "base/sha256.h"
#include "base/status.h"
#include "base/testing.h"
#include "farm/analysis/accuracy_gates.h"
#include "farm/runners/stored_results.h"
#include "farm/store/database.h"

namespace kiln::farm {
namespace {

// A segmentation model that finds one square in each image, as its source does.
class EvaluationScorerTest : public testing::Test {
 protected:
  static constexpr int kImageCount = 40;
  static constexpr int kImageSide = 256;
  static constexpr int kSide = 10;

  static Results MakeResults(int image_index) {
    const int left = 5 * image_index;
    const auto x = static_cast<float>(left);
    return {.detections = {{{x, 0, x + kSide, kSide}, 0.9, 0}},
            .masks = {{left, 0, kSide, kSide,
                       std::vector<uint8_t>(size_t{kSide} * kSide, 1)}}};
  }

  EvaluationScorerTest() {
    key_.add_labels(0);
    key_.mutable_settings()->set_score_threshold(0.25);
    key_.mutable_settings()->set_model_geometry(
        static_cast<int>(Geometry::kMasks));
    for (int i = 0; i < kImageCount; ++i) {
      AnswerKey::Truth& truth = *key_.add_truths();
      truth.set_width(kImageSide);
      truth.set_height(kImageSide);
      const Mask mask = MakeResults(i).masks[0];
      AnswerKey::Box& box = *truth.add_boxes();
      box.set_x(mask.left);
      box.set_width(kSide);
      box.set_height(kSide);
      box.set_area(kSide * kSide);
      box.set_score(0.9);
      AnswerKey::Box::Outline& outline = *box.mutable_outline();
      outline.set_mask_width(kImageSide);
      outline.set_mask_height(kImageSide);
      for (const int64_t edge : MaskOfPixels(mask.pixels, mask.left, 0, kSide,
                                             kImageSide, kImageSide)
                                    .edges) {
        outline.add_mask_edges(edge);
      }
      *key_.add_reference() = truth;
    }
  }

  absl::StatusOr<Evaluation> Score(const absl::StatusOr<std::string>& answers) {
    Chunk chunk;
    chunk.set_data(key_.SerializeAsString());
    chunk.set_sha256(Sha256(chunk.data()));
    chunk.set_total_bytes(std::ssize(chunk.data()));
    Must(store_.AppendBlob(chunk));
    Evaluation evaluation;
    evaluation.set_answers_sha256(Sha256(answers.value_or("")));
    KILN_RETURN_IF_ERROR(scorer_.ComputeScore(
        chunk.sha256(), [&](std::string_view) { return answers; }, evaluation));
    return evaluation;
  }

  static std::string MakeAnswers(const std::function<void(Results&)>& damage) {
    Answers answers;
    for (int i = 0; i < kImageCount; ++i) {
      Results results = MakeResults(i);
      damage(results);
      *answers.add_answers() = StoreAnswer(results);
    }
    return answers.SerializeAsString();
  }

  std::vector<std::string> ListUnpassedGates(
      const std::function<void(Results&)>& damage) {
    std::vector<std::string> ids;
    for (const Gate& gate :
         JudgeModelAccuracy(Must(Score(MakeAnswers(damage))).accuracy(),
                            Must(ChoosePolicy("smoke")), Rules::kCurrent)) {
      if (gate.verdict != Verdict::kPass) ids.push_back(gate.id);
    }
    return ids;
  }

  AnswerKey key_;
  LabStore store_ = Must(LabStore::Open(
      Must(OpenSqlite(TestFolder() / "lab.db", SqliteUse::kLab))));
  EvaluationScorer scorer_{store_};
};

TEST_F(EvaluationScorerTest, JudgesMasksAndTheScaleOfScores) {
  EXPECT_THAT(ListUnpassedGates([](Results&) {}), testing::IsEmpty());
  EXPECT_THAT(ListUnpassedGates([](Results& results) {
                std::fill_n(results.masks[0].pixels.begin(), 60, 0);
              }),
              testing::ElementsAre("segm_drop"));
  EXPECT_THAT(ListUnpassedGates(
                  [](Results& results) { results.detections[0].score *= 0.2; }),
              testing::Contains("recall_drop"));
  EXPECT_THAT(ListUnpassedGates(
                  [](Results& results) { results.detections[0].score += 0.5; }),
              testing::Contains("score_shift"));
}

TEST_F(EvaluationScorerTest, RejectsAnswersThatDoNotFitTheKey) {
  EXPECT_THAT(Score(MakeAnswers([](Results& all) { all.masks.clear(); })),
              FailsWith("lacks its mask"));
  EXPECT_THAT(Score(MakeAnswers([](Results& all) { all.masks[0].top = 250; })),
              FailsWith("does not fit its image"));
}

TEST_F(EvaluationScorerTest, ScoresAnOlderJobByItsBoxes) {
  const std::string answers = MakeAnswers([](Results&) {});
  key_.clear_settings();
  key_.clear_reference();
  ASSERT_TRUE(key_.mutable_source()->ParseFromString(answers));
  const Evaluation evaluation = Must(Score(answers));
  EXPECT_NEAR(evaluation.score(), 1, 1e-9);
  EXPECT_EQ(evaluation.source_scores().at("map50_95"), evaluation.score());
}

TEST_F(EvaluationScorerTest, RetriesADownloadUnlessTheResultsAreLost) {
  EXPECT_THAT(Score(absl::UnavailableError("no link")), FailsWith("no link"));
  EXPECT_EQ(Must(Score(absl::DataLossError("damaged"))).metric(), "");
}

}  // namespace
}  // namespace kiln::farm
