#include <linux/perf_event.h>
#include <unistd.h>

#include <map>
#include <string>
#include <thread>

#include "base/file.h"
#include "base/testing.h"
#include "farm/telemetry/profile.h"
#include "farm/telemetry/sensors.h"

namespace kiln::farm {
namespace {

using std::filesystem::path;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;
using Files = std::map<std::string, std::string>;

// Lays out a fake board, and reads it as "PROFILE" and "SENSOR=VALUE" lines.
class SensorsTest : public testing::Test {
 protected:
  void Put(const Files& files) {
    for (const auto& [name, text] : files)
      CHECK_OK(WriteFile(root_ / name, text + "\n"));
  }

  std::vector<std::string> Read(const std::string& machine, const Files& files,
                                const Files& later = {}) {
    CHECK_OK(WriteFile(root_ / "proc/device-tree/model", machine + '\0'));
    Put(files);
    Sensors sensors(Must(ChooseProfile("", root_)), root_);
    Put(later);
    board_ = sensors.board();
    const Readings readings = sensors.Read(board_);
    std::vector<std::string> lines = {board_.facts().at("profile")};
    for (int i = 0; i < board_.sensors_size(); ++i) {
      if (readings.contains(i)) {
        lines.push_back(
            absl::StrCat(board_.sensors(i).name(), "=", readings.at(i)));
      }
    }
    return lines;
  }

  const path root_ = TestFolder() / "a [root]";
  Board board_;
};

TEST_F(SensorsTest, FindsThemByNameAndLeavesOutMissingReadings) {
  EXPECT_THAT(
      Read("Some board",
           {{"proc/meminfo", "MemTotal: 9999 kB\nMemAvailable:    2048 kB"},
            {"etc/os-release", "NAME=x\nPRETTY_NAME=\"Some Linux\""},
            {"proc/device-tree/chosen/u-boot,version", "2024.01"},
            {"sys/class/thermal/thermal_zone0/type", "ddr"},
            {"sys/class/thermal/thermal_zone0/temp", "-256000"},
            {"sys/class/thermal/thermal_zone1/type", "cpu"},
            {"sys/class/thermal/thermal_zone1/temp", "61500"},
            {"sys/class/thermal/thermal_zone2/type", "cpu"},
            {"sys/class/thermal/thermal_zone2/temp", "0"},
            {"sys/class/thermal/thermal_zone3/temp", "50000"},
            {"sys/class/thermal/cooling_device0/type", "pwm-fan"},
            {"sys/class/thermal/cooling_device0/cur_state", "3"},
            {"sys/class/thermal/cooling_device1/type", "cpufreq-cpu0"},
            {"sys/class/thermal/cooling_device1/cur_state", "0"},
            {"sys/class/hwmon/hwmon4/name", "nvme"},
            {"sys/class/hwmon/hwmon4/temp2_input", "70000"},
            {"sys/devices/system/cpu/cpufreq/policy0/scaling_governor",
             "schedutil"},
            {"sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq",
             "1500000"}},
           {{"sys/class/thermal/thermal_zone3/temp", ""}}),
      ElementsAre("generic", "available memory=2", "cpu=61.5", "cpu (2)=0",
                  "nvme temp2=70", "cpufreq-cpu0=0", "cpu policy0=1500"));
  EXPECT_EQ(board_.facts().at("machine"), "Some board");
  EXPECT_EQ(board_.facts().at("os"), "Some Linux");
  EXPECT_EQ(board_.facts().at("firmware"), "2024.01");
  EXPECT_EQ(board_.facts().at("governor"), "schedutil");
}

TEST_F(SensorsTest, RdkX5) {
  EXPECT_THAT(Read("D-Robotics RDK X5 V1.0",
                   {{"sys/class/hwmon/hwmon1/name", "pvt"},
                    {"sys/class/hwmon/hwmon1/temp1_input", "60000"},
                    {"sys/class/hwmon/hwmon1/temp2_input", ""},
                    {"sys/class/hwmon/hwmon1/temp3_input", "62000"},
                    {"sys/devices/system/bpu/bpu0/ratio", "87"},
                    {"sys/class/devfreq/3a000000.bpu/cur_freq", "996000000"},
                    {"sys/class/thermal/cooling_device1/type", "bpu-cooling"},
                    {"sys/class/thermal/cooling_device1/cur_state", "1"}},
                   {{"sys/class/hwmon/hwmon1/temp2_input", "71000"}}),
              ElementsAre("rdk-x5", "ddr=60", "bpu=71", "cpu=62", "bpu load=87",
                          "bpu clock=996", "bpu-cooling=1"));
}

TEST_F(SensorsTest, RdkX3) {
  EXPECT_THAT(
      Read("Hobot X3 PI V2.1",
           {{"sys/devices/system/bpu/bpu0/ratio", "10"},
            {"sys/devices/system/bpu/bpu1/ratio", "0"},
            {"sys/devices/system/bpu/bpu1/devfreq/devfreq2/cur_freq",
             "400000000"}}),
      ElementsAre("rdk-x3", "bpu0 load=10", "bpu1 load=0", "bpu1 clock=400"));
}

TEST_F(SensorsTest, Rk3588) {
  EXPECT_THAT(Read("Radxa ROCK 5B",
                   {{"proc/device-tree/compatible",
                     std::string("radxa,rock-5b\0rockchip,rk3588", 29)},
                    {"sys/kernel/debug/rknpu/load",
                     "NPU load:  Core0: 35%, Core1:  0%, Core2:100%,"},
                    {"sys/class/devfreq/fdab0000.npu/load", "100@1000000000Hz"},
                    {"sys/class/devfreq/fdab0000.npu/cur_freq", "1000000000"}}),
              ElementsAre("rk3588", "npu core 0=35", "npu core 1=0",
                          "npu core 2=100", "npu clock=1000"));
}

TEST_F(SensorsTest, RaspberryPi) {
  const std::string flags =
      "sys/devices/platform/soc/soc:firmware/get_throttled";
  EXPECT_THAT(
      Read("Raspberry Pi 4 Model B", {{flags, "0"}}, {{flags, "50005"}}),
      ElementsAre("raspberry-pi", "under-voltage=1", "firmware throttling=1",
                  "under-voltage since the start=1"));
  EXPECT_THAT(
      Read("Raspberry Pi 4 Model B", {{flags, "50000"}}),
      ElementsAre("raspberry-pi", "under-voltage=0", "firmware throttling=0",
                  "under-voltage since the start=0"));
}

TEST_F(SensorsTest, Jetson) {
  EXPECT_THAT(Read("NVIDIA Jetson Orin Nano Developer Kit",
                   {{"sys/class/devfreq/17000000.gpu/device/load", "995"},
                    {"sys/class/hwmon/hwmon1/name", "ina3221"},
                    {"sys/class/hwmon/hwmon1/in1_label", "VDD_IN"},
                    {"sys/class/hwmon/hwmon1/in1_input", "5000"},
                    {"sys/class/hwmon/hwmon1/curr1_input", "1500"},
                    {"sys/class/thermal/thermal_zone2/temp", "-256000"}}),
              ElementsAre("jetson", "gpu load=99.5", "VDD_IN=7.5"));
}

TEST_F(SensorsTest, RaspberryPiWithoutGetThrottled) {
  const std::string alarm = "sys/class/hwmon/hwmon1/in0_lcrit_alarm";
  const std::string temperature = "sys/class/thermal/thermal_zone0/temp";
  const std::string cpu = "sys/devices/system/cpu/cpufreq/policy0/";
  Files files = {{"sys/class/hwmon/hwmon1/name", "rpi_volt"},
                 {alarm, "0"},
                 {"sys/class/thermal/thermal_zone0/type", "cpu-thermal"},
                 {temperature, "79000"},
                 {cpu + "scaling_governor", "performance"},
                 {cpu + "cpuinfo_max_freq", "2400000"},
                 {cpu + "scaling_cur_freq", "2390000"}};
  const std::string machine = "Raspberry Pi 5 Model B";
  EXPECT_THAT(
      Read(machine, files),
      ElementsAre("raspberry-pi", "rpi_volt alarm=0",
                  "under-voltage throttling=0", "thermal throttling=0",
                  "capped clock=0", "cpu-thermal=79", "cpu policy0=2390"));
  EXPECT_THAT(Read(machine, files,
                   {{alarm, "1"},
                    {temperature, "81000"},
                    {cpu + "scaling_cur_freq", "1500000"}}),
              IsSupersetOf({"rpi_volt alarm=1", "under-voltage throttling=1",
                            "thermal throttling=1", "capped clock=1"}));
  files[cpu + "scaling_governor"] = "ondemand";
  EXPECT_THAT(Read(machine, files, {{cpu + "scaling_cur_freq", "1500000"}}),
              testing::Not(Contains("capped clock=1")));
}

TEST_F(SensorsTest, CountsAStickyFlagAgainOnceTheKernelHasClearedIt) {
  const std::string flags =
      "sys/devices/platform/soc/soc:firmware/get_throttled";
  Put({{flags, "50000"}});
  Sensors sensors(Must(ChooseProfile("raspberry-pi", root_)), root_);
  std::vector<float> readings;
  for (const char* value : {"50000", "0", "50000"}) {
    Put({{flags, value}});
    readings.push_back(
        sensors.Read(sensors.board()).at(sensors.board().sensors_size() - 1));
  }
  EXPECT_THAT(readings, ElementsAre(0, 0, 1));
}

TEST_F(SensorsTest, CountsARisingOverCurrentCounterAsThrottling) {
  const std::string hwmon = "sys/class/hwmon/hwmon3/";
  EXPECT_THAT(
      Read("NVIDIA Jetson AGX Orin",
           {{hwmon + "name", "soctherm_oc"},
            {hwmon + "oc1_event_cnt", "7"},
            {hwmon + "oc3_event_cnt", "7"}},
           {{hwmon + "oc3_event_cnt", "9"}}),
      ElementsAre("jetson", "over-current oc1=0", "over-current oc3=1"));
  EXPECT_EQ(board_.sensors().rbegin()->kind(), Sensor::THROTTLE);
}

TEST_F(SensorsTest, IgnoresThePmicPlaceholderButNotItsAlarm) {
  const std::string zone = "sys/class/thermal/thermal_zone4/";
  const Files files = {{zone + "type", "PMIC-Die"}, {zone + "temp", "100000"}};
  EXPECT_THAT(Read("Jetson Nano", files), ElementsAre("jetson"));
  EXPECT_THAT(Read("Jetson Nano", files, {{zone + "temp", "120000"}}),
              ElementsAre("jetson", "PMIC-Die=120"));
  EXPECT_THAT(Sensors(Must(ChooseProfile("", root_)), root_)
                  .GetThermometerFiles(board_),
              testing::IsEmpty());
}

TEST_F(SensorsTest, ReadsMemoryPools) {
  EXPECT_THAT(
      Read("Some board",
           {{"proc/meminfo",
             "MemAvailable: 4096 kB\nSwapCached: 9 kB\nCached: 3072 kB\n"
             "AnonPages: 2048 kB\nCmaTotal: 9999 kB\nCmaFree: 1024 kB"},
            {"sys/kernel/debug/ion/heaps/carveout",
             "        carveout  heap total size        335544320\n"
             "  total orphaned          1048576\n"
             "          total           5242880"}}),
      ElementsAre("generic", "available memory=4", "process memory=2",
                  "page cache=3", "free cma=1", "ion carveout=5"));
}

TEST_F(SensorsTest, Kria) {
  EXPECT_THAT(Read("ZynqMP SMK-K26 Rev1/B/A KV260",
                   {{"sys/class/hwmon/hwmon0/name", "ams"},
                    {"sys/class/hwmon/hwmon0/temp3_input", "41000"},
                    {"sys/class/hwmon/hwmon2/name", "ina260_u14"},
                    {"sys/class/hwmon/hwmon2/power1_input", "4800000"}}),
              ElementsAre("kria", "pl=41", "module power=4.8"));
}

TEST_F(SensorsTest, ReadsAUsersProfile) {
  Put({{"mine", R"(name: "mine" sensors {name: "x" kind: POWER file: "x"})"},
       {"bad", "name: \"mine\"\nsensor {}"}});
  EXPECT_EQ(Must(ChooseProfile(root_ / "mine", root_)).sensors(0).name(), "x");
  EXPECT_THAT(ChooseProfile(root_ / "bad", root_), FailsWith("bad: line 2"));
  EXPECT_THAT(ChooseProfile("rdk", root_), FailsWith("rdk-x5"));
}

TEST(ReadingTally, KeepsPeaksMeansAndLastValues) {
  Board board;
  for (const auto kind :
       {Sensor::TEMPERATURE, Sensor::POWER, Sensor::RUNNER_MEMORY})
    board.add_sensors()->set_kind(kind);
  ReadingTally tally;
  for (const float value : {2, 9, 1}) {
    Readings readings;
    readings[0] = readings[1] = readings[2] = value;
    tally.Add(board, readings);
  }
  Readings kept = tally.Take();
  EXPECT_THAT((std::vector{kept[0], kept[1], kept[2]}), ElementsAre(9, 4, 1));
  EXPECT_TRUE(tally.Take().empty());
}

TEST(ProcessMeter, SeesAFileOpened) {
  const ProcessMeter meter(getpid());
  const double before = meter.FileDescriptors().value();
  const int file = dup(STDERR_FILENO);
  EXPECT_EQ(meter.FileDescriptors(), before + 1);
  close(file);
  EXPECT_GT(meter.ResidentMib(), 1);
}

// Page faults stand in for cache misses, which virtual machines do not count.
TEST(EventCounter, CountsThreadsThatStartLater) {
  const EventCounter faults(getpid(), PERF_TYPE_SOFTWARE,
                            PERF_COUNT_SW_PAGE_FAULTS);
  if (!faults.Count()) GTEST_SKIP() << "this kernel offers no perf events";
  std::string memory;
  std::thread([&] { memory.assign(64 << 20, 'x'); }).join();
  EXPECT_GE(faults.Count(), 32);
}

}  // namespace
}  // namespace kiln::farm
