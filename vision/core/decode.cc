#include "vision/core/decode.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/arithmetic/functions.h"
#include "vision/core/known_fields.h"
#include "vision/core/loops.h"
#include "vision/core/masks.h"
#include "vision/core/nms.h"

namespace kiln {
namespace {

using format::Decoder;

constexpr int kTopClasses = 5;
constexpr int kMaxDetections = 10000;

Box FromCentre(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

// Reads a detector's outputs. Each head lists its candidates and says where a
// box is.
class Detector {
 public:
  Detector(const format::Metadata& metadata,
           std::span<const TensorView> outputs, const DecodeOptions& options)
      : input_(metadata.preprocess()),
        decoder_(metadata.decoder()),
        outputs_(outputs),
        classes_(decoder_.classes()),
        threshold_(options.score_threshold.value_or(
            decoder_.suppression().score_threshold())),
        options_{decoder_.suppression().iou_threshold(),
                 decoder_.suppression().max_detections(),
                 options.several_classes} {}

  std::vector<Detection> Run() {
    if (decoder_.has_yolo()) return Yolo();
    if (decoder_.has_yolo_end_to_end()) return EndToEnd();
    return decoder_.has_nanodet() ? NanoDet() : WithObjectness();
  }

  // The numbers for a detection's mask or keypoints.
  std::vector<float> Extras(int detection) const {
    const std::span<const int64_t> shape = outputs_[0].shape;
    const int64_t box = kept_[detection];
    std::vector<float> numbers(ExtraNumbers(decoder_));
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] =
          Output(0)[decoder_.has_yolo() ? (4 + classes_ + i) * shape[2] + box
                                        : box * shape[2] + 6 + i];
    }
    return numbers;
  }

 private:
  const float* Output(int index) const {
    return outputs_[index].values<float>().data();
  }

  std::vector<Detection> Yolo() {
    const float* data = Output(0);
    const int boxes = outputs_[0].shape[2];
    loops::FindAbove(data + 4 * boxes, classes_ * boxes, threshold_, found_);
    for (const int at : found_) {
      candidates_.push_back({data[4 * boxes + at], at % boxes, at / boxes});
    }
    const auto box_at = [&](int box) {
      const float* x = data + box;
      return FromCentre(x[0], x[boxes], x[2 * boxes], x[3 * boxes]);
    };
    return Suppress(std::move(candidates_), box_at, options_, &kept_);
  }

  std::vector<Detection> EndToEnd() {
    const auto row = [&](int box) {
      return Output(0) + box * outputs_[0].shape[2];
    };
    for (int box = 0; box < outputs_[0].shape[1]; ++box) {
      const float label = row(box)[5];
      if (row(box)[4] > threshold_ && label >= 0 && label < classes_)
        candidates_.push_back({row(box)[4], box, static_cast<int>(label)});
    }
    const auto box_at = [&](int box) {
      return Box{row(box)[0], row(box)[1], row(box)[2], row(box)[3]};
    };
    return Suppress(std::move(candidates_), box_at, options_, &kept_);
  }

  // YOLOv5 and YOLOX.
  std::vector<Detection> WithObjectness() {
    const float* data = Output(0);
    const int width = 5 + classes_;
    for (int box = 0; box < outputs_[0].shape[1]; ++box) {
      const float* row = data + box * width;
      if (row[4] <= threshold_) continue;
      for (int label = 0; label < classes_; ++label) {
        const float score = row[4] * row[5 + label];
        if (score > threshold_) candidates_.push_back({score, box, label});
      }
    }
    const auto box_at = [&](int box) {
      const float* row = data + box * width;
      for (const int stride : decoder_.yolox().strides()) {
        const Grid grid(input_, stride);
        if (box < grid.cells) {
          const int64_t y = box / grid.columns;
          return FromCentre((row[0] + box % grid.columns) * stride,
                            (row[1] + y) * stride, Exp(row[2]) * stride,
                            Exp(row[3]) * stride);
        }
        box -= grid.cells;
      }
      return FromCentre(row[0], row[1], row[2], row[3]);
    };
    return Suppress(std::move(candidates_), box_at, options_);
  }

  // The mean position under a softmax.
  static float Expectation(std::span<const float> logits) {
    const float most = std::ranges::max(logits);
    float total = 0;
    float moment = 0;
    for (int i = 0; i < logits.size(); ++i) {
      const float weight = Exp(logits[i] - most);
      total += weight;
      moment += weight * i;
    }
    return moment / total;
  }

  Box NanoDetBox(int box) const {
    for (const auto& level : decoder_.nanodet().levels()) {
      const Grid grid(input_, level.stride());
      if (box >= grid.cells) {
        box -= grid.cells;
        continue;
      }
      const TensorView& distances = outputs_[level.distances_output()];
      const int64_t bins = distances.shape[2] / 4;
      const auto side = [&](int which) {
        return level.stride() * Expectation(distances.values<float>().subspan(
                                    (4 * box + which) * bins, bins));
      };
      const int64_t row = box / grid.columns;
      const float x = (box % grid.columns + 0.5f) * level.stride();
      const float y = (row + 0.5f) * level.stride();
      // NanoDet clips to the input before suppression.
      return {std::max(x - side(0), 0.0f), std::max(y - side(1), 0.0f),
              std::min<float>(x + side(2), input_.width()),
              std::min<float>(y + side(3), input_.height())};
    }
    return {};
  }

  std::vector<Detection> NanoDet() {
    int first = 0;
    for (const auto& level : decoder_.nanodet().levels()) {
      const auto scores = outputs_[level.scores_output()].values<float>();
      loops::FindAbove(scores.data(), scores.size(), threshold_, found_);
      for (const int at : found_) {
        candidates_.push_back(
            {scores[at], first + at / classes_, at % classes_});
      }
      first += scores.size() / classes_;
    }
    return Suppress(
        std::move(candidates_), [&](int box) { return NanoDetBox(box); },
        options_);
  }

  const format::Preprocess& input_;
  const Decoder& decoder_;
  std::span<const TensorView> outputs_;
  int classes_;
  float threshold_;
  SuppressOptions options_;
  std::vector<int> found_, kept_;
  std::vector<Candidate> candidates_;
};

std::vector<ClassScore> Classify(const Decoder::Classifier& head,
                                 std::span<const float> values) {
  const int first = head.background() ? 1 : 0;
  std::vector<ClassScore> best;
  float most = std::numeric_limits<float>::lowest();
  for (int i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    most = std::max(most, values[i]);
    if (i >= first) best.push_back({i - first, values[i]});
  }
  const int count = std::min<int>(kTopClasses, best.size());
  std::ranges::partial_sort(
      best, best.begin() + count, [](const ClassScore& a, const ClassScore& b) {
        return a.score != b.score ? a.score > b.score : a.label < b.label;
      });
  best = {best.begin(), best.begin() + count};
  best.shrink_to_fit();
  if (!head.logits()) return best;
  float total = 0;
  for (const float value : values) {
    if (std::isfinite(value)) total += Exp(value - most);
  }
  for (ClassScore& entry : best) entry.score = Exp(entry.score - most) / total;
  return best;
}

// One that is not finite has no score.
std::vector<Keypoint> ReadKeypoints(std::span<const float> numbers, int size,
                                    const Placement& placement) {
  std::vector<Keypoint> points;
  for (size_t i = 0; i < numbers.size(); i += size) {
    const Box at = placement.ToPicture({numbers[i], numbers[i + 1]});
    const Keypoint point = {at.left, at.top, size == 3 ? numbers[i + 2] : 1};
    points.push_back(std::isfinite(point.x + point.y + point.score)
                         ? point
                         : Keypoint{0, 0, 0});
  }
  return points;
}

// A size of -1 in `wanted` matches any but zero.
absl::Status CheckOutput(std::span<const TensorInfo> outputs, int index,
                         const Shape& wanted) {
  KILN_REQUIRE(index >= 0 && index < outputs.size(),
               "the decoder reads output ", index, ", which the model lacks");
  const TensorInfo& output = outputs[index];
  const bool fits =
      std::ranges::equal(output.shape, wanted, [](int64_t size, int64_t want) {
        return want == -1 ? size > 0 : size == want;
      });
  KILN_REQUIRE(fits && output.type == DType::kFloat32, "output '", output.name,
               "' is ", TypeName(output.type), " ", ShapeText(output.shape),
               ", but the decoder reads float32 ", ShapeText(wanted),
               "; check --preset or --decoder");
  return absl::OkStatus();
}

absl::Status CheckNanoDet(const format::Metadata& metadata,
                          std::span<const TensorInfo> outputs) {
  const auto& levels = metadata.decoder().nanodet().levels();
  KILN_REQUIRE(
      !levels.empty() && levels.size() <= 8,
      "the nanodet decoder needs scores and distances for 1 to 8 strides");
  for (const auto& level : levels) {
    KILN_REQUIRE(level.stride() > 0, "the decoder has a stride below 1");
    const int64_t cells = Grid(metadata.preprocess(), level.stride()).cells;
    KILN_RETURN_IF_ERROR(CheckOutput(outputs, level.scores_output(),
                                     {1, cells, metadata.decoder().classes()}));
    KILN_RETURN_IF_ERROR(
        CheckOutput(outputs, level.distances_output(), {1, cells, -1}));
    const TensorInfo& distances = outputs[level.distances_output()];
    KILN_REQUIRE(distances.shape[2] % 4 == 0, "output '", distances.name,
                 "' does not hold four distances for each cell");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckDecoder(const format::Metadata& metadata,
                          std::span<const TensorInfo> outputs) {
  const Decoder& decoder = metadata.decoder();
  KILN_RETURN_IF_ERROR(CheckAllKnown(decoder));
  const int64_t classes = decoder.classes();
  KILN_REQUIRE(classes > 0 && !outputs.empty() &&
                   decoder.head_case() != Decoder::HEAD_NOT_SET,
               "the decoder finds no classes in the model's outputs; check "
               "--preset or --decoder");
  KILN_REQUIRE(decoder.mask_prototypes() >= 0 && decoder.keypoints() >= 0 &&
                   (decoder.keypoints() == 0 || decoder.keypoint_size() == 2 ||
                    decoder.keypoint_size() == 3) &&
                   (ExtraNumbers(decoder) == 0 || decoder.has_yolo() ||
                    decoder.has_yolo_end_to_end()),
               "the decoder cannot read such masks or keypoints");
  if (decoder.has_classifier()) {
    Shape wanted(std::max<size_t>(outputs[0].shape.size(), 1), 1);
    // The classes may lie along any one axis.
    wanted[std::ranges::max_element(outputs[0].shape) -
           outputs[0].shape.begin()] =
        classes + (decoder.classifier().background() ? 1 : 0);
    return CheckOutput(outputs, 0, wanted);
  }
  const auto& suppression = decoder.suppression();
  KILN_REQUIRE(
      suppression.iou_threshold() >= 0 && suppression.iou_threshold() <= 1,
      "--iou must be 0 to 1");
  KILN_REQUIRE(suppression.max_detections() > 0 &&
                   suppression.max_detections() <= kMaxDetections,
               "the decoder must keep 1 to ", kMaxDetections, " detections");
  if (decoder.has_nanodet()) return CheckNanoDet(metadata, outputs);
  if (decoder.mask_prototypes() != 0) {
    KILN_RETURN_IF_ERROR(
        CheckOutput(outputs, 1, {1, decoder.mask_prototypes(), -1, -1}));
  }
  const int64_t extras = ExtraNumbers(decoder);
  if (decoder.has_yolo())
    return CheckOutput(outputs, 0, {1, 4 + classes + extras, -1});
  if (decoder.has_yolo_end_to_end())
    return CheckOutput(outputs, 0, {1, -1, 6 + extras});
  int64_t boxes = decoder.has_yolox() ? 0 : -1;
  for (const int stride : decoder.yolox().strides()) {
    KILN_REQUIRE(stride > 0, "the decoder has a stride below 1");
    boxes += Grid(metadata.preprocess(), stride).cells;
  }
  return CheckOutput(outputs, 0, {1, boxes, 5 + classes});
}

Results Decode(const format::Metadata& metadata,
               std::span<const TensorView> outputs, const Placement& placement,
               const DecodeOptions& options) {
  Results results;
  const Decoder& decoder = metadata.decoder();
  if (decoder.has_classifier()) {
    results.classes =
        Classify(decoder.classifier(), outputs[0].values<float>());
  }
  if (!metadata.has_decoder() || decoder.has_classifier()) return results;
  Detector detector(metadata, outputs, options);
  results.detections = detector.Run();
  for (int i = 0; i < results.detections.size(); ++i) {
    Box& box = results.detections[i].box;
    box = placement.ToPicture(box);
    if (options.only_boxes || ExtraNumbers(decoder) == 0) continue;
    const std::vector<float> extras = detector.Extras(i);
    const auto weights = std::span(extras).first(decoder.mask_prototypes());
    if (!weights.empty()) {
      results.masks.push_back(
          MakeMask(outputs[1], weights, box, metadata.preprocess(), placement));
    }
    if (decoder.keypoints() > 0) {
      results.keypoints.push_back(
          ReadKeypoints(std::span(extras).subspan(weights.size()),
                        decoder.keypoint_size(), placement));
    }
  }
  return results;
}

std::string ClassName(const format::Metadata& metadata, int label) {
  return label < metadata.class_names_size() ? metadata.class_names(label)
                                             : absl::StrCat(label);
}

}  // namespace kiln
