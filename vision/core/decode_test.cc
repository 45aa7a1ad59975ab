#include "vision/core/decode.h"

#include <cmath>
#include <random>

#include "base/testing.h"
#include "google/protobuf/text_format.h"
#include "vision/core/nms.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatNear;

// A detector of two classes on a 64 x 32 input.
format::Metadata Metadata(const std::string& head) {
  format::Metadata metadata;
  CHECK(google::protobuf::TextFormat::ParseFromString(
      "preprocess { width: 64 height: 32 } decoder { classes: 2 suppression { "
      "iou_threshold: 0.5 score_threshold: 0.25 max_detections: 10 } " +
          head + "}",
      &metadata));
  return metadata;
}

Results Read(const std::string& head, const std::vector<Tensor>& outputs,
             const DecodeOptions& options = {}) {
  std::vector<TensorInfo> infos;
  for (const Tensor& output : outputs)
    infos.push_back({"out", output.type(), output.shape()});
  CHECK_OK(CheckDecoder(Metadata(head), infos));
  return Decode(Metadata(head), Views(outputs), {64, 32, 0, 0, 64, 32},
                options);
}

auto Is(Box box, float score, int label) {
  const auto near = [](float value) { return FloatNear(value, 1e-3); };
  return FieldsAre(FieldsAre(near(box.left), near(box.top), near(box.right),
                             near(box.bottom)),
                   near(score), label);
}

TEST(DecodeTest, Yolo) {
  // The second box is the first again; the third has no place.
  const Tensor output =
      Tensor::Floats({1, 6, 3}, {{20, 21, NAN, 10, 10, 5, 8, 8, 2, 4, 4, 2, 0.9,
                                  0.8, 0.9, 0.3, 0.1, NAN}});
  EXPECT_THAT(Read("yolo {}", {output}).detections,
              ElementsAre(Is({16, 8, 24, 12}, 0.9, 0)));
  EXPECT_THAT(
      Read("yolo {}", {output}, kScoringDecode).detections,
      ElementsAre(Is({16, 8, 24, 12}, 0.9, 0), Is({16, 8, 24, 12}, 0.3, 1)));
}

TEST(DecodeTest, EndToEndRowsCarryKeypoints) {
  // The second row has a class that the model lacks.
  const Tensor rows = Tensor::Floats(
      {1, 2, 9},
      {{1, 2, 9, 8, 0.8, 1, 70, 5, 0.6, 1, 2, 9, 8, 0.9, 2, 0, 0, 0}});
  const Results results =
      Read("yolo_end_to_end {} keypoints: 1 keypoint_size: 3", {rows});
  EXPECT_THAT(results.detections, ElementsAre(Is({1, 2, 9, 8}, 0.8, 1)));
  EXPECT_THAT(results.keypoints,
              ElementsAre(ElementsAre(Keypoint{64, 5, 0.6})));
}

TEST(DecodeTest, AMaskIsWhereThePrototypesArePositiveInsideTheBox) {
  // The sum falls from 2 to -2 between the cells' centres, so it is zero at x
  // = 32.
  const Tensor box = Tensor::Floats({1, 7, 1}, {{32, 11, 4, 2, 0.9, 0, 2}});
  const Results results = Read("yolo {} mask_prototypes: 1",
                               {box, Tensor::Floats({1, 1, 1, 2}, {{1, -1}})});
  EXPECT_THAT(results.masks,
              ElementsAre(Mask{30, 10, 4, 2, {1, 1, 0, 0, 1, 1, 0, 0}}));
}

TEST(DecodeTest, YoloV5MultipliesByObjectness) {
  const Tensor output = Tensor::Floats(
      {1, 2, 7}, {{20, 10, 8, 4, 0.5, 0.1, 0.8, 40, 10, 8, 4, 0.4, 0.6, 0}});
  EXPECT_THAT(Read("yolov5 {}", {output}).detections,
              ElementsAre(Is({16, 8, 24, 12}, 0.4, 1)));
}

TEST(DecodeTest, YoloXCountsCellsThroughTheStrides) {
  Tensor output(DType::kFloat32, {1, 32 + 8, 7});
  // Row 1, column 2 at stride 16.
  std::ranges::copy(std::array{0.5f, 0.0f, std::log(2.0f), 0.0f, 1.0f, 0.7f},
                    &output.values<float>()[(32 + 6) * 7]);
  EXPECT_THAT(Read("yolox { strides: [8, 16] }", {output}).detections,
              ElementsAre(Is({24, 8, 56, 24}, 0.7, 0)));
}

TEST(DecodeTest, NanoDetTakesTheExpectedDistance) {
  Tensor scores(DType::kFloat32, {1, 32, 2});
  Tensor distances(DType::kFloat32, {1, 32, 8});
  // The cell centred on (20, 12); sides at 0.5, 1, 0.75 and 0 strides.
  scores.Set(10 * 2 + 1, 0.6);
  std::ranges::copy(std::array<float, 8>{3, 3, 0, 90, 0, std::log(3.0f), 90, 0},
                    &distances.values<float>()[10 * 8]);
  EXPECT_THAT(Read("nanodet { levels { stride: 8 distances_output: 1 } }",
                   {scores, distances})
                  .detections,
              ElementsAre(Is({16, 4, 26, 12}, 0.6, 1)));
}

TEST(DecodeTest, ClassifiersSkipTheBackground) {
  const Tensor logits = Tensor::Floats(
      {1, 3}, {{100 + std::log(4.0f), 100, 100 + std::log(3.0f)}});
  EXPECT_THAT(
      Read("classifier { logits: true background: true }", {logits}).classes,
      ElementsAre(FieldsAre(1, FloatNear(0.375, 1e-4)),
                  FieldsAre(0, FloatNear(0.125, 1e-4))));
  EXPECT_THAT(
      Read("classifier {}", {Tensor::Floats({1, 2, 1, 1}, {{0.5, 0.5}})})
          .classes,
      ElementsAre(ClassScore{0, 0.5}, ClassScore{1, 0.5}));
}

TEST(DecodeTest, RefusesOutputsOfAnotherShape) {
  const std::vector<TensorInfo> outputs = {
      {"head", DType::kFloat32, {1, 41, 7}}};
  for (const char* head :
       {"yolo {}", "yolox { strides: [8, 16] }", "classifier {}",
        "nanodet { levels { stride: 8 } }"}) {
    EXPECT_THAT(CheckDecoder(Metadata(head), outputs), FailsWith("'head'"));
  }
  EXPECT_FALSE(
      CheckDecoder(
          Metadata("nanodet { levels { stride: 8 scores_output: 5 } }"),
          outputs)
          .ok());
  EXPECT_FALSE(CheckDecoder(Metadata("yolox { strides: 0 }"), outputs).ok());
}

// The two properties that define greedy suppression.
TEST(SuppressTest, KeepsNoOverlapsAndDropsOnlyWhatABetterBoxHides) {
  std::mt19937 random(1);
  std::vector<Box> boxes;
  std::vector<Candidate> candidates;
  for (int i = 0; i < 400; ++i) {
    const float x = random() % 40;
    const float y = random() % 40;
    boxes.push_back({x, y, x + 8 + i / 64.0f, y + 10});
    candidates.push_back({random() % 20 - 10.0f, i, i % 3});
  }
  const auto box_at = [&](int box) { return boxes[box]; };
  const std::vector<Detection> kept = Suppress(candidates, box_at, {0.4, 1000});
  EXPECT_TRUE(std::ranges::is_sorted(kept, std::greater(), &Detection::score));
  for (const auto& [score, box, label] : candidates) {
    const auto self =
        std::ranges::find(kept, Detection{boxes[box], score, label});
    const bool hidden =
        std::any_of(kept.begin(), self, [&](const Detection& other) {
          return other.label == label && other.score >= score &&
                 Overlap(other.box, boxes[box]) > 0.4f;
        });
    EXPECT_EQ(hidden, self == kept.end());
  }
  EXPECT_THAT(Suppress(candidates, box_at, {0.4, 2}),
              ElementsAre(kept[0], kept[1]));
  EXPECT_FLOAT_EQ(Overlap({0, 0, 2, 2}, {1, 1, 3, 3}), 1.0f / 7);
}

}  // namespace
}  // namespace kiln
