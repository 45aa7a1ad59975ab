// Runners that are not bit-exact, in a Lane and in a soak's child process.

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/subprocess.h"
#include "base/testing.h"
#include "farm/runners/runner_pipeline.h"
#include "farm/runners/stored_results.h"
#include "farm/soak/lane.h"

namespace kiln::farm {
namespace {

using ::testing::HasSubstr;

constexpr char kHealthyScript[] = "1 0 0 0 0";

// The float source is the healthy runner.
class InexactRunnerTest : public testing::Test {
 protected:
  static constexpr int kImageSide = 64;
  static constexpr int kFrameCount = 4;

  InexactRunnerTest() {
    task_.set_blob_folder(TestFolder().string());
    spec_.set_id("soak");
    spec_.set_threads(1);
    spec_.set_tolerance(0.1);
    spec_.set_results_only(true);
    format::Preprocess& input = *contract_.mutable_preprocess();
    input.set_width(kImageSide);
    input.set_height(kImageSide);
    input.set_color(format::Preprocess::GRAY);
    input.set_resize(format::Preprocess::STRETCH);
    input.add_mean(0);
    input.add_std(255);
    contract_.mutable_decoder()->set_classes(2);
  }

  void UseDetector(uint8_t brightness = 200) {
    format::Decoder& decoder = *contract_.mutable_decoder();
    decoder.mutable_yolo();
    decoder.mutable_suppression()->set_iou_threshold(0.45);
    decoder.mutable_suppression()->set_score_threshold(0.25);
    decoder.mutable_suppression()->set_max_detections(300);
    AddFrames("farm/runners/scripted_detector.so", brightness);
  }

  void UseClassifier() {
    contract_.mutable_decoder()->mutable_classifier();
    AddFrames("farm/runners/faulty.so", 200);
  }

  void AddFrames(const std::string& library, uint8_t brightness) {
    task_.set_runner_library(library);
    spec_.set_contract_sha256(Must(blobs_.Put(contract_.SerializeAsString())));
    Pipeline source =
        Must(OpenPipeline(kHealthyScript, contract_, {.library = library}));
    for (int i = 0; i < kFrameCount; ++i) {
      std::string pixels(size_t{3} * kImageSide * kImageSide, '\0');
      pixels.replace(size_t{3} * (i % 2), 3, 3,
                     static_cast<char>(brightness + i));
      GoldenFrame& frame = *spec_.add_frames();
      frame.set_width(kImageSide);
      frame.set_height(kImageSide);
      frame.set_sha256(Must(blobs_.Put(pixels)));
      std::span<const TensorView> outputs;
      Must(source.Run(Must(Track(task_).ReadPicture(frame)).view(), &outputs));
      frame.set_outputs_sha256(
          Must(blobs_.Put(StoreOutputs(outputs).SerializeAsString())));
    }
    *images_.mutable_pictures() = spec_.frames();
  }

  // As a new process does.
  Lane& LoadLane(std::string_view model) {
    spec_.set_model_sha256(Must(blobs_.Put(model)));
    lane_.reset();
    track_.emplace(task_);
    for (const GoldenFrame& frame : spec_.frames())
      track_->golden.push_back(Must(track_->ReadPicture(frame)));
    CHECK_OK(lane_.emplace(*track_, nullptr).Load());
    return *lane_;
  }

  absl::Status RunSelfTest(std::string_view model) {
    return LoadLane(model).Test(self_test_);
  }

  Window RunFrames(Lane& lane, int frame_count) {
    for (int i = 0; i < frame_count; ++i) CHECK_OK(lane.RunFrame());
    return lane.TakeWindow();
  }

  // The self-test, and then frames in a new session.
  Window TestAndRunFrames(std::string_view model, int frame_count) {
    CHECK_OK(RunSelfTest(model));
    Lane& lane = LoadLane(model);
    CHECK_OK(lane.PrepareBaseline());
    return RunFrames(lane, frame_count);
  }

  // Soaks in a child process, and returns its last message. The soak ends early
  // with an empty message once `frame_count` frames have been reported.
  RunnerMessage RunChild(std::string_view model, int64_t frame_count) {
    spec_.set_model_sha256(Must(blobs_.Put(model)));
    spec_.set_duration_us(3'600'000'000);
    spec_.set_evaluate_every_us(3'600'000'000);
    spec_.set_window_us(10'000);
    spec_.set_watchdog_us(60'000'000);
    task_.mutable_progress();
    const auto child = Must(Child::Start({"/proc/self/exe", "serve"}));
    CHECK_OK(child->link().Send(task_.SerializeAsString()));
    RunnerMessage message;
    while (frame_count > 0) {
      CHECK(message.ParseFromString(
          Must(child->link().Receive(absl::Minutes(1)))));
      if (message.record().has_event() || message.has_board_fault())
        return message;
      frame_count -= message.record().window().checked();
    }
    return {};
  }

  Blobs blobs_{TestFolder()};
  RunnerTask task_;
  SoakSpec& spec_ = *task_.mutable_spec();
  format::Metadata contract_;
  PictureList images_;
  SelfTest self_test_;
  std::optional<Track> track_;
  std::optional<Lane> lane_;
};

TEST_F(InexactRunnerTest, HealthyAndNoisyRunnersHaveNoMismatch) {
  UseDetector();
  EXPECT_EQ(TestAndRunFrames(kHealthyScript, 50).mismatches(), 0);
  EXPECT_EQ(self_test_.result_count(), kFrameCount);
  const Window noisy = TestAndRunFrames("1.03 0.01 0 3 1", 50);
  EXPECT_EQ(noisy.mismatches(), 0);
  EXPECT_GT(noisy.changed(), 0);
}

TEST_F(InexactRunnerTest, EveryFrameWithWrongScoresIsAMismatch) {
  UseDetector();
  const Window permanent = TestAndRunFrames("0 0 10 1 1", 30);
  EXPECT_EQ(permanent.mismatches(), 20);
  EXPECT_EQ(permanent.first_mismatch().number(), 11);
  EXPECT_THAT(permanent.first_mismatch().detail(), HasSubstr("is missing"));
  EXPECT_EQ(TestAndRunFrames("0 0 15 101 86", 202).mismatches(), 2 * 86);
  for (const char* script : {"0.2 0 9 99 1", "1 0.5 9 99 1", "0.8 0 9 99 1"})
    EXPECT_EQ(TestAndRunFrames(script, 30).mismatches(), 1) << script;
}

TEST_F(InexactRunnerTest, SelfTestRejectsScoresOnAnotherScale) {
  UseDetector();
  EXPECT_THAT(RunSelfTest("0 0 0 1 1"), FailsWith("misses 4 of"));
  EXPECT_THAT(RunSelfTest("0.2 0 0 1 1"), FailsWith("misses 4 of"));
  EXPECT_THAT(RunSelfTest("0.85 0.02 0 1 1"), IsOk());
  EXPECT_THAT(RunSelfTest("1 0.5 0 1 1"), FailsWith("not the source model's"));
}

TEST_F(InexactRunnerTest, RestartedProcessIsComparedWithTheSelfTest) {
  UseDetector();
  // A second test in one session makes runs 4 to 7 the baseline, which the
  // first runs of the next session then differ from.
  const char* script = "0.8 0 0 99 4";
  Lane& tested = LoadLane(script);
  ASSERT_THAT(tested.Test(self_test_), IsOk());
  ASSERT_THAT(tested.Test(self_test_), IsOk());
  Lane& restarted = LoadLane(script);
  ASSERT_THAT(restarted.PrepareBaseline(), IsOk());
  EXPECT_EQ(RunFrames(restarted, 12).mismatches(), 4);
}

TEST_F(InexactRunnerTest, DamagedBaselineIsRecordedAgain) {
  UseDetector();
  ASSERT_THAT(RunSelfTest(kHealthyScript), IsOk());
  std::filesystem::resize_file(TestFolder() / "baseline", 3);
  Lane& lane = LoadLane(kHealthyScript);
  ASSERT_THAT(lane.PrepareBaseline(), IsOk());
  EXPECT_EQ(RunFrames(lane, 8).mismatches(), 0);
}

TEST_F(InexactRunnerTest, EvaluationThatDiffersFromTheFramesIsAMismatch) {
  UseDetector();
  Lane& lane = LoadLane("0.8 0 9 99 1");
  ASSERT_THAT(lane.Test(self_test_), IsOk());
  ASSERT_THAT(lane.Evaluate(images_), IsOk());
  EXPECT_FALSE(lane.has_unreported_mismatch());
  ASSERT_THAT(lane.Evaluate(images_), IsOk());
  const Window window = RunFrames(lane, 8);
  EXPECT_EQ(window.mismatches(), 1);
  EXPECT_THAT(window.first_mismatch().detail(), HasSubstr("evaluation"));
}

TEST_F(InexactRunnerTest, SelfTestCountsNoResultInEmptyFrames) {
  UseDetector(/*brightness=*/5);
  ASSERT_THAT(RunSelfTest(kHealthyScript), IsOk());
  EXPECT_TRUE(self_test_.has_result_count());
  EXPECT_EQ(self_test_.result_count(), 0);
}

// As a quantized classifier's scores do.
TEST_F(InexactRunnerTest, RawErrorMattersOnlyWithAnExplicitTolerance) {
  UseClassifier();
  EXPECT_THAT(RunSelfTest("biased"), IsOk());
  EXPECT_GT(self_test_.worst_error(), 0.1);
  spec_.set_results_only(false);
  EXPECT_THAT(RunSelfTest("biased"), FailsWith("--tolerance is 0.1"));
  spec_.set_tolerance(0.2);
  EXPECT_THAT(RunSelfTest("biased"), IsOk());
}

TEST_F(InexactRunnerTest, ResourceLeaksAreTheRunnersFault) {
  UseClassifier();
  EXPECT_EQ(RunChild("healthy", 400).body_case(), RunnerMessage::BODY_NOT_SET);
  for (const auto& [model, cause] :
       {std::pair("fd-leak", "leaks file descriptors"),
        std::pair("fd-limit", "Too many open files"),
        std::pair("thread-leak", "leaks threads"),
        std::pair("address-limit", "address space")}) {
    const Event event = RunChild(model, 400).record().event();
    EXPECT_EQ(event.kind(), Event::CRASHED) << model;
    EXPECT_THAT(event.detail(), HasSubstr(cause));
  }
}

TEST_F(InexactRunnerTest, FailedOpenIsTheRunnersFaultOnlyAfterALeak) {
  UseClassifier();
  for (int i = 0; i < 4; ++i)
    images_.mutable_pictures()->MergeFrom(PictureList(images_).pictures());
  spec_.set_pictures_sha256(Must(blobs_.Put(images_.SerializeAsString())));
  const Event event = RunChild("fd-limit", 1).record().event();
  EXPECT_EQ(event.kind(), Event::CRASHED);
  EXPECT_THAT(event.detail(), testing::ContainsRegex("then .*Too many open"));

  std::filesystem::resize_file(TestFolder() / spec_.pictures_sha256(), 1);
  EXPECT_TRUE(RunChild("healthy", 1).damaged_blob());
}

}  // namespace
}  // namespace kiln::farm
