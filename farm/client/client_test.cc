#include "farm/client/client.h"

#include <deque>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "base/testing.h"
#include "farm/client/install.h"
#include "farm/client/layers.h"
#include "farm/client/retrying_lab.h"
#include "farm/client/tables.h"
#include "farm/protocol/limits.h"
#include "farm/transport/lab_rpc.h"

namespace kiln::farm {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Calls fail with `errors`, one each, and then succeed. GetStatus returns
// `statuses` in turn, and repeats the last.
class FakeLab : public LabApi {
 public:
  FakeLab() { statuses.emplace_back().set_protocol_version(kProtocolVersion); }

  absl::StatusOr<LabStatus> GetStatus(const JobName&) override {
    KILN_RETURN_IF_ERROR(RecordCall("GetStatus"));
    LabStatus status = statuses.front();
    if (statuses.size() > 1) statuses.pop_front();
    return status;
  }
  absl::Status Submit(const Job& job) override {
    return RecordCall("Submit " + job.id());
  }
  absl::StatusOr<Job> Cancel(const JobName& name) override {
    return Reply<Job>("Cancel " + name.id());
  }
  absl::StatusOr<Job> Remove(const RemoveRequest& request) override {
    return Reply<Job>("Remove " + request.job());
  }
  absl::Status SetSchedule(const Schedule& schedule) override {
    return RecordCall("SetSchedule " + schedule.name() + schedule.cron());
  }
  absl::Status SetQuarantine(const Quarantine&) override {
    return RecordCall("SetQuarantine");
  }
  absl::StatusOr<UploadReply> Upload(const Chunk&) override {
    return Reply<UploadReply>("Upload");
  }
  absl::StatusOr<Chunk> Download(const DownloadRequest&) override {
    return Reply<Chunk>("Download");
  }
  absl::StatusOr<ReadReply> Read(const ReadRequest&) override {
    return Reply<ReadReply>("Read");
  }
  absl::StatusOr<TraceReply> Trace(const TraceRequest&) override {
    return Reply<TraceReply>("Trace");
  }

  std::deque<absl::Status> errors;
  std::deque<LabStatus> statuses;
  std::vector<std::string> calls;

 private:
  absl::Status RecordCall(std::string call) {
    calls.push_back(std::move(call));
    if (errors.empty()) return absl::OkStatus();
    absl::Status error = errors.front();
    errors.pop_front();
    return error;
  }
  template <typename Message>
  absl::StatusOr<Message> Reply(std::string call) {
    KILN_RETURN_IF_ERROR(RecordCall(std::move(call)));
    return Message();
  }
};

class RetryingLabTest : public testing::Test {
 protected:
  void Connect(absl::Duration timeout, absl::Duration connect_timeout) {
    auto fake = std::make_unique<FakeLab>();
    fake_ = fake.get();
    lab_ = MakeRetryingLab(std::move(fake), {.name = "lab",
                                             .timeout = timeout,
                                             .connect_timeout = connect_timeout,
                                             .connect_hint = "hint: ",
                                             .retry_interval = {}});
  }

  FakeLab* fake_ = nullptr;
  std::unique_ptr<LabApi> lab_;
};

TEST_F(RetryingLabTest, RetriesTransientErrorsOfEveryCall) {
  Connect(absl::Hours(1), absl::Hours(1));
  const std::pair<const char*, std::function<absl::Status()>> calls[] = {
      {"Upload", [&] { return lab_->Upload({}).status(); }},
      {"Download", [&] { return lab_->Download({}).status(); }},
      {"Submit ", [&] { return lab_->Submit({}); }},
      {"Cancel ", [&] { return lab_->Cancel({}).status(); }},
      {"GetStatus", [&] { return lab_->GetStatus({}).status(); }},
      {"Read", [&] { return lab_->Read({}).status(); }},
      {"SetSchedule ", [&] { return lab_->SetSchedule({}); }},
      {"SetQuarantine", [&] { return lab_->SetQuarantine({}); }},
      {"Trace", [&] { return lab_->Trace({}).status(); }},
  };
  for (const auto& [name, call] : calls) {
    fake_->calls.clear();
    fake_->errors = {absl::UnavailableError(""),
                     absl::DeadlineExceededError(""), absl::AbortedError(""),
                     absl::CancelledError("")};
    EXPECT_THAT(call(), IsOk()) << name;
    EXPECT_EQ(fake_->calls, std::vector<std::string>(5, name));
  }
}

TEST_F(RetryingLabTest, DoesNotRetryPermanentErrors) {
  Connect(absl::Hours(1), absl::Hours(1));
  fake_->errors = {Invalid("bad flag"), absl::NotFoundError("no job"),
                   absl::PermissionDeniedError("wrong role")};
  EXPECT_EQ(lab_->Submit({}), Invalid("bad flag"));
  EXPECT_EQ(lab_->Submit({}), absl::NotFoundError("no job"));
  EXPECT_EQ(lab_->Submit({}), absl::UnavailableError("lab: wrong role"));
}

TEST_F(RetryingLabTest, UsesTheConnectTimeoutUntilTheFirstReply) {
  const absl::Status refused = absl::UnavailableError("refused");
  Connect(absl::Hours(1), absl::ZeroDuration());
  fake_->errors = {refused, absl::OkStatus(), refused};
  EXPECT_EQ(lab_->Submit({}), absl::UnavailableError("lab: hint: refused"));
  EXPECT_THAT(lab_->Submit({}), IsOk());
  EXPECT_THAT(lab_->Submit({}), IsOk());

  Connect(absl::ZeroDuration(), absl::Hours(1));
  fake_->errors = {refused, absl::OkStatus(), refused};
  EXPECT_THAT(lab_->Submit({}), IsOk());
  EXPECT_EQ(lab_->Submit({}), absl::UnavailableError("lab: refused"));
}

TEST_F(RetryingLabTest, ShowsAStoreErrorOnceAndThenFailsPolls) {
  Connect(absl::ZeroDuration(), absl::ZeroDuration());
  fake_->statuses[0].set_trouble("disk full");
  EXPECT_EQ(Must(lab_->GetStatus({})).trouble(), "disk full");
  EXPECT_EQ(lab_->GetStatus({}).status(),
            absl::UnavailableError("lab: disk full"));
}

TEST(Client, ConnectsToTheGivenAddressOrThatOfLabYaml) {
  FakeLab lab;
  const auto listener = Must(ServeLabApi({}, {}, lab));
  EXPECT_THAT(AskStatus(*Must(
                  ConnectToLab({listener->address().Text(), TestFolder()}))),
              IsOk());
  ASSERT_THAT(
      WriteFile(TestFolder() / "lab.yaml",
                absl::StrCat("listen: 0.0.0.0:", listener->address().port)),
      IsOk());
  EXPECT_THAT(AskStatus(*Must(ConnectToLab({"", TestFolder()}))), IsOk());
  EXPECT_THAT(ConnectToLab({"7878", TestFolder()}), FailsWith("--farm"));
}

TEST(Client, RefusesAnotherProtocolVersion) {
  FakeLab lab;
  lab.statuses[0].set_protocol_version(kProtocolVersion + 1);
  EXPECT_THAT(AskStatus(lab), FailsWith("use both from one release"));
}

TEST(Client, ChecksAnOrderAgainstTagsRunnersAndSensors) {
  FakeLab lab;
  for (const char* name : {"described", "unreached"}) {
    BoardStatus& board = *lab.statuses[0].add_boards();
    board.set_name(name);
    board.add_tags("arm");
  }
  Description& description = *lab.statuses[0]
                                  .mutable_boards(0)
                                  ->mutable_health()
                                  ->mutable_description();
  description.add_runners("kiln");
  description.mutable_board();
  Order order;
  order.set_board_count(2);
  order.set_runner("kiln");
  order.add_tags("arm");
  SoakSpec spec;
  EXPECT_THAT(CheckOrderWith(lab, order, spec), IsOk());

  spec.set_governor_celsius(70);
  EXPECT_THAT(CheckOrderWith(lab, order, spec),
              FailsWith("need a temperature sensor"));
  description.mutable_board()->add_sensors()->set_kind(Sensor::TEMPERATURE);
  EXPECT_THAT(CheckOrderWith(lab, order, spec), IsOk());

  order.set_runner("vendor");
  EXPECT_THAT(CheckOrderWith(lab, order, spec), FailsWith("has 1 board with"));
  order.add_tags("x86");
  EXPECT_THAT(CheckOrderWith(lab, order, spec), FailsWith("has 0 boards"));
}

TEST_F(RetryingLabTest, ResubmitsUnderTheSameJobId) {
  Connect(absl::Hours(1), absl::Hours(1));
  fake_->errors = {absl::DeadlineExceededError("")};
  const std::string id = Must(SubmitOrder(*lab_, {}));
  EXPECT_THAT(fake_->calls, ElementsAre("Submit " + id, "Submit " + id));
  EXPECT_NE(Must(SubmitOrder(*lab_, {})), id);
}

TEST(Client, RemovesOnlyAScheduleThatExists) {
  FakeLab lab;
  lab.statuses[0].add_schedules()->set_name("nightly");
  EXPECT_THAT(RemoveSchedule(lab, "nigthly"), FailsWith("no schedule nigthly"));
  EXPECT_THAT(RemoveSchedule(lab, "nightly"), IsOk());
  EXPECT_THAT(lab.calls,
              ElementsAre("GetStatus", "GetStatus", "SetSchedule nightly"));
}

TEST(Client, AwaitJobReportsTheSlowestBoardAndCancelsOnce) {
  FakeLab lab;
  LabStatus status = lab.statuses[0];
  Job& job = *status.add_jobs();
  job.set_state(Job::RUNNING);
  job.mutable_order()->set_duration_us(10'000'000);
  for (const int seconds : {7, 3}) {
    BoardStatus& board = *status.add_boards();
    board.set_name(absl::StrCat("board", seconds));
    board.mutable_health()->set_soaked_us(seconds * 1'000'000);
  }
  status.mutable_boards(1)->mutable_health()->set_trouble("no reply");
  lab.statuses = {status};
  job.set_cancelled(true);
  lab.statuses.push_back(status);
  job.set_state(Job::REPORTING);
  job.add_slots()->set_board("board3");
  job.mutable_slots(0)->set_lab_fault("timed out");
  lab.statuses.push_back(status);

  std::vector<int64_t> progress;
  std::vector<std::string> notes;
  const Watcher watcher = {
      .progress =
          [&](std::string_view, int64_t done, int64_t) {
            progress.push_back(done);
            return true;
          },
      .note = [&](std::string_view line) { notes.emplace_back(line); },
      .cancel = [] { return true; }};
  EXPECT_EQ(Must(AwaitJob(lab, "job", watcher)).state(), Job::REPORTING);
  EXPECT_THAT(progress, ElementsAre(3, 3, 10));
  EXPECT_THAT(notes, ElementsAre("board3: no reply", "board3: timed out"));
  EXPECT_THAT(lab.calls,
              ElementsAre("GetStatus", "Cancel job", "GetStatus", "GetStatus"));
}

TEST(Client, FetchLayersValidatesItsInputsBeforeCallingTheLab) {
  FakeLab lab;
  const auto model = TestFolder() / "model.kiln";
  ASSERT_THAT(WriteFile(model, "not a model"), IsOk());
  EXPECT_THAT(FetchLayers(lab, "a/b", model, TestFolder() / "out"),
              FailsWith("cannot name a board"));
  EXPECT_THAT(FetchLayers(lab, "a", model, TestFolder() / "out"),
              FailsWith("model.kiln"));
  EXPECT_THAT(lab.calls, ElementsAre());
  EXPECT_FALSE(exists(TestFolder() / "out"));
}

// The bundle does not exist, so no case reaches ssh.
TEST(Client, InstallAgentValidatesItsRequest) {
  const InstallRequest valid = {.bundle = TestFolder() / "absent.tar.gz",
                                .lab = TestFolder()};
  InstallRequest request = valid;
  for (const char* prefix : {"/", "opt/kiln", "/opt/my kiln"}) {
    request.prefix = prefix;
    EXPECT_THAT(InstallAgent(request), FailsWith("--prefix"));
  }
  request = valid;
  request.listen = "7879";
  EXPECT_THAT(InstallAgent(request), FailsWith("--listen"));
  EXPECT_THAT(InstallAgent(valid), FailsWith("run `kiln farm init`"));
}

TEST(Tables, ShowEachBoardsStateAndItsCause) {
  LabStatus status;
  BoardStatus& board = *status.add_boards();
  board.set_name("x5-1");
  board.mutable_health()->set_trouble("no reply");
  EXPECT_EQ(BoardState(board), "offline");
  EXPECT_THAT(BoardTable(status), HasSubstr("no reply"));
  board.mutable_health()->clear_trouble();
  board.mutable_health()->set_online(true);
  EXPECT_EQ(BoardState(board), "idle");
  EXPECT_THAT(BoardTable(status), Not(HasSubstr("offline")));
  board.set_job("job");
  EXPECT_EQ(BoardState(board), "busy");
  board.set_quarantine("broken fan");
  EXPECT_EQ(BoardState(board), "quarantined");
  EXPECT_THAT(BoardTable(status), HasSubstr("broken fan"));
}

}  // namespace
}  // namespace kiln::farm
