#include <algorithm>
#include <cmath>
#include <random>
#include <string>

#include "base/testing.h"
#include "farm/analysis/baseline.h"
#include "farm/analysis/feasibility.h"
#include "farm/analysis/gates.h"
#include "farm/analysis/memory_trend.h"
#include "farm/analysis/policy.h"
#include "farm/analysis/simulation.h"
#include "farm/analysis/slowdown.h"

namespace kiln::farm {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using Fault = std::function<void(Conditions&)>;

// The boards lose their mark of simulation, so that the release gates can be
// seen to pass.
struct Lab {
  explicit Lab(const std::vector<Scenario>& scenarios) {
    for (const Scenario& scenario : scenarios) {
      const SimulatedSoak simulated = Simulate(scenario);
      *run.add_soaks() = simulated.soak;
      run.mutable_soaks()->rbegin()->mutable_board()->set_simulated(false);
      summaries.push_back(simulated.Summarize());
    }
  }

  Assessment Assess(const std::string& policy = "",
                    const std::optional<Baseline>& baseline = {}) const {
    return farm::Assess(
        run,
        Must(policy.empty() ? ChoosePolicy("release") : ParsePolicy(policy)),
        summaries, baseline);
  }

  Assessment AssessByEdition1() const {
    return farm::Assess(run, Must(ChoosePolicy("release")), summaries, {},
                        Rules::kEdition1);
  }

  // The verdict and its cause, and then each finding.
  std::string Judge(const std::string& policy = "",
                    const std::optional<Baseline>& baseline = {}) const {
    const Assessment result = Assess(policy, baseline);
    std::string text =
        absl::StrCat(VerdictName(result.verdict), " ", result.cause);
    for (const Finding& finding : result.findings) {
      absl::StrAppend(&text, "\n", finding.board, " [",
                      kFindingNames[finding.kind].id, "] ", finding.cause);
      for (const std::string& line : finding.evidence)
        absl::StrAppend(&text, " ", line);
    }
    return text;
  }

  farm::Run run = SimulatedRun();
  std::vector<SoakSummary> summaries;
};

std::string Judge(const Fault& fault) {
  return Lab({{.fault = fault}}).Judge();
}

TEST(Soaks, AHealthyOnePassesWithNothingToSay) {
  EXPECT_EQ(Judge({}), "PASS ");
}

TEST(Soaks, DriftAtFlatTemperatureIsNotBlamedOnHeat) {
  EXPECT_THAT(
      Judge([](Conditions& now) {
        now.latency_ms *= 1 + 0.4 * std::clamp(now.hour - 20, 0.0, 5.0);
      }),
      AllOf(HasSubstr("FAIL Slowdown"), HasSubstr("heat is not the cause"),
            HasSubstr("[drift]"), Not(HasSubstr("[throttling]"))));
}

TEST(Soaks, ThrottlingIsNamedWithTheColdStartApart) {
  const std::string text = Judge([](Conditions& now) {
    if (now.hour > 0.3) {
      now = {.hour = now.hour,
             .latency_ms = 40,
             .celsius = 96,
             .clock_mhz = 750,
             .throttle = 2};
    }
  });
  EXPECT_THAT(
      text, AllOf(HasSubstr("FAIL Peak temperature"), HasSubstr("[throttling]"),
                  Not(HasSubstr("[drift]"))));
  EXPECT_THAT(text,
              testing::ContainsRegex("Cold start: (49|50).* when hot: 2[45]"));
}

TEST(Soaks, ALeakHasItsSlopeAndItsEnd) {
  // 4 KiB at 50 frames a second.
  const std::string text =
      Lab({{.fault = [](Conditions& now) { now.leaked_mib = 703 * now.hour; },
            .hours = 4}})
          .Judge();
  EXPECT_THAT(
      text, testing::ContainsRegex("FAIL Memory growth was 70. MiB/h.* leaks "
                                   "about [34].* KiB a frame.* runs out 5 h"));
}

TEST(Soaks, StallsThatP99MissesFailOnDeadlines) {
  EXPECT_THAT(
      Judge([](Conditions& now) { now.stalls = 0.005; }),
      AllOf(HasSubstr("FAIL Share of frames over"), HasSubstr("[stalls]")));
  EXPECT_THAT(
      Lab({{.ending = Event::HUNG}}).Judge(),
      HasSubstr(
          "FAIL At 72 h 2 min the process that runs the model gave no frame"));
}

TEST(Soaks, OneFlippedBitHasItsFrameTimeAndTemperature) {
  EXPECT_THAT(Judge([](Conditions& now) { now.flipped = now.hour == 40; }),
              testing::ContainsRegex("FAIL Frame 7[0-9]{6}, at 40 h 1 min and "
                                     "[56].* °C, gave other output"));
}

TEST(Soaks, ALostSensorIsMissingAndNeverZero) {
  for (const std::optional<double> reading :
       {std::optional<double>(), {-256}}) {
    const Lab lab({{.fault = [&](Conditions& now) {
      now.celsius = now.hour > 30 ? reading : 60;
    }}});
    EXPECT_THAT(lab.Judge(), AllOf(HasSubstr("INCONCLUSIVE The sensor"),
                                   HasSubstr("[sensor_lost]")));
    EXPECT_GT(lab.summaries[0].sensors[0].low, 30);
  }
  EXPECT_THAT(Judge([](Conditions& now) { now.celsius.reset(); }),
              HasSubstr("INCONCLUSIVE Peak temperature was not measured"));
}

TEST(Soaks, ARebootShowsItsGapAndFailsUnlessTheLabCutThePower) {
  Lab lab({{.fault = [](Conditions& now) {
    now.event = now.hour == 10 ? Event::REBOOTED : Event::KIND_UNKNOWN;
  }}});
  EXPECT_THAT(lab.Judge(), AllOf(HasSubstr("FAIL At 10 h the board rebooted"),
                                 HasSubstr("a gap of at least 60 s")));
  EXPECT_EQ(lab.summaries[0].all.seconds, 72 * kHourSeconds);
  Note& note = *lab.run.mutable_soaks(0)->add_notes();
  note.set_kind(Note::POWER_CYCLED);
  Event& event = lab.summaries[0].gaps[0].event;
  note.set_time_us(event.time_us());
  note.set_silence_us(120'000'000);
  // The board kept running through a network outage.
  event.set_offline_us(110'000'000);
  EXPECT_THAT(lab.Judge(),
              AllOf(HasSubstr("PASS"), HasSubstr("the lab cut the power")));
  for (const int64_t offline_us : {0, 30'000'000}) {
    event.set_offline_us(offline_us);
    EXPECT_THAT(lab.Judge(), HasSubstr("FAIL At 10 h the board froze"));
  }
  EXPECT_EQ(lab.AssessByEdition1().verdict, Verdict::kPass);
  // The hook may restart only the agent.
  event.set_kind(Event::AGENT_RESTARTED);
  EXPECT_THAT(lab.Judge(), HasSubstr("FAIL At 10 h the board froze"));
  note.set_time_us(event.time_us() - 300'000'000);
  EXPECT_THAT(lab.Judge(), StartsWith("PASS"));
  // Older evidence has only the journal's progress.
  event.set_kind(Event::REBOOTED);
  note.clear_silence_us();
  EXPECT_THAT(lab.Judge(), StartsWith("PASS"));
  note.set_time_us(event.time_us());
  EXPECT_THAT(lab.Judge(), HasSubstr("FAIL At 10 h the board froze"));
}

TEST(Soaks, ARestartedControllerOrAStoppedSoakSaysNothingAgainstTheModel) {
  Lab lab({{}});
  lab.run.mutable_soaks(0)->add_notes()->set_kind(Note::CONTROLLER_RESUMED);
  EXPECT_EQ(lab.Judge(), "PASS ");
  EXPECT_THAT(Lab({{.ending = Event::STOPPED}}).Judge(),
              HasSubstr("INCONCLUSIVE The soak was stopped"));
  EXPECT_THAT(Judge([](Conditions& now) {
                now.event = now.hour < 9 ? Event::PAUSED : Event::KIND_UNKNOWN;
              }),
              HasSubstr("INCONCLUSIVE The soak has gaps"));
}

TEST(Soaks, PlannedContentionIsHeldOnlyToAbsoluteLimits) {
  const Lab lab({{.fault = [](Conditions& now) {
    if (std::fmod(now.hour, 24) >= 22) {
      now = {.hour = now.hour,
             .latency_ms = 45,
             .other_load = 50,
             .phase = Phase::CPU_CONTENTION};
    }
  }}});
  EXPECT_EQ(lab.Judge(), "PASS ");
  EXPECT_THAT(lab.Judge("max_p99_ms: 40"), HasSubstr("FAIL Latency p99"));
}

TEST(Soaks, ScoresMustAgreeOverTimeAndBetweenBoards) {
  EXPECT_THAT(
      Judge([](Conditions& now) { now.score -= now.hour > 50 ? 0.01 : 0; }),
      HasSubstr("FAIL Change in score over time"));
  EXPECT_THAT(
      Lab({{"a"}, {"b", [](Conditions& now) { now.score = 0.39; }}}).Judge(),
      HasSubstr("from a down to b"));
}

TEST(Soaks, TheBoardThatDiffersIsNamed) {
  Lab lab({{"a", {}, 1},
           {"b", [](Conditions& now) { now.latency_ms = 26; }, 2},
           {"c", {}, 3}});
  (*lab.run.mutable_soaks(1)->mutable_board()->mutable_facts())["governor"] =
      "powersave";
  EXPECT_THAT(lab.Judge(),
              AllOf(HasSubstr("b [odd_board]"), HasSubstr("powersave"),
                    Not(HasSubstr("a [")), Not(HasSubstr("c ["))));
}

// A fault of one kind, with its start, size and shape drawn at random.
Fault DrawFault(Finding::Kind kind, std::mt19937& random) {
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const double start = random() % 4 == 0 ? between(0.3, 2) : between(2, 60);
  const double ramp = between(0.01, 8);
  const double size = between(0.15, 1.5);
  const double period = random() % 3 == 0 ? between(1, 12) : 1000;
  // Some boards have no cooling state to read.
  const bool flagged = random() % 2 == 0;
  return [=](Conditions& now) {
    const double since = std::max(now.hour - start, 0.0);
    if (kind == Finding::kLeak)
      now.leaked_mib = 20 * size * size * size * now.hour + 0.6 * now.hour;
    if (kind == Finding::kStalls && since > 0)
      now.stalls = 0.005 + 0.003 * size;
    if (kind == Finding::kLeak || kind == Finding::kStalls ||
        std::fmod(since, period) > period / 2)
      return;
    const double excess =
        size *
        std::min(since / (kind == Finding::kDrift ? ramp : ramp / 8), 1.0);
    now.latency_ms *= 1 + excess;
    if (kind <= Finding::kClock) now.clock_mhz /= 1 + excess;
    if (kind == Finding::kThrottling)
      now.celsius = 60 + 32 * std::clamp(now.hour - start + 1, 0.0, 1.0);
    if (kind <= Finding::kPower && flagged && excess > 0) now.throttle = 1;
    if (kind == Finding::kPower && excess > 0) now.under_voltage = 1;
    if (kind != Finding::kContention) return;
    // Other work warms the board too, which is not what slows it.
    now.other_load += 100 * excess / (1 + excess);
    now.celsius = 60 + 10 * excess;
  };
}

TEST(Diagnosis, RaisesAtMostOneFalseAlarmInAHundredRuns) {
  std::vector<std::string> alarms;
  for (uint32_t seed = 1; seed <= 100; ++seed) {
    const std::string text = Lab({{.seed = seed, .window_s = 600}}).Judge();
    if (text != "PASS ") alarms.push_back(text);
  }
  RecordProperty("false_alarms", alarms.size());
  EXPECT_THAT(alarms, testing::SizeIs(testing::Le(1)));
}

TEST(Diagnosis, NamesNinetyFiveCausesOfAHundredAndNoOther) {
  std::mt19937 random(1);
  std::vector<std::string> wrong;
  for (uint32_t seed = 101; seed <= 200; ++seed) {
    const auto kind = static_cast<Finding::Kind>(seed % (Finding::kStalls + 1));
    const Lab lab(
        {{.fault = DrawFault(kind, random), .seed = seed, .window_s = 600}});
    const std::vector<Finding> findings = lab.Assess().findings;
    if (findings.size() != 1 || findings[0].kind != kind)
      wrong.push_back(absl::StrCat(kFindingNames[kind].id, ": ", lab.Judge()));
  }
  RecordProperty("wrong_causes", wrong.size());
  EXPECT_THAT(wrong, testing::SizeIs(testing::Le(5)));
}

TEST(Gates, NeverPassOnMissingEvidence) {
  Lab lab({{}});
  EXPECT_THAT(lab.Judge("min_duration: 80h"), HasSubstr("INCONCLUSIVE"));
  lab.run.mutable_soaks(0)->mutable_board()->set_simulated(true);
  EXPECT_THAT(lab.Judge(), HasSubstr("INCONCLUSIVE Simulated"));
  lab.run.mutable_soaks(0)->clear_self_test();
  lab.run.mutable_soaks(0)->set_lab_fault("no answer");
  EXPECT_THAT(
      lab.Judge(),
      HasSubstr("INCONCLUSIVE The lab failed before the self-test: no answer"));
  lab.run.clear_accuracy();
  lab.summaries = {Summarizer(lab.run.soaks(0), 0).Finish()};
  for (const Gate& gate : lab.Assess("", Baseline()).gates)
    EXPECT_EQ(gate.verdict, Verdict::kInconclusive) << gate.id;
  EXPECT_THAT(Lab({{.hours = 0.05, .window_s = 10}}).Judge("max_p999_ms: 99"),
              HasSubstr("INCONCLUSIVE Latency p99.9 needs 10000 frames"));
}

TEST(Gates, JudgeAccuracyByItsInterval) {
  Lab lab({{}});
  lab.run.mutable_accuracy()->set_drop_high(0.02);
  EXPECT_THAT(lab.Judge(), HasSubstr("INCONCLUSIVE The drop"));
  lab.run.mutable_accuracy()->set_drop_low(0.01);
  EXPECT_THAT(lab.Judge(), HasSubstr("FAIL The drop"));
}

TEST(Gates, HoldARunToItsBaseline) {
  const Lab old({{"old", {}, 9}});
  const Baseline baseline = MakeBaseline(old.run, old.summaries);
  Lab lab({{}});
  EXPECT_EQ(lab.Judge("", baseline), "PASS ");
  EXPECT_THAT(Lab({{.fault = [](Conditions& now) { now.latency_ms = 22; }}})
                  .Judge("", baseline),
              HasSubstr("FAIL Rise in median latency"));
  EXPECT_THAT(Lab({{.fault = [](Conditions& now) { now.leaked_mib = 30; }}})
                  .Judge("", baseline),
              HasSubstr("FAIL Rise in memory"));
  lab.run.mutable_soaks(0)->mutable_spec()->set_threads(1);
  EXPECT_THAT(lab.Judge("", baseline),
              HasSubstr("INCONCLUSIVE The baseline has no"));
  lab.run.mutable_accuracy()->set_compiled(0.38);
  EXPECT_THAT(lab.Judge("name: any", baseline),
              HasSubstr("FAIL Accuracy lost since the baseline"));
  // A mask score is not comparable with a box score.
  lab.run.mutable_accuracy()->set_iou_type("segm");
  EXPECT_THAT(lab.Judge("name: any", baseline),
              HasSubstr("INCONCLUSIVE The baseline was scored on other"));
}

// A policy with only the gates that always apply.
constexpr char kMinimalPolicy[] = "name: minimal";

// A healthy soak of one real board, after `edit` has changed its evidence.
Lab MakeEditedLab(const Scenario& scenario,
                  const std::function<void(SimulatedSoak&)>& edit) {
  SimulatedSoak simulated = Simulate(scenario);
  simulated.soak.mutable_board()->set_simulated(false);
  edit(simulated);
  Lab lab({});
  *lab.run.add_soaks() = simulated.soak;
  lab.summaries = {simulated.Summarize()};
  return lab;
}

// Adds a sensor whose reading is a function of the window's index.
void AddSensor(SimulatedSoak& simulated, const char* name, Sensor::Kind kind,
               const std::function<std::optional<double>(int)>& read) {
  Board& board = *simulated.soak.mutable_board();
  int window_index = 0;
  for (Record& record : simulated.records) {
    if (!record.has_window()) continue;
    if (const std::optional<double> value = read(window_index++))
      (*record.mutable_window()->mutable_readings())[board.sensors_size()] =
          *value;
  }
  Sensor& sensor = *board.add_sensors();
  sensor.set_name(name);
  sensor.set_kind(kind);
}

Lab MakeLabWithSensor(Sensor::Kind kind,
                      const std::function<std::optional<double>(int)>& read) {
  return MakeEditedLab({}, [&](SimulatedSoak& simulated) {
    AddSensor(simulated, "extra", kind, read);
  });
}

TEST(Soaks, SimulationByALaterAgentMarksTheWholeSoak) {
  Lab lab({{.fault = [](Conditions& now) {
    now.event = now.hour == 1 ? Event::AGENT_RESTARTED : Event::KIND_UNKNOWN;
  }}});
  EXPECT_THAT(lab.Judge(), StartsWith("PASS"));
  lab.summaries[0].gaps[0].event.set_simulation("simulated clock");
  EXPECT_THAT(lab.Judge(), StartsWith("INCONCLUSIVE Simulated"));
}

TEST(Soaks, StatedRateIsGatedUnderEveryPolicy) {
  // The board manages about 50 frames a second.
  Lab lab({{.hours = 1, .window_s = 60}});
  for (const char* policy : {kMinimalPolicy, "min_fps: 5"}) {
    lab.run.mutable_soaks(0)->mutable_spec()->set_fps(100);
    EXPECT_THAT(lab.Judge(policy), AllOf(StartsWith("FAIL Frame rate"),
                                         HasSubstr("--fps asks for 100")));
    lab.run.mutable_soaks(0)->mutable_spec()->set_fps(48);
    EXPECT_EQ(lab.Judge(policy), "PASS ");
  }
}

TEST(Soaks, StallIsNotCoverage) {
  enum class Stall : uint8_t { kInFrame, kBetweenFrames, kPaced };
  const auto judge = [](Stall stall, int64_t stall_us) {
    const auto add_stall = [&](SimulatedSoak& simulated) {
      SoakSpec& spec = *simulated.soak.mutable_spec();
      spec.set_duration_us(spec.duration_us() + stall_us);
      if (stall == Stall::kBetweenFrames) spec.set_window_us(1'000'000);
      if (stall == Stall::kPaced) spec.set_fps(45);
      Histogram histogram;
      const int count = simulated.records.size();
      Window& window = *simulated.records[count - 2].mutable_window();
      CHECK_OK(histogram.Merge(window.latencies()));
      if (stall == Stall::kInFrame) histogram.Add(stall_us);
      for (int64_t late_us = stall_us; stall == Stall::kPaced && late_us > 0;
           late_us -= 1'000'000 / 45)
        histogram.Add(late_us);
      *window.mutable_latencies() = histogram.ToProto();
      window.set_end_us(window.end_us() + stall_us);
      simulated.records[count - 1].mutable_event()->set_time_us(
          window.end_us());
    };
    return MakeEditedLab({.hours = 11 / kHourSeconds, .window_s = 1}, add_stall)
        .Judge(kMinimalPolicy);
  };
  for (const Stall stall :
       {Stall::kInFrame, Stall::kBetweenFrames, Stall::kPaced}) {
    EXPECT_THAT(judge(stall, 49'000'000),
                StartsWith("INCONCLUSIVE The runner was stalled for 4"));
    EXPECT_THAT(judge(stall, 1'000'000), StartsWith("PASS"));
  }
  // Frames that are all slow are not stalls.
  EXPECT_EQ(Lab({{.fault = [](Conditions& now) { now.latency_ms = 3000; },
                  .hours = 1}})
                .Judge(kMinimalPolicy),
            "PASS ");
}

TEST(Soaks, DroppedOrAlteredRecordsNeverPass) {
  const auto judge = [](const Fault& fault,
                        const std::function<bool(Record&)>& is_dropped) {
    const auto drop = [&](SimulatedSoak& simulated) {
      auto records = std::exchange(simulated.records, {});
      for (Record& record : records) {
        if (is_dropped(record)) continue;
        record.set_sequence(simulated.records.size() + 1);
        *simulated.records.Add() = record;
      }
    };
    return MakeEditedLab({.fault = fault}, drop).Judge();
  };
  const Fault flip = [](Conditions& now) { now.flipped = now.hour == 40; };
  const Fault crash = [](Conditions& now) {
    now.event = now.hour == 40 ? Event::CRASHED : Event::KIND_UNKNOWN;
  };
  const auto is_damaged = StartsWith("INCONCLUSIVE The soak's records");
  EXPECT_THAT(
      judge(flip, [](Record& it) { return it.window().mismatches() > 0; }),
      is_damaged);
  EXPECT_THAT(
      judge(crash,
            [](Record& it) { return it.event().kind() == Event::CRASHED; }),
      is_damaged);
  EXPECT_THAT(judge(flip,
                    [](Record& it) {
                      if (it.has_window())
                        it.mutable_window()->clear_mismatches();
                      return false;
                    }),
              is_damaged);
  EXPECT_EQ(judge({}, [](Record&) { return false; }), "PASS ");
}

TEST(Sensors, IntermittentOneIsJudgedOnItsReadings) {
  const auto read_at_times = [](double celsius) {
    return [=](int i) {
      return i % 10 < 3 ? std::optional(celsius) : std::nullopt;
    };
  };
  const Lab cool = MakeLabWithSensor(Sensor::TEMPERATURE, read_at_times(55));
  EXPECT_EQ(cool.Judge(), "PASS ");
  EXPECT_EQ(cool.AssessByEdition1().verdict, Verdict::kInconclusive);
  EXPECT_THAT(MakeLabWithSensor(Sensor::TEMPERATURE, read_at_times(95)).Judge(),
              StartsWith("FAIL Peak temperature was 95"));
}

TEST(Sensors, LostOneIsExcusedOnlyByItsProfile) {
  for (const int return_index : {700, 10'000}) {
    Lab lab = MakeLabWithSensor(Sensor::TEMPERATURE, [&](int i) {
      const bool missing = i % 100 == 7 || (i > 400 && i < return_index);
      return missing ? std::nullopt : std::optional(55.0);
    });
    EXPECT_THAT(lab.Judge(),
                StartsWith("INCONCLUSIVE The sensor \"extra\" was missing"));
    Board& board = *lab.run.mutable_soaks(0)->mutable_board();
    board.mutable_sensors()->rbegin()->set_intermittent(true);
    EXPECT_EQ(lab.Judge(), "PASS ");
  }
}

TEST(Sensors, FailingGateNamesItsSensor) {
  EXPECT_THAT(
      MakeLabWithSensor(Sensor::TEMPERATURE, [](int) { return 127; }).Judge(),
      AllOf(StartsWith("FAIL Peak temperature was 127"),
            HasSubstr("\"extra\", which never changed")));
  EXPECT_THAT(
      MakeLabWithSensor(Sensor::THROTTLE, [](int i) { return i % 9 == 0; })
          .Judge(),
      AllOf(StartsWith("FAIL Time throttled"), HasSubstr("\"extra\"")));
}

TEST(Sensors, FrozenTemperatureIsNotEvidence) {
  EXPECT_THAT(MakeLabWithSensor(Sensor::TEMPERATURE,
                                [](int i) { return 50 + std::min(i, 300) % 7; })
                  .Judge(),
              StartsWith("INCONCLUSIVE The sensor \"extra\" was frozen"));
  // A coarse sensor holds each value for hours.
  EXPECT_EQ(
      MakeLabWithSensor(Sensor::TEMPERATURE, [](int i) { return 50 + i / 100; })
          .Judge(),
      "PASS ");
  const auto add_constant = [](SimulatedSoak& simulated) {
    AddSensor(simulated, "acpitz", Sensor::TEMPERATURE, [](int) { return 27; });
  };
  EXPECT_EQ(MakeEditedLab({}, add_constant).Judge(), "PASS ");
  EXPECT_THAT(
      MakeEditedLab({.fault = [](Conditions& now) { now.celsius.reset(); }},
                    add_constant)
          .Judge(),
      HasSubstr("INCONCLUSIVE The sensor \"acpitz\" was frozen at 27"));
}

TEST(Memory, DriverLeakAtFlatRssFailsUnderEveryPolicy) {
  const Lab lab(
      {{.fault =
            [](Conditions& now) { now.driver_leaked_mib = 140 * now.hour; },
        .hours = 4}});
  for (const char* policy : {"", kMinimalPolicy}) {
    EXPECT_THAT(lab.Judge(policy),
                AllOf(StartsWith("FAIL Memory growth outside the process"),
                      HasSubstr("[leak] \"available\" fell by 140 MiB")));
  }
  EXPECT_THAT(lab.Judge("max_memory_growth_mib_per_hour: 150"),
              StartsWith("PASS"));
}

TEST(Memory, FindsLateAndStepwiseLeaksButNoSingleStep) {
  const auto judge = [](double (*get_mib)(double hour)) {
    return Judge(
        [&](Conditions& now) { now.driver_leaked_mib = get_mib(now.hour); });
  };
  const auto fails = StartsWith("FAIL Memory growth outside");
  EXPECT_THAT(judge([](double hour) { return 20 * std::max(hour - 55, 0.0); }),
              fails);
  EXPECT_THAT(judge([](double hour) { return 32 * std::floor(hour / 4); }),
              fails);
  EXPECT_EQ(judge([](double hour) { return hour > 30 ? 900.0 : 0; }), "PASS ");
  EXPECT_EQ(judge([](double hour) { return 90 * std::min(hour, 5.0); }),
            "PASS ");
}

TEST(Memory, OtherProcessesNeverFailTheModel) {
  const Lab lab({{.fault = [](Conditions& now) {
    now.other_process_mib = 9 * now.hour;
  }}});
  EXPECT_THAT(lab.Judge(), AllOf(StartsWith("INCONCLUSIVE"),
                                 HasSubstr("as other processes grew")));
  EXPECT_THAT(lab.Judge(kMinimalPolicy), StartsWith("PASS"));
}

TEST(Memory, PoolsAreGatedButNotThePageCacheInCma) {
  const auto fails =
      AllOf(StartsWith("FAIL Memory growth outside"), HasSubstr("\"extra\""));
  const auto read_growing = [](int i) { return 50 + 0.1 * i; };
  const auto read_falling = [](int i) { return 300 - 0.1 * i; };
  EXPECT_THAT(MakeLabWithSensor(Sensor::POOL_MEMORY, read_growing).Judge(),
              fails);
  EXPECT_THAT(MakeLabWithSensor(Sensor::FREE_CMA_MEMORY, read_falling).Judge(),
              fails);
  const auto fill_cache = [&](SimulatedSoak& simulated) {
    AddSensor(simulated, "cma", Sensor::FREE_CMA_MEMORY, read_falling);
    AddSensor(simulated, "cache", Sensor::PAGE_CACHE, read_growing);
  };
  EXPECT_EQ(MakeEditedLab({}, fill_cache).Judge(), "PASS ");
}

// No sensor explains this noise: a random walk with bursts and a daily cycle.
TEST(Memory, TellsALeakFromNoiseInAThousandSeries) {
  SimulatedSoak simulated = Simulate({});
  SoakSummary summary = simulated.Summarize();
  const Board& board = simulated.soak.board();
  const int sensor =
      WorkingSensors(board, summary, Sensor::AVAILABLE_MEMORY)[0];
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const auto count_leaks = [&](double mib_per_hour) {
    int leak_count = 0;
    for (int i = 0; i < 500; ++i) {
      double walk_mib = 0;
      for (Slice& slice : summary.slices) {
        const double hour = slice.middle_s() / kHourSeconds;
        walk_mib += 5 * normal(random);
        slice.readings[sensor] = {};
        slice.readings[sensor].Add(
            8000 + walk_mib + 30 * std::sin(hour / 3.82 + i) -
            (random() % 20 == 0 ? 500 : 0) - mib_per_hour * hour);
      }
      leak_count += !FindMemoryLeaks(board, summary).empty();
    }
    return leak_count;
  };
  const int false_alarm_count = count_leaks(0);
  const int detection_count = count_leaks(20);
  RecordProperty("false_alarms", false_alarm_count);
  RecordProperty("detections", detection_count);
  EXPECT_LE(false_alarm_count, 5);
  EXPECT_GE(detection_count, 495);
}

TEST(Feasibility, RefusesOnlyPlansThatCannotPass) {
  const auto check = [](const char* policy, double hours, double fps,
                        double contention_hours = 0) {
    SoakSpec spec;
    spec.set_duration_us(std::llround(hours * 3600e6));
    spec.set_fps(fps);
    if (contention_hours > 0) {
      spec.add_phases()->set_kind(Phase::CPU_CONTENTION);
      spec.mutable_phases(0)->set_duration_us(
          std::llround(contention_hours * 3600e6));
      spec.add_phases()->set_duration_us(3'600'000'000);
    }
    return CheckFeasibility(Must(ParsePolicy(policy)), spec,
                            /*has_evaluations=*/false);
  };
  EXPECT_THAT(check("min_duration: 8h", 7, 0), FailsWith("min_duration is 8"));
  EXPECT_THAT(check("min_duration: 8h", 8, 0), IsOk());
  EXPECT_THAT(check("max_p999_ms: 9", 1, 2), FailsWith("10000 frames"));
  EXPECT_THAT(check("max_p999_ms: 9", 1, 3), IsOk());
  EXPECT_THAT(check("max_p999_ms: 9", 0.01, 0), IsOk());
  EXPECT_THAT(check("min_fps: 30", 1, 25), FailsWith("--fps limits"));
  EXPECT_THAT(check("min_fps: 30", 1, 30), IsOk());
  EXPECT_THAT(check("max_drift_percent: 5", 3, 0, 1), FailsWith("--phases"));
  EXPECT_THAT(check("max_drift_percent: 5", 4, 0, 1), IsOk());
  EXPECT_THAT(check("max_jitter_ms: 5", 1, 0, 1), FailsWith("steady phase"));
  EXPECT_THAT(check("max_memory_growth_mib_per_hour: 1", 0.5, 0),
              FailsWith("needs 1 h"));
  EXPECT_THAT(check("max_score_spread_percent: 1", 1, 0),
              FailsWith("--eval-pictures"));
  SoakSpec spec;
  spec.set_duration_us(72 * 3'600'000'000);
  spec.set_abort_celsius(100);
  const Policy release = Must(ChoosePolicy("release"));
  EXPECT_THAT(CheckFeasibility(release, spec, /*has_evaluations=*/true),
              IsOk());
  const BoardRequirements requirements = GetBoardRequirements(release, spec);
  EXPECT_EQ(requirements.max_celsius(), 85);
  EXPECT_TRUE(requirements.real_hardware());
  EXPECT_THAT(requirements.throttling_needed_by(),
              HasSubstr("max_throttled_percent"));
}

TEST(Summary, KeepsOneSpikeAndFindsOneStep) {
  const SoakSummary summary = Simulate({.fault = [](Conditions& now) {
                                now.stalls = now.hour == 7.25 ? 1e-9 : 0;
                                now.latency_ms = now.hour < 50 ? 20 : 23;
                              }}).Summarize();
  EXPECT_LE(summary.slices.size(), 400);
  EXPECT_EQ(std::ranges::count_if(
                summary.slices,
                [](const Slice& slice) { return slice.max_ms > 2000; }),
            1);
  const std::vector<ChangePoint> changes = FindChangePoints(summary);
  ASSERT_EQ(changes.size(), 1);
  EXPECT_NEAR(changes[0].time_s / kHourSeconds, 50, 0.3);
}

TEST(Policy, IsChosenByDurationAndChecked) {
  EXPECT_EQ(Must(ChoosePolicy("", absl::Hours(71))).name, "smoke");
  EXPECT_TRUE(Must(ChoosePolicy("", absl::Hours(72))).release);
  EXPECT_EQ(Must(ParsePolicy("\uFEFFmin_fps: '30'\r\n\r\n")).min_fps, 30);
  EXPECT_THAT(ParsePolicy("min_fsp: 30"), FailsWith("min_fps"));
  EXPECT_THAT(ParsePolicy("min_fps: nan"), FailsWith("not a number"));
  EXPECT_THAT(ParsePolicy("min_fps: 1\nmin_fps: 2"), FailsWith("twice"));
  EXPECT_THAT(ParsePolicy("later: 1\nversion: 2"), FailsWith("newer Kiln"));
  EXPECT_THAT(ParsePolicy(""), FailsWith("expected one"));
  EXPECT_THAT(ParsePolicy("name: [a"), FailsWith("line "));
}

}  // namespace
}  // namespace kiln::farm
