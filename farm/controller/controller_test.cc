// A real controller and real agents in one process, with faulty_runner.c in the
// agents' children.

#include "farm/controller/controller.h"

#include <sys/wait.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <shared_mutex>

#include "base/file.h"
#include "base/sha256.h"
#include "base/testing.h"
#include "farm/agent/agent.h"
#include "farm/analysis/diagnosis.h"
#include "farm/client/client.h"
#include "farm/protocol/evaluation.pb.h"
#include "farm/protocol/histogram.h"
#include "farm/protocol/limits.h"
#include "farm/runners/library.h"
#include "farm/store/database.h"
#include "farm/telemetry/profile.h"
#include "farm/testing/jobs.h"

namespace kiln::farm {
namespace {

using std::filesystem::path;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kThermometer[] = "sys/class/thermal/thermal_zone0/temp";

// An agent behind a cable that a test can pull.
class TestBoard {
 public:
  TestBoard(const path& folder, double speed) : root(folder / "root") {
    Put("sys/class/thermal/thermal_zone0/type", "cpu");
    Put(kThermometer, "50000");
    options_ = {.state_folder = folder,
                .program = "farm/agent/kiln-agent",
                .runners = FindRunners("farm/runners"),
                .profile = Must(ChooseProfile("", root)),
                .root = root,
                .simulated_speed = speed};
    options_.runners.merge(FindRunners(folder / "runners"));
    Restart();
  }

  void Put(const char* file, std::string_view text) const {
    CHECK_OK(WriteFile(root / file, text));
  }

  void Restart(const std::function<void()>& meanwhile = [] {}) {
    const bool was_silent = silent.exchange(true);
    const std::lock_guard lock(mutex_);
    agent_.reset();
    meanwhile();
    agent_ = Must(MakeAgent(options_));
    silent = was_silent;
  }

  void RestartWithSpeed(double speed) {
    Restart([&] { options_.simulated_speed = speed; });
  }

  AgentApi& agent() { return *agent_; }
  // Keeps Restart from replacing the agent.
  std::shared_lock<std::shared_mutex> LockAgent() {
    return std::shared_lock(mutex_);
  }

  const path root;
  std::atomic<bool> silent = false;
  // The code that calls fail with while `silent`.
  std::atomic<absl::StatusCode> error_code = absl::StatusCode::kUnavailable;
  // Added to the soak's clock in replies.
  std::atomic<int64_t> clock_offset_us = 0;
  std::atomic<int64_t> uploaded = 0;
  std::atomic<int64_t> cut_after = 0;

 private:
  AgentOptions options_;
  std::shared_mutex mutex_;
  std::unique_ptr<AgentApi> agent_;
};

class BoardConnection : public AgentApi {
 public:
  explicit BoardConnection(TestBoard& board) : board_(board) {}

  absl::StatusOr<UploadReply> Upload(const Chunk& request) override {
    board_.uploaded += request.ByteSizeLong();
    if (board_.cut_after > 0 && board_.uploaded > board_.cut_after)
      board_.silent = true;
    return Forward([&] { return board_.agent().Upload(request); });
  }
  absl::StatusOr<Chunk> Download(const DownloadRequest& request) override {
    return Forward([&] { return board_.agent().Download(request); });
  }
  absl::StatusOr<Description> Describe(absl::Duration timeout) override {
    return Forward([&] { return board_.agent().Describe(timeout); });
  }
  absl::StatusOr<SelfTest> Flash(const SoakSpec& request) override {
    return Forward([&] { return board_.agent().Flash(request); });
  }
  absl::StatusOr<Board> Start(const SoakSpec& request) override {
    return Forward([&] { return board_.agent().Start(request); });
  }
  absl::StatusOr<PullReply> Pull(const PullRequest& request) override {
    auto reply = Forward([&] { return board_.agent().Pull(request); });
    if (reply.ok() && reply->has_clock_us())
      reply->set_clock_us(reply->clock_us() + board_.clock_offset_us);
    return reply;
  }
  absl::Status Stop(const SoakName& request) override {
    return Forward([&] { return board_.agent().Stop(request); });
  }
  absl::Status Release(const SoakName& request) override {
    return Forward([&] { return board_.agent().Release(request); });
  }
  absl::StatusOr<TraceReply> Trace(const TraceRequest& request) override {
    return Forward([&] { return board_.agent().Trace(request); });
  }

 private:
  template <typename Call>
  std::invoke_result_t<Call> Forward(const Call& call) {
    if (board_.silent) return absl::Status(board_.error_code, "unplugged");
    const auto lock = board_.LockAgent();
    return call();
  }

  TestBoard& board_;
};

// SQLite, except that statements with a given prefix fail.
class FaultyDatabase : public Database {
 public:
  std::string name() const override { return "lab.db"; }

  std::atomic<const char*> failing_prefix = nullptr;
  std::atomic<int> failure_count = 0;

 protected:
  absl::StatusOr<std::vector<SqlRow>> Run(std::string_view sql,
                                          const SqlValues& values) override {
    const char* prefix = failing_prefix;
    if (prefix == nullptr || !sql.starts_with(prefix))
      return sqlite_->Query(sql, values);
    ++failure_count;
    return absl::AbortedError("disk full");
  }
  absl::Status Begin(bool) override { return Execute("BEGIN IMMEDIATE"); }

 private:
  const std::shared_ptr<Database> sqlite_ =
      Must(OpenSqlite(TestFolder() / "lab.db", SqliteUse::kLab));
};

class ControllerTest : public testing::Test {
 protected:
  ~ControllerTest() override {
    lab_.reset();
    boards_.clear();
    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a child is left";
  }

  TestBoard& AddBoard(double speed = 0) {
    const std::string name = absl::StrCat(boards_.size());
    options_.config.boards.push_back({.name = name});
    return boards_.emplace_back(TestFolder() / name, speed);
  }

  void Start() {
    lab_.reset();
    if (boards_.empty()) AddBoard();
    options_.config.check_every = absl::Milliseconds(50);
    options_.connect = [this](const BoardConfig& board) {
      return std::make_unique<BoardConnection>(boards_[std::stoi(board.name)]);
    };
    options_.log = [this](std::string_view line) {
      const std::lock_guard lock(log_mutex_);
      absl::StrAppend(&log_, line, "\n");
    };
    lab_ = Must(StartController(store_, options_));
  }

  SoakSpec& Plan(std::string_view fault, int64_t seconds = 1) {
    if (!lab_) Start();
    spec_ = FaultyJob(*lab_, fault);
    spec_.mutable_soak()->set_duration_us(seconds * 1'000'000);
    return *spec_.mutable_soak();
  }

  void Begin() { id_ = Submit(*lab_, spec_); }
  Slot slot() { return Must(store_.ReadJob(id_)).slots(0); }
  BoardStatus board() { return Must(store_.ReadState()).boards.at("0"); }

  void AwaitRecords(int more) {
    const auto count = [&] {
      return Must(store_.records().ReadTail(slot().soak_id())).sequence;
    };
    Await([&, wanted = count() + more] { return count() >= wanted; });
  }

  Recorded Finish() {
    Await([&] { return Must(store_.ReadJob(id_)).closed(); });
    Recorded recorded(store_, slot());
    if (slot().lab_fault().empty()) recorded.ExpectUnbroken();
    return recorded;
  }
  Recorded Run() { return Begin(), Finish(); }
  Recorded Cancel() {
    CHECK_OK(CancelJob(*lab_, id_));
    return Finish();
  }

  bool HasLogged(std::string_view text) {
    const std::lock_guard lock(log_mutex_);
    return log_.contains(text);
  }

  const std::shared_ptr<FaultyDatabase> database_ =
      std::make_shared<FaultyDatabase>();
  LabStore store_ = Must(LabStore::Open(database_));
  std::mutex log_mutex_;
  std::string log_;
  std::deque<TestBoard> boards_;
  ControllerOptions options_;
  std::unique_ptr<LabApi> lab_;
  JobSpec spec_;
  std::string id_;
};

int64_t Sum(const Recorded& recorded, int64_t (Window::*field)() const) {
  int64_t sum = 0;
  for (const Window& window : recorded.windows) sum += (window.*field)();
  return sum;
}

TEST_F(ControllerTest, RecordsEveryFrameInEveryPhase) {
  SoakSpec& spec = Plan("healthy");
  spec.add_cpus(sched_getcpu());
  for (const auto kind : {Phase::STEADY, Phase::CPU_CONTENTION,
                          Phase::MEMORY_CONTENTION, Phase::RELOAD}) {
    Phase& phase = *spec.add_phases();
    phase.set_kind(kind);
    phase.set_duration_us(250'000);
  }
  const Recorded soak = Run();
  EXPECT_THAT(soak.kinds(), ElementsAre(Event::FINISHED));
  EXPECT_GE(soak.soaked_us, 1'000'000);
  EXPECT_EQ(Sum(soak, &Window::mismatches), 0);
  EXPECT_TRUE(soak.windows[0].warmup());
  int64_t soaked_us = 0;
  for (const Window& window : soak.windows) {
    EXPECT_EQ(window.latencies().max_us(), window.slowest(0).latency_us());
    EXPECT_GT(window.readings().at(0), 0);
    if (window.warmup()) continue;
    EXPECT_EQ(window.phase(), soaked_us / 250'000);
    EXPECT_EQ(window.reload_us() > 0, window.phase() == Phase::RELOAD);
    soaked_us += window.end_us() - window.start_us();
  }
  ASSERT_EQ(soak.evaluations.size(), 2);
  EXPECT_EQ(soak.evaluations[1].metric(), "top1");
  EXPECT_EQ(soak.evaluations[1].score(), 0.75);
  EXPECT_EQ(soak.soak.board().simulation(), "fake sensors");
}

TEST_F(ControllerTest, CountsAStallAgainstEveryFrameThatFellDue) {
  SoakSpec& spec = Plan("stall");
  spec.set_fps(100);
  spec.set_warmup_us(0);
  spec.clear_pictures_sha256();
  const Recorded soak = Run();
  Histogram latencies;
  for (const Window& window : soak.windows) {
    ASSERT_THAT(latencies.Merge(window.latencies()), IsOk());
    for (const FrameSample& frame : window.slowest()) {
      const FrameSample& first = soak.windows[0].slowest(0);
      EXPECT_EQ(frame.time_us() - first.time_us(),
                10'000 * (frame.number() - first.number()));
    }
  }
  // Frame 20 takes 300 ms, so the next nineteen are over 100 ms late too.
  EXPECT_TRUE(latencies.count() < 40 || latencies.CountAbove(100'000) >= 20);
  EXPECT_LE(latencies.count(), 102);
}

TEST_F(ControllerTest, FindsOneWrongOutputAndStopsWhenCancelled) {
  for (const double tolerance : {0.0, 0.05}) {
    Plan("flip", 3600).set_tolerance(tolerance);
    spec_.mutable_soak()->clear_pictures_sha256();
    Begin();
    AwaitRecords(21);
    Recorded soak = Cancel();
    EXPECT_THAT(soak.kinds(), ElementsAre(Event::STOPPED));
    ASSERT_EQ(Sum(soak, &Window::mismatches), 1);
    std::erase_if(soak.windows, [](auto& it) { return it.mismatches() == 0; });
    EXPECT_EQ(soak.windows[0].first_mismatch().number(), 20);
    EXPECT_EQ(soak.windows[0].first_mismatch().golden(), 3);
  }
}

TEST_F(ControllerTest, JudgesAnInexactRunnerByItsTolerance) {
  Plan("noisy").set_tolerance(0.05);
  const Recorded soak = Run();
  EXPECT_EQ(Sum(soak, &Window::mismatches), 0);
  EXPECT_GT(Sum(soak, &Window::changed), 0);
  EXPECT_GT(soak.soak.self_test().worst_error(), 0);
  Plan("wrong").set_tolerance(0.05);
  EXPECT_THAT(Run().soak.self_test().detail(),
              HasSubstr("--tolerance is 0.05"));
}

TEST_F(ControllerTest, BlamesTheModelForCrashesErrorsAndHangs) {
  Plan("crash", 3600).set_max_crashes(1);
  const Recorded crashes = Run();
  EXPECT_THAT(crashes.kinds(), ElementsAre(Event::CRASHED, Event::CRASHED));
  EXPECT_THAT(crashes.events[0].detail(), HasSubstr("signal 9"));
  Plan("error", 3600);
  EXPECT_THAT(Run().events.at(0).detail(), HasSubstr("out of luck"));
  Plan("hang", 3600).set_watchdog_us(6'000'000);
  EXPECT_THAT(Run().kinds(), ElementsAre(Event::HUNG));
  EXPECT_EQ(slot().lab_fault(), "");
  EXPECT_EQ(board().faults(), 0);
}

TEST_F(ControllerTest, SwitchesOnlyToAWholeModelThatPassesItsTest) {
  const auto models = [&] {
    const Description now = Must(boards_[0].agent().Describe(kCallTimeout));
    return std::pair(now.model_sha256(), now.previous_model_sha256());
  };
  Plan("crash", 3600);
  Run();
  Plan("self-test");
  EXPECT_EQ(Run().soak.self_test().detail(), "wrong digest");
  Plan("dead");
  EXPECT_THAT(Run().soak.self_test().detail(), HasSubstr("signal 9"));

  const std::string large = "error" + std::string(5 << 20, '.');
  Plan(large, 3600);
  TestBoard& board = boards_[0];
  board.uploaded = 0;
  board.cut_after = 3 << 20;
  Begin();
  Await([&] { return board.silent.load(); });
  board.Restart();
  EXPECT_EQ(std::filesystem::read_symlink(TestFolder() / "0/blobs/current"),
            Sha256("crash"));
  board.cut_after = 0;
  board.uploaded = 0;
  board.silent = false;
  EXPECT_TRUE(Finish().soak.self_test().passed());
  EXPECT_LT(board.uploaded, 4 << 20) << "it began again";
  EXPECT_EQ(models(), std::pair(Sha256(large), Sha256("crash")));
}

TEST_F(ControllerTest, PacesAHotBoardAndAbortsAHotterOne) {
  SoakSpec& spec = Plan("healthy", 3600);
  spec.set_governor_celsius(70);
  spec.set_abort_celsius(90);
  Begin();
  AwaitRecords(3);
  boards_[0].Put(kThermometer, "69000");
  Await([&] { return Sum({store_, slot()}, &Window::paced_us) > 0; });
  boards_[0].Put(kThermometer, "91000");
  const Recorded soak = Finish();
  EXPECT_EQ(soak.windows[0].paced_us(), 0);
  EXPECT_THAT(soak.kinds(), ElementsAre(Event::OVERHEATED));
  EXPECT_EQ(soak.events[0].detail(), "cpu read 91 °C");

  remove(boards_[0].root / kThermometer);
  Run();
  EXPECT_THAT(slot().lab_fault(), HasSubstr("need a temperature sensor"));
  EXPECT_EQ(board().faults(), 0);
}

TEST_F(ControllerTest, GoesOnAfterRestartsAndAReboot) {
  Plan("healthy", 3600);
  Begin();
  AwaitRecords(3);
  const Slot before = slot();
  Start();
  AwaitRecords(3);
  boards_[0].Restart();
  Await([&] { return Recorded(store_, slot()).events.size() == 1; });
  boards_[0].Restart([&] {
    boards_[0].Put("proc/sys/kernel/random/boot_id", "another");
    boards_[0].Put("sys/devices/system/cpu/cpufreq/policy0/scaling_governor",
                   "ondemand");
  });
  Await([&] { return Recorded(store_, slot()).events.size() == 2; });
  AwaitRecords(3);
  const Recorded soak = Cancel();
  EXPECT_EQ(slot().lease(), before.lease());
  EXPECT_THAT(soak.kinds(), ElementsAre(Event::AGENT_RESTARTED, Event::REBOOTED,
                                        Event::STOPPED));
  EXPECT_EQ(soak.events[1].facts().at("governor"), "ondemand");
  EXPECT_EQ(soak.soak.notes(0).kind(), Note::CONTROLLER_RESUMED);
}

TEST_F(ControllerTest, BlamesTheLabForALostJournal) {
  Plan("healthy", 3600);
  Begin();
  AwaitRecords(2);
  boards_[0].Restart([] { remove(TestFolder() / "0/journal"); });
  Finish();
  EXPECT_THAT(slot().lab_fault(), HasSubstr("lost the soak's journal"));
}

TEST_F(ControllerTest, BlamesTheLabForADamagedJournal) {
  Plan("healthy", 3600);
  Begin();
  AwaitRecords(3);
  boards_[0].Restart([] {
    const path file = TestFolder() / "0/journal";
    std::string bytes = Must(ReadFile(file));
    bytes[bytes.size() / 2] ^= 1;
    CHECK_OK(WriteFile(file, bytes));
  });
  Finish();
  EXPECT_THAT(slot().lab_fault(), HasSubstr("journal"));
  EXPECT_EQ(board().faults(), 1);
}

TEST_F(ControllerTest, MarksASoakSimulatedForGood) {
  Plan("healthy", 36'000).set_evaluate_every_us(3'600'000'000);
  Begin();
  AwaitRecords(2);
  EXPECT_EQ(Recorded(store_, slot()).soak.board().simulation(), "fake sensors");
  boards_[0].RestartWithSpeed(100);
  Await([&] { return Recorded(store_, slot()).events.size() == 1; });
  AwaitRecords(100);
  boards_[0].RestartWithSpeed(0);
  Start();
  Await([&] { return Recorded(store_, slot()).events.size() == 2; });
  AwaitRecords(2);
  const Recorded soak = Cancel();
  EXPECT_EQ(slot().lab_fault(), "");
  EXPECT_EQ(soak.soak.board().simulation(), "fake sensors, simulated clock");
  EXPECT_THAT(soak.events[0].simulation(), HasSubstr("simulated clock"));
}

TEST_F(ControllerTest, ChecksTheBoardClockAcrossAControllerRestart) {
  Plan("healthy", 3600);
  Begin();
  AwaitRecords(2);
  lab_.reset();
  boards_[0].clock_offset_us = 1'800'000'000;
  Start();
  Finish();
  EXPECT_THAT(slot().lab_fault(), HasSubstr("clock runs fast"));
}

TEST_F(ControllerTest, TellsAFrozenBoardFromANetworkOutage) {
  TestBoard& board = AddBoard();
  const path cycled = TestFolder() / "cycled";
  options_.config.boards[0].power_cycle = {"touch", cycled};
  options_.config.silent_after = absl::Seconds(2);
  Plan("healthy", 3600);
  Begin();
  const auto wait_for_hook = [&] { Await([&] { return exists(cycled); }); };
  const auto reboot = [&](const char* boot_id) {
    board.Put("proc/sys/kernel/random/boot_id", boot_id);
    remove(cycled);
  };
  const auto get_event = [&](size_t index) {
    Await([&] { return Recorded(store_, slot()).events.size() > index; });
    return Recorded(store_, slot()).events.at(index);
  };

  AwaitRecords(2);
  board.silent = true;
  wait_for_hook();
  // On a busy machine, the agent's thread may lag behind the hook.
  const Note note = *Recorded(store_, slot()).soak.notes().rbegin();
  Await([&] {
    return std::stoll(ReadFile(TestFolder() / "0/offline").value_or("0")) >
           note.silence_us() * 3 / 4;
  });
  board.Restart([&] { reboot("second"); });
  board.silent = false;
  const Event outage = get_event(0);
  EXPECT_TRUE(
      IsLabReboot(Recorded(store_, slot()).soak, outage, Rules::kCurrent));

  AwaitRecords(2);
  board.Restart([&] {
    remove(TestFolder() / "0/offline");
    wait_for_hook();
    reboot("third");
  });
  const Event freeze = get_event(1);
  EXPECT_FALSE(IsLabReboot(Cancel().soak, freeze, Rules::kCurrent));
}

TEST_F(ControllerTest, ResendsADamagedEvaluationImage) {
  const SoakSpec& spec = Plan("healthy", 3600);
  spec_.mutable_soak()->set_evaluate_every_us(1'000'000);
  PictureList images;
  ASSERT_TRUE(
      images.ParseFromString(Must(store_.ReadBlob(spec.pictures_sha256()))));
  const path file = TestFolder() / "0/blobs" / images.pictures(0).sha256();
  Begin();
  AwaitRecords(2);
  ASSERT_THAT(WriteFile(file, "damaged"), IsOk());
  Await([&] {
    const Recorded soak(store_, slot());
    return !soak.events.empty() && !soak.evaluations.empty() &&
           soak.evaluations.back().start_us() > soak.events[0].time_us();
  });
  EXPECT_EQ(Cancel().events[0].kind(), Event::PAUSED);
  EXPECT_EQ(slot().lab_fault(), "");
}

TEST_F(ControllerTest, BlamesTheLabAtOnceForARunnerThatWillNotLoad) {
  ASSERT_THAT(WriteFile(TestFolder() / "0/runners/broken.so", "x"), IsOk());
  Plan("healthy").set_runner("broken");
  Run();
  EXPECT_THAT(slot().lab_fault(), HasSubstr("broken.so"));
}

TEST_F(ControllerTest, MovesAJobOffABoardThatFallsSilent) {
  AddBoard().cut_after = 1;
  AddBoard().silent = true;
  options_.config.silent_after = absl::Milliseconds(200);
  Plan("error", 3600);
  Begin();
  Await([&] { return boards_[0].silent.load(); });
  boards_[1].silent = false;
  EXPECT_TRUE(Finish().soak.self_test().passed());
  EXPECT_EQ(slot().board(), "1");
  EXPECT_THAT(slot().tried(), ElementsAre("0"));
  EXPECT_EQ(board().faults(), 1);
}

TEST_F(ControllerTest, PowerCyclesThenQuarantinesThenRestores) {
  AddBoard();
  const path cycled = TestFolder() / "cycled; $(not a shell)";
  options_.config.boards[0].power_cycle = {"touch", cycled};
  options_.config.silent_after = absl::Milliseconds(100);
  options_.config.give_up_after = absl::Milliseconds(500);
  options_.config.quarantine_after = 1;
  Plan("healthy", 3600);
  Begin();
  AwaitRecords(2);
  boards_[0].silent = true;
  const Recorded soak = Finish();
  EXPECT_EQ(slot().lab_fault(), "unplugged");
  EXPECT_TRUE(exists(cycled));
  EXPECT_EQ(soak.soak.notes().rbegin()->kind(), Note::POWER_CYCLED);
  EXPECT_THAT(board().quarantine(), HasSubstr("unplugged"));

  // It comes back still soaking, is freed, and gets no job until restored.
  boards_[0].silent = false;
  Plan("error", 3600);
  Begin();
  Await([&] { return board().health().online(); });
  EXPECT_EQ(slot().board(), "");
  Quarantine restore;
  restore.set_board("0");
  ASSERT_THAT(lab_->SetQuarantine(restore), IsOk());
  EXPECT_THAT(Finish().kinds(), ElementsAre(Event::CRASHED));
}

TEST_F(ControllerTest, DefersAPowerCycleUntilItsNoteIsStored) {
  AddBoard();
  const path cycled = TestFolder() / "cycled";
  options_.config.boards[0].power_cycle = {"touch", cycled};
  options_.config.silent_after = absl::Milliseconds(50);
  Plan("healthy", 3600);
  Begin();
  AwaitRecords(2);
  database_->failing_prefix = "INSERT INTO soaks";
  boards_[0].silent = true;
  // Steps are at least `silent_after` apart.
  Await([&] { return database_->failure_count >= 3; });
  EXPECT_FALSE(exists(cycled));
  EXPECT_TRUE(HasLogged("disk full (while handling: unplugged)"));
  Await([&] {
    return Must(lab_->GetStatus({})).trouble().contains("disk full");
  });

  database_->failing_prefix = nullptr;
  Await([&] {
    return exists(cycled) && Must(lab_->GetStatus({})).trouble().empty();
  });
  boards_[0].silent = false;
  AwaitRecords(2);
  const Recorded soak = Cancel();
  std::vector<Note::Kind> notes;
  for (const Note& note : soak.soak.notes()) notes.push_back(note.kind());
  EXPECT_THAT(notes, ElementsAre(Note::CONTACT_LOST, Note::POWER_CYCLED,
                                 Note::CONTACT_RESTORED));
}

TEST_F(ControllerTest, ReportsAndRetriesAFailureToEndALease) {
  options_.config.silent_after = absl::Milliseconds(50);
  options_.config.give_up_after = absl::Milliseconds(50);
  Plan("healthy", 3600);
  Begin();
  AwaitRecords(2);
  database_->failing_prefix = "INSERT INTO jobs";
  boards_[0].silent = true;
  Await([&] { return HasLogged("disk full (while handling: unplugged)"); });
  EXPECT_FALSE(slot().done());
  database_->failing_prefix = nullptr;
  Finish();
  EXPECT_EQ(slot().lab_fault(), "unplugged");
  EXPECT_EQ(board().faults(), 1);
}

TEST_F(ControllerTest, NeverBlamesABoardForTheStore) {
  options_.config.silent_after = absl::Milliseconds(50);
  options_.config.give_up_after = absl::Milliseconds(50);
  Plan("healthy");
  database_->failing_prefix = "INSERT INTO records";
  Begin();
  Await([&] { return database_->failure_count >= 4; });
  EXPECT_TRUE(board().health().online());
  database_->failing_prefix = nullptr;
  EXPECT_THAT(Finish().kinds(), ElementsAre(Event::FINISHED));
  EXPECT_EQ(slot().lab_fault(), "");
}

TEST_F(ControllerTest, TimesOutABoardWhateverCodeItsErrorsHave) {
  AddBoard();
  options_.config.silent_after = absl::Milliseconds(50);
  options_.config.give_up_after = absl::Milliseconds(50);
  for (const auto code :
       {absl::StatusCode::kAborted, absl::StatusCode::kCancelled}) {
    boards_[0].silent = false;
    Plan("healthy", 3600);
    Begin();
    AwaitRecords(2);
    boards_[0].error_code = code;
    boards_[0].silent = true;
    Finish();
    EXPECT_EQ(slot().lab_fault(), "unplugged");
  }
  EXPECT_EQ(board().faults(), 2);
}

TEST_F(ControllerTest, CancelsDuringDispatchToASilentBoard) {
  AddBoard().cut_after = 1;
  Plan("healthy", 3600);
  Begin();
  Await([&] { return boards_[0].silent.load(); });
  EXPECT_TRUE(Cancel().records.empty());
  EXPECT_EQ(board().job(), "");
}

TEST_F(ControllerTest, TriesAReportAndItsWebhookAgain) {
  std::atomic<int> reports = 0, calls = 0;
  options_.conclude = [&](LabApi&, Job& job) {
    job.set_verdict("FAIL");
    return ++reports == 1 ? absl::AbortedError("full") : absl::OkStatus();
  };
  options_.announce = [&](const Job& job) {
    EXPECT_EQ(job.verdict(), "FAIL");
    return ++calls == 1 ? absl::UnavailableError("down") : absl::OkStatus();
  };
  Plan("self-test");
  Run();
  lab_.reset();
  EXPECT_EQ(std::pair(reports.load(), calls.load()), std::pair(2, 2));
}

TEST_F(ControllerTest, StoresSimulatedHoursInLittleSpace) {
  AddBoard(/*speed=*/1e9);
  SoakSpec& spec = Plan("healthy", 3 * 3600);
  spec.set_window_us(30'000'000);
  spec.set_evaluate_every_us(3'600'000'000);
  const Recorded soak = Run();
  EXPECT_EQ(soak.evaluations.size(), 4);
  EXPECT_THAT(soak.soak.board().simulation(), HasSubstr("simulated clock"));
  EXPECT_GE(soak.soaked_us, spec.duration_us());
  int64_t bytes = 0;
  for (const Record& record : soak.records) bytes += record.ByteSizeLong();
  EXPECT_LT(bytes * 24, 15 << 20);
}

TEST_F(ControllerTest, TakesNoPathFromTheNetwork) {
  SoakSpec& spec = Plan("healthy");
  spec.set_id("soak");
  spec.set_runner("../runners/faulty");
  EXPECT_THAT(boards_[0].agent().Flash(spec), FailsWith("cannot name"));
  spec.set_runner("absent");
  EXPECT_THAT(boards_[0].agent().Flash(spec), FailsWith("no runner"));
  DownloadRequest request;
  request.set_sha256("../journal");
  EXPECT_THAT(boards_[0].agent().Download(request), FailsWith("SHA-256"));
  Job job;
  job.set_id("../job");
  *job.mutable_order() =
      Must(store_.ReadJob(id_ = Submit(*lab_, FaultyJob(*lab_, "dead"))))
          .order();
  EXPECT_THAT(lab_->Submit(job), FailsWith("cannot name a job"));
}

}  // namespace
}  // namespace kiln::farm
