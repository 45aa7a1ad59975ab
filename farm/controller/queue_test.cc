#include "farm/controller/queue.h"

#include <algorithm>
#include <random>

#include "base/testing.h"
#include "farm/controller/schedules.h"

namespace kiln::farm {
namespace {

absl::Time At(std::string_view text) {
  absl::Time time;
  CHECK(absl::ParseTime("%Y-%m-%d %H:%M", text, &time, nullptr));
  return time;
}

class QueueTest : public testing::Test {
 protected:
  QueueTest() {
    for (const char* name : {"a", "b", "c"}) {
      config_.boards.push_back(
          {.name = name, .tags = {*name == 'c' ? "y" : "x"}});
    }
    CHECK_OK(ClaimBoards(state_, config_, {}));
    for (auto& [name, board] : state_.boards)
      board.mutable_health()->set_online(true);
  }

  absl::Status Add(const std::string& id, int count, int priority = 0,
                   const std::string& tag = "") {
    Job job;
    job.set_id(id);
    job.mutable_order()->set_board_count(count);
    job.mutable_order()->set_priority(priority);
    if (!tag.empty()) job.mutable_order()->add_tags(tag);
    return AddJob(state_, job, now_);
  }

  // Each board's job, or a dot.
  std::string Lease() {
    CHECK_OK(LeaseBoards(state_, now_));
    std::string jobs;
    for (const auto& [name, board] : state_.boards)
      jobs += board.job().empty() ? "." : board.job();
    return jobs;
  }
  void End(const char* board) {
    CHECK_OK(EndLease(state_, state_.boards[board], {}, 3));
  }

  LabConfig config_;
  LabState state_;
  absl::Time now_ = At("2027-01-04 17:15");
};

TEST_F(QueueTest, ServesPriorityAndStarvesNoLargeJob) {
  EXPECT_THAT(Add("0", 2, 0, "y"), FailsWith("has 1 board"));
  ASSERT_THAT(Add("1", 1, 0, "a"), IsOk());
  EXPECT_EQ(Lease(), "1..");
  ASSERT_THAT(Add("2", 1, 0, "x"), IsOk());
  ASSERT_THAT(Add("3", 2, 5, "x"), IsOk());
  ASSERT_THAT(Add("4", 1), IsOk());
  EXPECT_EQ(Lease(), "1.4");
  End("a");
  EXPECT_EQ(Lease(), "334");
  End("b");
  EXPECT_EQ(Lease(), "324");
  EXPECT_EQ(state_.jobs["1"].state(), Job::REPORTING);
}

TEST_F(QueueTest, HandsBoardsOverOnlyFromADeadController) {
  ASSERT_THAT(Add("1", 1, 0, "c"), IsOk());
  Lease();
  LabConfig other = {.name = "other", .boards = {{.name = "a"}}};
  CHECK_OK(ClaimBoards(state_, other, {}));
  EXPECT_EQ(state_.boards["a"].controller(), "main");
  CHECK_OK(ClaimBoards(state_, other, {"main"}));
  EXPECT_EQ(state_.boards["a"].controller(), "other");
  EXPECT_EQ(state_.boards["c"].job(), "1");
  CHECK_OK(CancelJob(state_.jobs["1"]));
  CHECK_OK(ClaimBoards(state_, other, {"main"}));
  EXPECT_EQ(state_.jobs["1"].state(), Job::REPORTING);
}

TEST_F(QueueTest, RunsAScheduleOnceWhateverTheClockDoes) {
  Schedule& schedule = state_.schedules["nightly"];
  schedule.set_cron("0 2 * * *");
  schedule.mutable_order()->set_board_count(1);
  schedule.set_next(absl::ToUnixSeconds(At("2027-01-05 02:00")));
  const std::pair<const char*, int> steps[] = {
      {"2027-01-05 01:59", 0}, {"2027-01-05 02:00", 1}, {"2027-01-05 01:30", 1},
      {"2027-01-05 02:01", 1}, {"2027-01-20 12:00", 2}, {"2027-01-20 12:01", 2},
      {"2027-01-06 00:00", 2}, {"2027-01-06 02:00", 3}};
  for (const auto& [time, jobs] : steps) {
    RunSchedules(state_, At(time), absl::UTCTimeZone());
    Lease();
    EXPECT_EQ(state_.jobs.size(), jobs) << time;
  }
}

TEST_F(QueueTest, ReportsAScheduleWhoseCronIsInvalid) {
  state_.schedules["broken"].set_cron("0 24 * * *");
  RunSchedules(state_, now_, absl::UTCTimeZone());
  EXPECT_THAT(state_.schedules["broken"].trouble(),
              testing::HasSubstr("the hour"));
}

TEST_F(QueueTest, RejectsIllegalEventsAndKeepsTheFirstVerdict) {
  ASSERT_THAT(Add("1", 1, 0, "a"), IsOk());
  Job& job = state_.jobs["1"];
  EXPECT_THAT(EndLease(state_, state_.boards["a"], {}, 3),
              FailsWith("no open job"));
  Lease();
  EXPECT_THAT(
      RecordVerdict(job, "PASS", ""),
      FailsWith(
          "1: the event 'report written' is illegal in the state 'running'"));
  EXPECT_EQ(job.verdict(), "");
  End("a");
  EXPECT_THAT(CloseJob(job), FailsWith("illegal in the state 'reporting'"));
  ASSERT_THAT(RecordVerdict(job, "FAIL", "first"), IsOk());
  ASSERT_THAT(RecordVerdict(job, "PASS", "second"), IsOk());
  EXPECT_EQ(job.verdict() + job.cause(), "FAILfirst");
}

// Each lease belongs to exactly one slot, and each leased slot has one.
void CheckLeasesMatchSlots(const LabState& state) {
  std::multiset<std::string> slots, leases;
  for (const auto& [id, job] : state.jobs) {
    std::set<std::string> used_boards;
    for (const Slot& slot : job.slots()) {
      if (GetState(slot) == SlotState::kLeased) {
        slots.insert(
            absl::StrCat(slot.board(), " ", slot.soak_id(), " ", slot.lease()));
      }
      // A soak's id is its job and board, so a job must never reuse a board.
      ASSERT_TRUE(slot.board().empty() ||
                  used_boards.insert(slot.board()).second);
      for (const std::string& board : slot.tried())
        ASSERT_TRUE(used_boards.insert(board).second);
    }
    ASSERT_EQ(GetState(job) >= JobState::kReporting,
              std::ranges::all_of(job.slots(), &Slot::done));
  }
  for (const auto& [name, board] : state.boards) {
    if (!board.job().empty()) {
      leases.insert(
          absl::StrCat(name, " ", board.soak_id(), " ", board.leases()));
    }
  }
  ASSERT_EQ(slots, leases);
}

// Nothing moves backwards, and what has finished does not change.
void CheckProgress(const LabState& before, const LabState& after) {
  for (const auto& [id, old_job] : before.jobs) {
    const Job& job = after.jobs.at(id);
    ASSERT_GE(GetState(job), GetState(old_job));
    if (GetState(old_job) >= JobState::kReporting) {
      ASSERT_EQ(job.cancelled(), old_job.cancelled());
    }
    if (GetState(old_job) >= JobState::kDone) {
      ASSERT_EQ(job.verdict(), old_job.verdict());
    }
    for (int i = 0; i < job.slots_size(); ++i) {
      if (!old_job.slots(i).done()) continue;
      ASSERT_EQ(job.slots(i).SerializeAsString(),
                old_job.slots(i).SerializeAsString());
    }
  }
  for (const auto& [name, board] : after.boards) {
    if (board.leases() == before.boards.at(name).leases()) continue;
    ASSERT_EQ(board.leases(), before.boards.at(name).leases() + 1);
    ASSERT_TRUE(board.health().online() && board.quarantine().empty());
  }
}

TEST_F(QueueTest, KeepsInvariantsUnderRandomEvents) {
  std::mt19937 random(1);
  const auto pick = [&](auto& map) -> auto& {
    return std::next(map.begin(), random() % map.size())->second;
  };
  std::set<JobState> job_states;
  std::set<AllocationState> board_states;
  int closed_count = 0;
  for (int step = 0; step < 10'000; ++step) {
    SCOPED_TRACE(step);
    const LabState before = state_;
    BoardStatus& board = pick(state_.boards);
    const int action = random() % 12;
    if (state_.jobs.empty() || (action <= 1 && state_.jobs.size() < 8)) {
      ASSERT_THAT(Add(absl::StrCat(step), 1 + random() % 3, random() % 3),
                  IsOk());
    } else if (action == 2) {
      ASSERT_THAT(CancelJob(pick(state_.jobs)), IsOk());
    } else if (action == 3) {
      board.mutable_health()->set_online(random() % 4 != 0);
      ASSERT_THAT(SetQuarantine(board, random() % 4 == 0 ? "repair" : ""),
                  IsOk());
    } else if (action <= 8) {
      Job& job = pick(state_.jobs);
      const JobState job_state = GetState(job);
      ASSERT_EQ(RecordVerdict(job, absl::StrCat(step), "").ok(),
                job_state >= JobState::kReporting);
      if (random() % 4 != 0) {
        ASSERT_EQ(CloseJob(job).ok(), job_state >= JobState::kReporting);
      }
    } else {
      const bool leased = !board.job().empty();
      LeaseOutcome outcome;
      if (action == 9)
        outcome = {"fault", random() % 2 == 0, random() % 2 == 0};
      ASSERT_EQ(EndLease(state_, board, outcome, 2).ok(), leased);
    }
    Lease();
    ASSERT_NO_FATAL_FAILURE(CheckLeasesMatchSlots(state_));
    ASSERT_NO_FATAL_FAILURE(CheckProgress(before, state_));
    for (const auto& [id, job] : state_.jobs) job_states.insert(GetState(job));
    board_states.insert(GetState(board));
    // Closed jobs stay for a while, to receive further events.
    if (step % 8 != 0) continue;
    closed_count += std::erase_if(
        state_.jobs, [](const auto& job) { return job.second.closed(); });
  }
  EXPECT_GT(closed_count, 500);
  EXPECT_EQ(job_states.size(), 6);
  EXPECT_EQ(board_states.size(), 4);
}

}  // namespace
}  // namespace kiln::farm
