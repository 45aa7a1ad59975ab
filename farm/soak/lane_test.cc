#include "farm/soak/lane.h"

#include "base/subprocess.h"
#include "farm/runners/runner_pipeline.h"
#include "farm/runners/stored_results.h"
#include "farm/soak/soak_child.h"
#include "runtime/testing/fixtures.h"

namespace kiln::farm {
namespace {

constexpr int kGoldenCount = 3;

// A lane whose model is a detector with sparse boxes. Its delegated subgraph
// injects a fault into a chosen run.
class LaneTest : public testing::Test {
 protected:
  LaneTest() {
    const std::string model = MakeDelegatedDetector("ok");
    const format::Metadata contract = Must(ParseModel(model)).metadata;
    task_.set_blob_folder(TestFolder().string());
    task_.add_runner_directories(kTestRunnerDirectory);
    spec_.set_threads(2);
    spec_.set_contract_sha256(Must(blobs_.Put(contract.SerializeAsString())));
    Pipeline host = Must(OpenPipeline(
        model, contract, {.runner_directories = {kTestRunnerDirectory}}));
    for (int i = 0; i < kGoldenCount; ++i) {
      const std::vector<uint8_t> pixels = DrawSquare(30 * i);
      GoldenFrame& frame = *spec_.add_frames();
      frame.set_name(absl::StrCat("frame", i));
      frame.set_width(kSquareImageSide);
      frame.set_height(kSquareImageSide);
      frame.set_sha256(
          Must(blobs_.Put(std::string(pixels.begin(), pixels.end()))));
      const Image image = Must(Track(task_).ReadPicture(frame));
      std::span<const TensorView> outputs;
      const Results results = Must(host.Run(image.view(), &outputs));
      frame.set_digest(host.ComputeDigest(results));
      frame.set_outputs_sha256(
          Must(blobs_.Put(StoreOutputs(outputs).SerializeAsString())));
      *expected_answers_.add_answers() = StoreAnswer(Must(host.Run(
          image.view(), {.outputs = &outputs, .decode = kScoringDecode})));
    }
  }

  Lane& LoadLane(std::string_view fault, const Companion* companion = nullptr) {
    spec_.set_model_sha256(Must(blobs_.Put(MakeDelegatedDetector(fault))));
    lane_.reset();
    track_.emplace(task_);
    for (const GoldenFrame& frame : spec_.frames())
      track_->golden.push_back(Must(track_->ReadPicture(frame)));
    CHECK_OK(lane_.emplace(*track_, companion).Load());
    return *lane_;
  }

  Window RunFrames(int frame_count) {
    for (int i = 0; i < frame_count; ++i) CHECK_OK(lane_->RunFrame());
    return lane_->TakeWindow();
  }

  Blobs blobs_{TestFolder()};
  RunnerTask task_;
  SoakSpec& spec_ = *task_.mutable_spec();
  Answers expected_answers_;
  std::optional<Track> track_;
  std::optional<Lane> lane_;
};

TEST_F(LaneTest, HealthyModelHasNoMismatchAcrossAReload) {
  Lane& lane = LoadLane("ok");
  ASSERT_THAT(lane.VerifyDenseOutputs(kGoldenCount), IsOk());
  EXPECT_EQ(RunFrames(7).checked(), 7);
  ASSERT_THAT(lane.Load(), IsOk());
  EXPECT_EQ(RunFrames(7).first_frame(), 8);
  ASSERT_THAT(lane.VerifyDenseOutputs(1), IsOk());
  EXPECT_FALSE(lane.has_unreported_mismatch());
  EXPECT_EQ(lane.mismatches(), 0);
}

// Runs 1 to 3 are dense and untimed, and the rest are the frames.
TEST_F(LaneTest, OneCorruptRunIsOneMismatchWhetherDenseOrSparse) {
  for (int run = 1; run <= 9; ++run) {
    SCOPED_TRACE(run);
    Lane& lane = LoadLane(absl::StrCat("corrupt ", run));
    ASSERT_THAT(lane.VerifyDenseOutputs(kGoldenCount), IsOk());
    EXPECT_EQ(lane.has_unreported_mismatch(), run <= kGoldenCount);
    const Window window = RunFrames(12);
    EXPECT_EQ(window.mismatches(), 1);
    EXPECT_EQ(window.first_mismatch().golden(), (run - 1) % kGoldenCount);
    EXPECT_EQ(window.first_mismatch().number(),
              std::max(1, run - kGoldenCount));
  }
}

// A board that is wrong in the same way every time must not become its own
// reference.
TEST_F(LaneTest, ConsistentlyWrongOutputsAlwaysMismatch) {
  ASSERT_THAT(LoadLane("corrupt").VerifyDenseOutputs(kGoldenCount), IsOk());
  EXPECT_EQ(RunFrames(12).mismatches(), 12);
}

TEST_F(LaneTest, LaterDenseCheckIsComparedWithTheHost) {
  Lane& lane = LoadLane("corrupt 7");
  ASSERT_THAT(lane.VerifyDenseOutputs(kGoldenCount), IsOk());
  EXPECT_EQ(RunFrames(3).mismatches(), 0);
  ASSERT_THAT(lane.VerifyDenseOutputs(1), IsOk());
  EXPECT_TRUE(lane.has_unreported_mismatch());
  EXPECT_EQ(RunFrames(6).mismatches(), 1);
}

// Only a dense run reads the host's digest.
TEST_F(LaneTest, TimedFramesAreSparse) {
  ASSERT_THAT(LoadLane("ok").VerifyDenseOutputs(kGoldenCount), IsOk());
  for (GoldenFrame& frame : *spec_.mutable_frames()) frame.set_digest(0);
  EXPECT_EQ(RunFrames(6).mismatches(), 0);
  ASSERT_THAT(lane_->VerifyDenseOutputs(1), IsOk());
  EXPECT_TRUE(lane_->has_unreported_mismatch());
}

TEST_F(LaneTest, CompanionUsesItsOwnDigests) {
  Companion companion;
  companion.set_model_sha256(Must(blobs_.Put(MakeDelegatedDetector("ok"))));
  companion.set_contract_sha256(spec_.contract_sha256());
  for (const GoldenFrame& frame : spec_.frames())
    companion.add_digests(frame.digest());
  companion.set_digests(1, 0);
  LoadLane("corrupt", &companion);
  const Window window = RunFrames(9);
  EXPECT_EQ(window.mismatches(), 3);
  EXPECT_EQ(window.first_mismatch().golden(), 1);
}

// Run 1 is the file's self-test, run 2 is dense and run 3 is sparse.
TEST_F(LaneTest, SelfTestChecksADenseAndASparseRun) {
  SelfTest result;
  EXPECT_THAT(LoadLane("ok").Test(result), IsOk());
  EXPECT_THAT(result.isa(), testing::EndsWith("test runner"));
  for (const char* fault : {"corrupt 2", "corrupt 3"}) {
    EXPECT_THAT(LoadLane(fault).Test(result),
                FailsWith("frame0 are not the host's"));
  }
  EXPECT_THAT(LoadLane("self-test").Test(result), FailsWith("test failed"));
}

TEST_F(LaneTest, ToleranceBoundsTheErrorOfDenseOutputs) {
  spec_.set_tolerance(0.5);
  // Runs 1 to 3 record the baseline.
  ASSERT_THAT(LoadLane("corrupt 8").PrepareBaseline(), IsOk());
  const Window window = RunFrames(6);
  EXPECT_EQ(window.mismatches(), 0);
  EXPECT_EQ(window.changed(), 1);
  ASSERT_GT(window.worst_error(), 0);
  spec_.set_tolerance(window.worst_error() / 2);
  spec_.set_id("another soak");
  ASSERT_THAT(LoadLane("corrupt 8").PrepareBaseline(), IsOk());
  EXPECT_EQ(RunFrames(6).mismatches(), 1);
}

TEST_F(LaneTest, EvaluationMatchesDenseEvaluationOnTheHost) {
  PictureList list;
  *list.mutable_pictures() = spec_.frames();
  ASSERT_GT(expected_answers_.answers(0).labels_size(), 0);
  EXPECT_TRUE(Must(LoadLane("ok").Evaluate(list)).SerializeAsString() ==
              expected_answers_.SerializeAsString());
}

TEST_F(LaneTest, RunnerErrorIsTheModelsFault) {
  LoadLane("error 2");
  ASSERT_THAT(lane_->RunFrame(), IsOk());
  EXPECT_TRUE(absl::IsInvalidArgument(lane_->RunFrame()));
}

class SoakChildTest : public LaneTest {
 protected:
  // Soaks for one frame in a child process, and returns its windows.
  std::vector<Window> RunSoak(std::string_view fault) {
    spec_.set_model_sha256(Must(blobs_.Put(MakeDelegatedDetector(fault))));
    spec_.set_duration_us(1);
    spec_.set_window_us(1'000'000);
    spec_.set_watchdog_us(60'000'000);
    task_.mutable_progress();
    const auto child = Must(Child::Start({"/proc/self/exe", "serve"}));
    CHECK_OK(child->link().Send(task_.SerializeAsString()));
    std::vector<Window> windows;
    RunnerMessage message;
    while (!message.record().has_event()) {
      CHECK(message.ParseFromString(
          Must(child->link().Receive(absl::Minutes(1)))));
      if (message.record().has_window())
        windows.push_back(message.record().window());
    }
    EXPECT_EQ(message.record().event().kind(), Event::FINISHED);
    return windows;
  }
};

// Runs 1 to 3 are the first dense checks, 4 is the frame and 5 the last check.
TEST_F(SoakChildTest, CorruptionInAnyRunReachesAWindow) {
  for (int run = 1; run <= 6; ++run) {
    SCOPED_TRACE(run);
    const std::vector<Window> windows = RunSoak(absl::StrCat("corrupt ", run));
    ASSERT_EQ(windows.size(), run == 5 ? 2 : 1);
    EXPECT_EQ(windows.back().first_frame(), windows.size());
    EXPECT_EQ(windows.back().mismatches(), run <= 5 ? 1 : 0);
  }
}

}  // namespace
}  // namespace kiln::farm

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "serve")
    kiln::farm::ServeAgent();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
