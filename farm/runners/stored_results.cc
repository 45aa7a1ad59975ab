#include "farm/runners/stored_results.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/status.h"

namespace kiln::farm {
namespace {

// Left, top, right, bottom and score.
constexpr int64_t kValuesPerBox = 5;
constexpr int64_t kValuesPerKeypoint = 3;

void EncodeMask(const Mask& mask, Answer::Mask& stored) {
  stored.set_left(mask.left);
  stored.set_top(mask.top);
  stored.set_width(mask.width);
  stored.set_height(mask.height);
  uint8_t value = 0;
  for (auto start = mask.pixels.begin(); start != mask.pixels.end();) {
    value ^= 1;
    const auto end = std::find(start, mask.pixels.end(), value);
    stored.add_run_lengths(static_cast<uint32_t>(end - start));
    start = end;
  }
}

absl::StatusOr<Mask> DecodeMask(const Answer::Mask& stored,
                                const AnswerKey::Truth& image) {
  Mask mask = {stored.left(), stored.top(), stored.width(), stored.height()};
  int64_t pixel_count = 0;
  for (const uint32_t length : stored.run_lengths()) pixel_count += length;
  KILN_REQUIRE(std::min({mask.left, mask.top, mask.width, mask.height}) >= 0 &&
                   int64_t{mask.left} + mask.width <= image.width() &&
                   int64_t{mask.top} + mask.height <= image.height() &&
                   pixel_count == int64_t{mask.width} * mask.height,
               "a mask does not fit its image");
  mask.pixels.reserve(pixel_count);
  for (int i = 0; i < stored.run_lengths_size(); ++i)
    mask.pixels.insert(mask.pixels.end(), stored.run_lengths(i), i % 2);
  return mask;
}

bool AreFinite(std::span<const float> values) {
  return std::ranges::all_of(values,
                             [](float value) { return std::isfinite(value); });
}

}  // namespace

Answer StoreAnswer(const Results& results) {
  Answer answer;
  for (const auto& [box, score, label] : results.detections) {
    answer.add_labels(label);
    for (const float number : {box.left, box.top, box.right, box.bottom, score})
      answer.add_boxes(number);
  }
  for (const auto& [label, score] : results.classes) {
    answer.add_labels(label);
    answer.add_class_scores(score);
  }
  for (const Mask& mask : results.masks) EncodeMask(mask, *answer.add_masks());
  for (const std::vector<Keypoint>& keypoints : results.keypoints) {
    for (const auto& [x, y, score] : keypoints) {
      for (const float number : {x, y, score}) answer.add_keypoints(number);
    }
  }
  return answer;
}

absl::StatusOr<Results> ReadAnswer(const Answer& answer, const AnswerKey& key,
                                   int image_index) {
  const int count = answer.labels_size();
  for (const int label : answer.labels()) {
    KILN_REQUIRE(label >= 0 && label < key.labels_size(), "the class ", label,
                 " is not one of the model's ", key.labels_size());
  }
  KILN_REQUIRE(AreFinite(answer.boxes()) && AreFinite(answer.class_scores()) &&
                   AreFinite(answer.keypoints()),
               "a number is not finite");
  Results results;
  if (key.classifier()) {
    // Older jobs stored no scores.
    for (int i = 0; i < count; ++i) {
      results.classes.push_back(
          {answer.labels(i),
           i < answer.class_scores_size() ? answer.class_scores(i) : 0});
    }
    return results;
  }
  const int64_t keypoint_count = key.keypoint_count();
  KILN_REQUIRE(answer.boxes_size() == kValuesPerBox * count &&
                   (keypoint_count <= 0 ||
                    answer.keypoints_size() ==
                        kValuesPerKeypoint * keypoint_count * count),
               "the boxes or keypoints do not match the ", count,
               " detections");
  const float* point = answer.keypoints().data();
  for (int i = 0; i < count; ++i) {
    const float* box = answer.boxes().data() + kValuesPerBox * i;
    results.detections.push_back(
        {{box[0], box[1], box[2], box[3]}, box[4], answer.labels(i)});
    if (keypoint_count <= 0) continue;
    std::vector<Keypoint>& keypoints = results.keypoints.emplace_back();
    for (; std::ssize(keypoints) < keypoint_count; point += kValuesPerKeypoint)
      keypoints.push_back({point[0], point[1], point[2]});
  }
  if (!key.has_settings()) return results;
  for (const Answer::Mask& mask : answer.masks()) {
    KILN_ASSIGN_OR_RETURN(results.masks.emplace_back(),
                          DecodeMask(mask, key.truths(image_index)));
  }
  return results;
}

Outputs StoreOutputs(std::span<const TensorView> tensors) {
  Outputs outputs;
  for (const TensorView& tensor : tensors) {
    Outputs::Tensor& stored = *outputs.add_tensors();
    stored.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
    if (tensor.type != DType::kFloat32) continue;
    const std::span<const float> values = tensor.values<float>();
    stored.mutable_values()->Add(values.begin(), values.end());
  }
  return outputs;
}

double OutputsError(std::span<const TensorView> actual, const Outputs& wanted) {
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  if (actual.size() != wanted.tensors_size()) return kInfinite;
  double worst = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const Outputs::Tensor& source = wanted.tensors(i);
    if (!std::ranges::equal(actual[i].shape, source.shape())) return kInfinite;
    if (source.values().empty()) continue;
    const std::span<const float> values = actual[i].values<float>();
    if (actual[i].type != DType::kFloat32 ||
        values.size() != source.values_size()) {
      return kInfinite;
    }
    double difference = 0, size = 0;
    for (size_t k = 0; k < values.size(); ++k) {
      const double value = source.values(k);
      difference += (values[k] - value) * (values[k] - value);
      size += value * value;
    }
    if (!std::isfinite(difference)) return kInfinite;
    if (difference > 0) worst = std::max(worst, std::sqrt(difference / size));
  }
  return worst;
}

}  // namespace kiln::farm
