#include "runtime/backends/reference/real.h"

#include <cmath>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln::reference {
namespace {

using testing::ElementsAre;

Value MakePerChannelValue(int64_t width) {
  return {.type = DType::kUint8,
          .shape = {1, 2, 1, width},
          .quantization = {
              .scale = {0.5f, 2}, .zero_point = {10, 128}, .max = 255}};
}

TEST(FromRealTest, RoundsTiesToEvenAndSaturates) {
  const std::vector<float> reals = {0.25f, 0.75f, -100, 1000, 1, 3, -1, 254};
  const Tensor stored = FromReal(MakePerChannelValue(4), reals);
  EXPECT_THAT(stored.values<uint8_t>(),
              ElementsAre(10, 12, 0, 255, 128, 130, 128, 255));
}

TEST(FromRealTest, RoundTripIsWithinHalfAStepOfEachChannel) {
  constexpr int kWidth = 500;
  const Value value = MakePerChannelValue(kWidth);
  std::mt19937 random(1);
  std::vector<float> reals(2 * kWidth);
  for (float& real : reals)
    real = std::uniform_real_distribution<float>(-5, 120)(random);
  const std::vector<float> restored = ToReal(value, FromReal(value, reals));
  for (int i = 0; i < 2 * kWidth; ++i)
    ASSERT_NEAR(restored[i], reals[i], i < kWidth ? 0.25 : 1) << i;
}

TEST(EvaluateFormulaTest, LaterStepsReadEarlierResultsAndConstants) {
  format::Formula formula;
  format::Formula::Step& difference = *formula.add_steps();
  difference.set_function(format::SUB);
  difference.add_operands()->set_reg(1);
  difference.add_operands()->set_reg(0);
  format::Formula::Step& quotient = *formula.add_steps();
  quotient.set_function(format::DIV);
  quotient.add_operands()->set_constant(12);
  quotient.add_operands()->set_reg(2);
  EXPECT_EQ(EvaluateFormula(formula, {{1, 4}}), 4);
}

}  // namespace
}  // namespace kiln::reference
