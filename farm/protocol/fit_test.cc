#include "farm/protocol/fit.h"

#include <string>
#include <vector>

#include "base/testing.h"

namespace kiln::farm {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

void AddSensor(const char* name, Sensor::Kind kind, float reading,
               Description& description) {
  Board& board = *description.mutable_board();
  (*description.mutable_readings())[board.sensors_size()] = reading;
  Sensor& sensor = *board.add_sensors();
  sensor.set_name(name);
  sensor.set_kind(kind);
}

// A release's requirements, and a board that meets them.
class FitTest : public testing::Test {
 protected:
  FitTest() {
    AddSensor("cpu", Sensor::TEMPERATURE, 45, board_);
    AddSensor("cpufreq", Sensor::THROTTLE, 0, board_);
    board_.set_disk_bytes(900 << 20);
    requirements_.set_temperature_needed_by("max_temperature_c");
    requirements_.set_throttling_needed_by("max_throttled_percent");
    requirements_.set_max_celsius(85);
    requirements_.set_real_hardware(true);
    requirements_.set_disk_bytes(500 << 20);
  }

  absl::StatusOr<std::vector<std::string>> Admit(const Description& board) {
    return AdmitJob({{"a", board}}, 1, requirements_);
  }

  Description board_;
  BoardRequirements requirements_;
};

TEST_F(FitTest, AdmitsAHealthyOrUnknownBoardWithoutWarnings) {
  EXPECT_THAT(Must(Admit(board_)), IsEmpty());
  EXPECT_THAT(Must(Admit({})), IsEmpty());
}

TEST_F(FitTest, RefusesAMissingSensorOrASmallDisk) {
  board_.set_disk_bytes(400 << 20);
  EXPECT_THAT(Admit(board_), FailsWith("room for 400 MiB"));
  board_.mutable_readings()->erase(1);
  EXPECT_THAT(Admit(board_), FailsWith("max_throttled_percent needs one"));
  board_.mutable_readings()->erase(0);
  EXPECT_THAT(Admit(board_), FailsWith("max_temperature_c needs one"));
}

TEST_F(FitTest, NamesAStuckSensorUntilItIsExcluded) {
  AddSensor("aux", Sensor::TEMPERATURE, 127, board_);
  EXPECT_THAT(Admit(board_), FailsWith("a: the sensor \"aux\" reads 127"));
  BoardRequirements no_limits;
  EXPECT_THAT(Must(AdmitJob({{"a", board_}}, 1, no_limits)),
              ElementsAre(HasSubstr("\"aux\" reads 127")));
  requirements_.add_excluded_sensors("aux");
  EXPECT_THAT(Must(Admit(board_)), IsEmpty());
}

TEST_F(FitTest, AdmitsABoardThatAnotherJobHeats) {
  (*board_.mutable_readings())[0] = 100;
  EXPECT_THAT(Admit(board_), FailsWith("while idle"));
  board_.set_soak_id("another");
  EXPECT_THAT(Must(Admit(board_)), IsEmpty());
}

TEST_F(FitTest, RunsAReleaseOnASimulatedBoardOnlyAsADryRun) {
  Description simulated = board_;
  MergeSimulation("fake sensors", *simulated.mutable_board());
  EXPECT_THAT(Admit(simulated), FailsWith("cannot qualify a release"));
  MergeSimulation(kSimulatedClock, *simulated.mutable_board());
  EXPECT_THAT(
      Must(AdmitJob({{"a", simulated}, {"b", board_}}, 1, requirements_)),
      ElementsAre(HasSubstr("will not run on a")));
  EXPECT_FALSE(CheckRequirements(requirements_, simulated).ok());
  EXPECT_THAT(Must(Admit(simulated)), ElementsAre(HasSubstr("dry run")));
  EXPECT_THAT(CheckRequirements(requirements_, simulated), IsOk());
}

TEST_F(FitTest, RenumbersTheReadingsAfterAnExclusion) {
  ExcludeSensors(std::vector<std::string>{"cpu", "absent"}, board_);
  ASSERT_EQ(board_.board().sensors_size(), 1);
  EXPECT_EQ(board_.readings().size(), 1);
  EXPECT_EQ(board_.readings().at(0), 0);
  EXPECT_EQ(board_.board().facts().at("excluded_sensors"), "cpu");
}

}  // namespace
}  // namespace kiln::farm
