#include "runtime/thermal_governor.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/file.h"
#include "base/testing.h"

namespace kiln {
namespace {

// Made-up boards that would pass the limit by 5 to 60 degrees if flat out.
TEST(ThermalGovernor, HoldsAnyBoardJustUnderTheLimit) {
  std::mt19937 random(1);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  for (int board = 0; board < 50; ++board) {
    const double ambient = between(20, 55);
    const double flat_out = between(75, 130);
    const double time_constant = between(10, 120);
    const double work = between(0.005, 0.1);
    ThermalGovernor governor(70);
    double celsius = ambient, reading = ambient, peak = 0, read_at = 0;
    for (double now = 0; now < 1200;) {
      celsius += (flat_out - celsius) * -std::expm1(-work / time_constant);
      peak = std::max(peak, celsius);
      if (now >= read_at) reading = celsius, read_at = now + 0.25;
      const double rest =
          absl::ToDoubleSeconds(governor.Rest(absl::Seconds(work), reading));
      celsius += (ambient - celsius) * -std::expm1(-rest / time_constant);
      now += work + rest;
    }
    EXPECT_LT(peak, 70) << board;
    EXPECT_GT(celsius, 64.5) << board;
  }
}

TEST(ThermalGovernor, KeepsItsPaceWithoutAReading) {
  ThermalGovernor governor(70);
  EXPECT_EQ(governor.Rest(absl::Seconds(1), 40), absl::ZeroDuration());
  EXPECT_EQ(governor.Rest(absl::Seconds(1), 67.5), absl::Seconds(1));
  EXPECT_EQ(governor.Rest(absl::Seconds(1), std::nullopt), absl::Seconds(1));
  EXPECT_EQ(governor.Rest(absl::Seconds(1), -256), absl::Seconds(1));
}

TEST(Thermometer, GivesTheHottestThatCanBeBelieved) {
  const auto folder = TestFolder();
  ASSERT_THAT(WriteFile(folder / "a", "-5000\n"), IsOk());
  ASSERT_THAT(WriteFile(folder / "b", "61500\n"), IsOk());
  ASSERT_THAT(WriteFile(folder / "off", "-256000\n"), IsOk());
  EXPECT_EQ(Thermometer({folder / "b", folder / "a", folder / "c"}).Celsius(),
            61.5);
  EXPECT_EQ(Thermometer({folder / "off", folder / "c"}).Celsius(),
            std::nullopt);
}

}  // namespace
}  // namespace kiln
