#include "verify/accuracy/accuracy.h"

#include <cmath>
#include <memory>
#include <random>
#include <vector>

#include "base/testing.h"

namespace kiln {
namespace {

using enum Verdict;
using ::testing::HasSubstr;

constexpr double kBudget = 0.02;

// A classifier that is wrong on the first `error_count` images.
std::unique_ptr<Scorer> CreateScorer(int image_count, int error_count) {
  std::vector<PictureClasses> images(image_count, {1, {1, 0}});
  for (int i = 0; i < error_count; ++i) images[i].predicted = {0, 1};
  return ScoreClasses(images);
}

Drop MeasureClassifiers(int image_count, int reference_errors,
                        int candidate_errors) {
  return MeasureDrop(*CreateScorer(image_count, reference_errors),
                     *CreateScorer(image_count, candidate_errors),
                     {.threads = 1});
}

Verdict JudgeClassifiers(int image_count, int reference_errors,
                         int candidate_errors) {
  return JudgeDrop(MeasureClassifiers(image_count, reference_errors,
                                      candidate_errors),
                   kBudget)
      .verdict;
}

// With a reference of 0.5, a budget of 0.25 allows exactly 0.125.
Verdict JudgeInterval(double low, double high, int image_count = 100) {
  return JudgeDrop({.image_count = image_count,
                    .reference = 0.5,
                    .low = low,
                    .high = high},
                   0.25)
      .verdict;
}

TEST(JudgeDropTest, BudgetIsRelativeToTheReferenceScore) {
  const AccuracyDecision decision =
      JudgeDrop(MeasureClassifiers(2000, 800, 900), kBudget);
  EXPECT_DOUBLE_EQ(decision.allowed_drop, 0.012);
  EXPECT_EQ(decision.verdict, kFail);
  EXPECT_THAT(decision.reason,
              HasSubstr("top1, from 60.00 to 55.00, is 8.33%"));
  EXPECT_THAT(decision.reason, HasSubstr("past the 2% allowed"));
}

TEST(JudgeDropTest, PassRequiresSufficientEvidence) {
  EXPECT_EQ(JudgeClassifiers(1000, 0, 5), kPass);
  EXPECT_EQ(JudgeClassifiers(1000, 0, 19), kInconclusive);
  // No loss is observed, but 50 images could miss one of 2%.
  EXPECT_EQ(JudgeClassifiers(50, 0, 0), kInconclusive);
  EXPECT_EQ(JudgeClassifiers(1000, 1000, 1000), kInconclusive);
  EXPECT_EQ(JudgeClassifiers(0, 0, 0), kInconclusive);
  EXPECT_EQ(JudgeClassifiers(10, 0, 10), kFail);
}

TEST(JudgeDropTest, Boundaries) {
  const double above = std::nextafter(0.125, 1.0);
  EXPECT_EQ(JudgeInterval(0, 0.125), kPass);
  EXPECT_EQ(JudgeInterval(0, above), kInconclusive);
  EXPECT_EQ(JudgeInterval(0.125, 0.2), kInconclusive);
  EXPECT_EQ(JudgeInterval(above, 0.2), kFail);
  EXPECT_EQ(JudgeInterval(0, 0, 20), kPass);
  EXPECT_EQ(JudgeInterval(0, 0, 19), kInconclusive);
  EXPECT_EQ(JudgeInterval(0.2, 0.3, 5), kFail);
  EXPECT_EQ(JudgeInterval(0.2, 0.3, 4), kInconclusive);
}

TEST(JudgeDropTest, NanNeverPasses) {
  EXPECT_EQ(JudgeInterval(0, NAN), kInconclusive);
  EXPECT_EQ(JudgeDrop({.image_count = 100, .reference = NAN}, kBudget).verdict,
            kInconclusive);
  EXPECT_EQ(JudgeDrop({.image_count = 100, .reference = 1}, NAN).verdict,
            kInconclusive);
}

TEST(JudgeDropTest, VerdictIsMonotonicInBudgetAndDrop) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(0, 0.1);
  for (int trial = 0; trial < 2000; ++trial) {
    Drop drop = {.image_count = static_cast<int64_t>(random() % 60),
                 .reference = 10 * uniform(random),
                 .low = uniform(random) - 0.02};
    drop.high = drop.low + uniform(random) / 4;
    const double budget = uniform(random);
    const Verdict verdict = JudgeDrop(drop, budget).verdict;
    EXPECT_LE(JudgeDrop(drop, budget + uniform(random)).verdict, verdict);
    const double shift = uniform(random);
    drop.low += shift;
    drop.high += shift;
    EXPECT_GE(JudgeDrop(drop, budget).verdict, verdict);
  }
}

TEST(EstimateAdditionalImageCountTest, EstimateSettlesTheVerdict) {
  const auto measure = [](int image_count) {
    return MeasureClassifiers(image_count, 0, image_count / 70);
  };
  const int required =
      700 + EstimateAdditionalImageCount(measure(700), kBudget);
  EXPECT_EQ(JudgeDrop(measure(required / 2), kBudget).verdict, kInconclusive);
  EXPECT_EQ(JudgeDrop(measure(required * 3 / 2), kBudget).verdict, kPass);
  EXPECT_EQ(EstimateAdditionalImageCount(measure(required * 3 / 2), kBudget),
            0);
  EXPECT_EQ(
      EstimateAdditionalImageCount(MeasureClassifiers(30, 30, 30), kBudget), 0);
}

}  // namespace
}  // namespace kiln
