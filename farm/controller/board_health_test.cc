#include "farm/controller/board_health.h"

#include <array>
#include <random>
#include <set>
#include <string>
#include <utility>

#include "base/testing.h"
#include "farm/controller/clock_check.h"

namespace kiln::farm {
namespace {

constexpr int kHealthEventCount =
    std::to_underlying(HealthEvent::kUnassigned) + 1;
constexpr absl::Duration kOutageStart = absl::Seconds(1000);

// Timeouts of 10 s and 100 s, `elapsed_seconds` after kOutageStart.
HealthInputs MakeInputs(LeasePhase lease, int elapsed_seconds) {
  return {.lease = lease,
          .has_power_cycle_hook = true,
          .now = kOutageStart + absl::Seconds(elapsed_seconds),
          .silent_after = absl::Seconds(10),
          .give_up_after = absl::Seconds(100)};
}

// Such as "failing+noted@1000: offline cycle".
std::string FormatTransition(const HealthTransition& transition) {
  constexpr std::array kPhases = {"healthy", "failing", "cycled"};
  constexpr std::array kActions = {"online", "offline",  "log",   "store",
                                   "lost",   "restored", "cycle", "abort",
                                   "fail",   "reassign", "count"};
  const HealthState& next = transition.next;
  std::string text = kPhases.at(std::to_underlying(next.phase));
  if (next.contact_loss_noted) text += "+noted";
  if (next.outage_start != absl::ZeroDuration())
    absl::StrAppend(&text, "@", absl::ToInt64Seconds(next.outage_start));
  text += ":";
  for (const HealthAction action : transition.actions)
    absl::StrAppend(&text, " ", kActions.at(std::to_underlying(action)));
  return text;
}

TEST(BoardHealth, EveryStateAndEvent) {
  using enum HealthPhase;
  const HealthState states[] = {{kHealthy},
                                {kHealthy, {}, true},
                                {kFailing, kOutageStart},
                                {kFailing, kOutageStart, true},
                                {kPowerCycled, kOutageStart},
                                {kPowerCycled, kOutageStart, true}};
  // A row for each state and a column for each event: step succeeded; store,
  // job, link and board fault; loss and restore noted; power-cycled; lease
  // ended; fault counted; unassigned.
  // clang-format off
  const std::array<std::string, kHealthEventCount> expected[] = {
      {"healthy: online",
       "healthy: store", "healthy: abort",
       "failing@1050: offline log lost", "failing@1050: offline log",
       "healthy+noted:", "healthy:", "healthy:",
       "healthy:", "healthy:", "healthy:"},
      {"healthy+noted: online restored",
       "healthy+noted: store", "healthy+noted: abort",
       "failing+noted@1050: offline log", "failing+noted@1050: offline log",
       "healthy+noted:", "healthy:", "healthy+noted:",
       "healthy:", "healthy+noted:", "healthy:"},
      {"healthy: online",
       "failing@1000: store", "failing@1000: abort",
       "failing@1000: offline lost cycle", "failing@1000: offline",
       "failing+noted@1000:", "failing@1000:", "cycled@1000:",
       "failing@1050:", "failing@1050:", "healthy:"},
      {"healthy+noted: online restored",
       "failing+noted@1000: store", "failing+noted@1000: abort",
       "failing+noted@1000: offline cycle", "failing+noted@1000: offline",
       "failing+noted@1000:", "failing@1000:", "cycled+noted@1000:",
       "failing@1050:", "failing@1050:", "healthy:"},
      {"healthy: online",
       "cycled@1000: store", "cycled@1000: abort",
       "cycled@1000: offline lost", "cycled@1000: offline",
       "cycled+noted@1000:", "cycled@1000:", "cycled@1000:",
       "cycled@1050:", "failing@1050:", "healthy:"},
      {"healthy+noted: online restored",
       "cycled+noted@1000: store", "cycled+noted@1000: abort",
       "cycled+noted@1000: offline", "cycled+noted@1000: offline",
       "cycled+noted@1000:", "cycled@1000:", "cycled+noted@1000:",
       "cycled@1050:", "failing@1050:", "healthy:"}};
  // clang-format on
  static_assert(std::size(expected) == std::size(states));
  for (int row = 0; row < std::size(states); ++row) {
    for (int column = 0; column < kHealthEventCount; ++column) {
      EXPECT_EQ(FormatTransition(
                    GetTransition(states[row], static_cast<HealthEvent>(column),
                                  MakeInputs(LeasePhase::kRecording, 50))),
                expected[row][column])
          << "state " << row << ", event " << column;
    }
  }
}

TEST(BoardHealth, EscalatesByLeaseDomainAndTimeout) {
  using enum LeasePhase;
  using enum FaultDomain;
  const struct {
    LeasePhase lease;
    FaultDomain domain;
    // After 9, 10, 99 and 100 s.
    std::array<std::string, 4> actions;
  } rows[] = {
      // clang-format off
      {kNone, kStore, {"store", "store", "store", "store"}},
      {kNone, kJob, {"offline", "offline", "offline", "offline"}},
      {kNone, kBoard, {"offline", "offline", "offline", "offline"}},
      {kNone, kLink, {"offline", "offline cycle", "offline cycle",
                      "offline cycle count"}},
      {kStarting, kStore, {"store", "store", "store", "store"}},
      {kStarting, kJob, {"abort", "abort", "abort", "abort"}},
      {kStarting, kBoard, {"offline", "offline reassign", "offline reassign",
                           "offline fail"}},
      {kStarting, kLink, {"offline lost", "offline lost cycle reassign",
                          "offline lost cycle reassign",
                          "offline lost cycle fail"}},
      {kRecording, kStore, {"store", "store", "store", "store"}},
      {kRecording, kJob, {"abort", "abort", "abort", "abort"}},
      {kRecording, kBoard, {"offline", "offline", "offline", "offline fail"}},
      {kRecording, kLink, {"offline lost", "offline lost cycle",
                           "offline lost cycle", "offline lost cycle fail"}}};
  // clang-format on
  constexpr std::array kElapsedSeconds = {9, 10, 99, 100};
  for (const auto& row : rows) {
    for (int i = 0; i < kElapsedSeconds.size(); ++i) {
      EXPECT_EQ(
          FormatTransition(GetTransition(
              {HealthPhase::kFailing, kOutageStart}, ToHealthEvent(row.domain),
              MakeInputs(row.lease, kElapsedSeconds[i]))),
          "failing@1000: " + row.actions[i])
          << "row " << &row - rows << ", " << kElapsedSeconds[i] << " s";
    }
  }
}

TEST(BoardHealth, RespectsCancellationQuarantineAndAMissingHook) {
  const auto handle_link_fault = [](const HealthInputs& inputs) {
    return FormatTransition(GetTransition({HealthPhase::kFailing, kOutageStart},
                                          HealthEvent::kLinkFault, inputs));
  };
  HealthInputs cancelled = MakeInputs(LeasePhase::kRecording, 100);
  cancelled.job_cancelled = true;
  EXPECT_EQ(handle_link_fault(cancelled), "failing@1000: offline abort");
  HealthInputs quarantined = MakeInputs(LeasePhase::kNone, 100);
  quarantined.quarantined = true;
  EXPECT_EQ(handle_link_fault(quarantined), "failing@1000: offline");
  HealthInputs without_hook = MakeInputs(LeasePhase::kNone, 100);
  without_hook.has_power_cycle_hook = false;
  EXPECT_EQ(handle_link_fault(without_hook), "failing@1000: offline");
}

// Plays a driver whose store refuses one action in five.
TEST(BoardHealth, KeepsInvariantsUnderRandomFaults) {
  using enum HealthAction;
  std::mt19937 random(1);
  HealthState state;
  HealthInputs inputs = MakeInputs(LeasePhase::kNone, 0);
  // Since the last successful step or counted fault.
  absl::Duration last_reset = inputs.now;
  int power_cycle_count = 0;
  bool contact_lost = false;
  std::set<HealthAction> executed;
  const auto complete = [&](HealthEvent event) {
    state = GetTransition(state, event, inputs).next;
  };
  for (int step = 0; step < 50'000; ++step) {
    inputs.now += absl::Seconds(random() % 20);
    if (inputs.lease == LeasePhase::kNone && random() % 20 == 0) {
      inputs.lease =
          random() % 2 ? LeasePhase::kStarting : LeasePhase::kRecording;
    }
    inputs.job_cancelled = random() % 50 == 0;
    inputs.quarantined = random() % 10 == 0;
    const bool succeeded = random() % 15 == 0;
    auto domain = random() % 2 ? FaultDomain::kLink : FaultDomain::kBoard;
    if (random() % 10 == 0)
      domain = random() % 2 ? FaultDomain::kStore : FaultDomain::kJob;
    const HealthTransition transition = GetTransition(
        state, succeeded ? HealthEvent::kStepSucceeded : ToHealthEvent(domain),
        inputs);
    ASSERT_FALSE(transition.actions.empty()) << "a fault was dropped";
    state = transition.next;
    if (succeeded) {
      last_reset = inputs.now;
      power_cycle_count = 0;
    }
    const bool leased = inputs.lease != LeasePhase::kNone;
    for (const HealthAction action : transition.actions) {
      if (action >= kNoteContactLost && random() % 5 == 0) break;
      executed.insert(action);
      ASSERT_EQ(action == kReportStoreFault,
                !succeeded && domain == FaultDomain::kStore);
      if (action == kNoteContactLost || action == kNoteContactRestored) {
        ASSERT_TRUE(leased);
        ASSERT_EQ(contact_lost, action == kNoteContactRestored);
        contact_lost = !contact_lost;
        complete(contact_lost ? HealthEvent::kContactLossNoted
                              : HealthEvent::kContactRestoreNoted);
      } else if (action == kPowerCycle) {
        ASSERT_TRUE(domain == FaultDomain::kLink && !inputs.quarantined);
        ASSERT_GE(inputs.now - last_reset, inputs.silent_after);
        ASSERT_EQ(++power_cycle_count, 1);
        complete(HealthEvent::kPowerCycled);
      } else if (action == kCountFault) {
        ASSERT_FALSE(leased);
        ASSERT_EQ(std::exchange(power_cycle_count, 0), 1);
        ASSERT_GE(inputs.now - std::exchange(last_reset, inputs.now),
                  inputs.give_up_after);
        complete(HealthEvent::kFaultCounted);
      } else if (action >= kAbortLease) {
        ASSERT_NE(inputs.lease, LeasePhase::kNone) << "a lease ended twice";
        if (action == kFailLease) {
          ASSERT_GE(inputs.now - last_reset, inputs.give_up_after);
        }
        if (action == kReassignLease) {
          ASSERT_EQ(inputs.lease, LeasePhase::kStarting);
        }
        complete(HealthEvent::kLeaseEnded);
        inputs.lease = LeasePhase::kNone;
        contact_lost = false;
      }
    }
  }
  EXPECT_EQ(executed.size(), std::to_underlying(kCountFault) + 1);
}

TEST(FaultDomain, DependsOnTheSourceOfAnErrorAsWellAsItsCode) {
  using enum FaultDomain;
  using Code = absl::StatusCode;
  const struct {
    Code code;
    FaultDomain from_store;
    FaultDomain from_agent;
  } rows[] = {{Code::kAborted, kStore, kBoard},
              {Code::kInvalidArgument, kJob, kJob},
              {Code::kNotFound, kJob, kBoard},
              {Code::kUnavailable, kStore, kLink},
              {Code::kDeadlineExceeded, kStore, kLink},
              {Code::kCancelled, kStore, kLink},
              {Code::kDataLoss, kStore, kBoard},
              {Code::kInternal, kStore, kBoard},
              {Code::kPermissionDenied, kStore, kBoard},
              {Code::kResourceExhausted, kStore, kBoard}};
  for (const auto& row : rows) {
    const absl::Status error(row.code, "cause");
    EXPECT_EQ(ClassifyStoreError(error).domain, row.from_store) << error;
    EXPECT_EQ(ClassifyAgentError(error).domain, row.from_agent) << error;
  }
}

ClockSample MakeSample(double board_s, double request_s, double reply_s) {
  ClockSample sample;
  sample.set_board_us(static_cast<int64_t>(board_s * 1e6));
  sample.set_request_us(static_cast<int64_t>(request_s * 1e6));
  sample.set_reply_us(static_cast<int64_t>(reply_s * 1e6));
  return sample;
}

TEST(ClockCheck, AcceptsDriftAndLatencyButNoFastOrSlowClock) {
  constexpr double kDuration = 72 * 3600;
  const auto check = [](double board_s, double request_s, double reply_s) {
    return CheckBoardClock(MakeSample(0, 100, 101),
                           MakeSample(board_s, 100 + request_s, 100 + reply_s),
                           static_cast<int64_t>(kDuration * 1e6));
  };
  for (const double rate : {0.999, 1.0, 1.001})
    EXPECT_THAT(check(rate * kDuration, kDuration, kDuration + 5), IsOk());
  // The board may have read its clock at any time during a long call.
  EXPECT_THAT(check(10, 10, kDuration), IsOk());
  EXPECT_THAT(check(kDuration, 10, kDuration), IsOk());
  EXPECT_THAT(check(kDuration, 34, 35), FailsWith("fast: it counted 72 h"));
  EXPECT_THAT(check(1.02 * kDuration, kDuration, kDuration), FailsWith("fast"));
  EXPECT_THAT(check(0.98 * kDuration, kDuration, kDuration), FailsWith("slow"));
}

TEST(ClockCheck, ComparesNoSamplesAcrossAReboot) {
  const ClockSample reference = MakeSample(0, 100, 101);
  ClockSample sample = MakeSample(50, 150, 151);
  EXPECT_TRUE(AreComparable(reference, sample));
  EXPECT_FALSE(AreComparable({}, sample));
  sample.set_board_reboot_count(1);
  EXPECT_FALSE(AreComparable(reference, sample));
  sample.clear_board_reboot_count();
  sample.set_controller_boot_id("another");
  EXPECT_FALSE(AreComparable(reference, sample));
}

}  // namespace
}  // namespace kiln::farm
