#include "farm/runners/result_comparison.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/status.h"
#include "farm/protocol/text.h"
#include "vision/core/decode.h"
#include "vision/core/nms.h"

namespace kiln::farm {
namespace {

constexpr float kMinCandidateScore = 0.05f;
constexpr int kMaxCandidateCount = 512;
// Added to each side of a box, so that subpixel noise is a small change of a
// small object too.
constexpr float kBoxPadding = 4;
constexpr float kMaskPadding = 8;
// A detection is confident if it scores this far over a threshold.
constexpr float kConfidenceMargin = 0.2f;
constexpr float kConfidentClassScore = 0.3f;
constexpr float kMaxClassScoreChange = 0.4f;
// Fewer disagreements with the source can be a healthy model's.
constexpr int kMinDisagreementCount = 3;

Box PadBox(const Box& box, float padding) {
  return {box.left - padding, box.top - padding, box.right + padding,
          box.bottom + padding};
}

float ComputePaddedOverlap(const Box& a, const Box& b) {
  return Overlap(PadBox(a, kBoxPadding), PadBox(b, kBoxPadding));
}

float ComputePaddedArea(const Box& box, float padding) {
  return (box.width() + 2 * padding) * (box.height() + 2 * padding);
}

bool IsMaskPixelSet(const Mask& mask, int x, int y) {
  x -= mask.left;
  y -= mask.top;
  return x >= 0 && y >= 0 && x < mask.width && y < mask.height &&
         mask.pixels[static_cast<size_t>(y) * mask.width + x] != 0;
}

// The pixels that are set in `mask` and not in `other`.
int64_t CountExclusivePixels(const Mask& mask, const Mask& other) {
  int64_t count = 0;
  for (int y = mask.top; y < mask.top + mask.height; ++y) {
    for (int x = mask.left; x < mask.left + mask.width; ++x)
      count += IsMaskPixelSet(mask, x, y) && !IsMaskPixelSet(other, x, y);
  }
  return count;
}

float MeasureKeypointChange(std::span<const Keypoint> expected,
                            std::span<const Keypoint> actual, const Box& box) {
  const float size = std::sqrt(ComputePaddedArea(box, kBoxPadding));
  float change = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Keypoint &a = expected[i], &b = actual[i];
    // The position of an invisible keypoint means nothing.
    const float weight = std::min({a.score, b.score, 1.0f});
    change = std::max({change, std::abs(a.score - b.score),
                       weight * std::hypot(a.x - b.x, a.y - b.y) / size});
  }
  return change;
}

struct CandidateMatch {
  float error = 0;
  // Null if the detection is best explained as having fallen under the
  // candidates' threshold.
  const Detection* candidate = nullptr;
};

CandidateMatch FindNearestCandidate(const Detection& detection,
                                    const DecodedFrame& frame) {
  CandidateMatch best = {
      std::max(0.0f, detection.score - frame.candidate_threshold)};
  for (const Detection& candidate : frame.candidates) {
    const float score_change = std::abs(candidate.score - detection.score);
    if (candidate.label != detection.label || score_change >= best.error)
      continue;
    const float error =
        candidate.box == detection.box
            ? score_change
            : std::max(score_change,
                       1 - ComputePaddedOverlap(candidate.box, detection.box));
    if (error < best.error) best = {error, &candidate};
  }
  return best;
}

// An upper bound if `label` is not among the top classes.
float GetClassScore(std::span<const ClassScore> classes, int label) {
  const auto found = std::ranges::find(classes, label, &ClassScore::label);
  if (found != classes.end()) return found->score;
  return classes.empty() ? 0 : classes.back().score;
}

class DeviationFinder {
 public:
  DeviationFinder(const format::Metadata& contract,
                  const DecodedFrame& expected, const DecodedFrame& actual)
      : contract_(contract), expected_(expected), actual_(actual) {}

  ResultDeviation Find() && {
    if (actual_.has_nan && !expected_.has_nan) return {1, "an output is NaN"};
    CompareClasses();
    for (size_t i = 0; i < expected_.results.detections.size(); ++i)
      CompareExpectedDetection(i);
    for (const Detection& detection : actual_.results.detections) {
      Update(FindNearestCandidate(detection, expected_).error, detection.label,
             "a detection of ", " is new, or has another box or score: now ",
             detection.score);
    }
    return std::move(worst_);
  }

 private:
  void Update(float error, int label, std::string_view prefix,
              std::string_view suffix, float score) {
    if (error <= worst_.error) return;
    worst_ = {error, absl::StrCat(prefix, "class ",
                                  Printable(ClassName(contract_, label)),
                                  suffix, NumberText(score))};
  }

  void CompareClasses() {
    const std::vector<ClassScore>& expected = expected_.results.classes;
    const std::vector<ClassScore>& actual = actual_.results.classes;
    float scale = 0;
    for (const auto* classes : {&expected, &actual}) {
      for (const ClassScore& entry : *classes)
        scale = std::max(scale, std::abs(entry.score));
    }
    if (scale == 0) return;
    for (const auto& [label, score] : expected) {
      Update((score - GetClassScore(actual, label)) / scale, label,
             "the score of ", " fell from ", score);
    }
    for (const auto& [label, score] : actual) {
      Update((score - GetClassScore(expected, label)) / scale, label,
             "the score of ", " rose to ", score);
    }
  }

  void CompareExpectedDetection(size_t index) {
    const Results &expected = expected_.results, &actual = actual_.results;
    const Detection& detection = expected.detections[index];
    const auto [error, candidate] = FindNearestCandidate(detection, actual_);
    Update(error, detection.label, "a detection of ",
           " is missing, or has another box or score: it scored ",
           detection.score);
    if (candidate == nullptr) return;
    // If suppression kept another anchor, its mask is not comparable.
    const size_t other = std::ranges::find(actual.detections, *candidate) -
                         actual.detections.begin();
    if (other < actual.masks.size()) {
      const Mask &a = expected.masks[index], &b = actual.masks[other];
      const int64_t changed_count =
          CountExclusivePixels(a, b) + CountExclusivePixels(b, a);
      Update(static_cast<float>(changed_count) /
                 ComputePaddedArea(detection.box, kMaskPadding),
             detection.label, "the mask of ",
             " changed, for a detection that scored ", detection.score);
    }
    if (other < actual.keypoints.size()) {
      Update(MeasureKeypointChange(expected.keypoints[index],
                                   actual.keypoints[other], detection.box),
             detection.label, "the keypoints of ",
             " changed, for a detection that scored ", detection.score);
    }
  }

  const format::Metadata& contract_;
  const DecodedFrame& expected_;
  const DecodedFrame& actual_;
  ResultDeviation worst_;
};

struct Agreement {
  void Add(bool agrees) {
    ++total_count;
    disagreement_count += !agrees;
  }
  bool IsAcceptable() const {
    return disagreement_count < kMinDisagreementCount ||
           2 * disagreement_count <= total_count;
  }

  int total_count = 0;
  int disagreement_count = 0;
};

// Counts whether `other` finds each confident detection of `frame` with at
// least `min_score`.
void AddDetectionAgreement(const DecodedFrame& frame, const DecodedFrame& other,
                           float min_score, Agreement& agreement) {
  for (const Detection& detection : frame.results.detections) {
    if (detection.score <
        std::max(min_score, other.candidate_threshold) + kConfidenceMargin) {
      continue;
    }
    agreement.Add(std::ranges::any_of(other.candidates, [&](const auto& match) {
      return match.label == detection.label && match.score >= min_score &&
             ComputePaddedOverlap(match.box, detection.box) >= 0.5f;
    }));
  }
}

}  // namespace

DecodedFrame DecodeFrame(const format::Metadata& contract,
                         std::span<const TensorView> outputs) {
  const int width = contract.preprocess().width();
  const int height = contract.preprocess().height();
  const Placement identity = {.picture_width = width,
                              .picture_height = height,
                              .width = width,
                              .height = height};
  const float threshold = std::clamp(
      contract.decoder().suppression().score_threshold(), 0.1f, 0.25f);
  DecodedFrame frame = {
      .results = Decode(contract, outputs, identity, {threshold}),
      .candidate_threshold = kMinCandidateScore};
  for (const TensorView& output : outputs) {
    if (output.type != DType::kFloat32) continue;
    for (const float value : output.values<float>())
      frame.has_nan |= std::isnan(value);
  }
  if (!contract.decoder().has_suppression()) return frame;

  format::Metadata unsuppressed;
  *unsuppressed.mutable_preprocess() = contract.preprocess();
  format::Decoder& decoder = *unsuppressed.mutable_decoder() =
      contract.decoder();
  // No IoU exceeds this, even with rounding.
  decoder.mutable_suppression()->set_iou_threshold(2);
  decoder.mutable_suppression()->set_max_detections(kMaxCandidateCount);
  frame.candidates = Decode(unsuppressed, outputs, identity,
                            {.score_threshold = kMinCandidateScore,
                             .several_classes = true,
                             .only_boxes = true})
                         .detections;
  if (frame.candidates.size() < kMaxCandidateCount) return frame;
  // One large object can fill the list, and must not hide the weaker results.
  frame.candidate_threshold = frame.candidates.back().score;
  frame.candidates.append_range(frame.results.detections);
  return frame;
}

absl::StatusOr<DecodedFrame> DecodeStoredFrame(const format::Metadata& contract,
                                               const Outputs& outputs) {
  std::vector<TensorView> views;
  std::vector<TensorInfo> infos;
  for (const Outputs::Tensor& tensor : outputs.tensors()) {
    const std::span<const int64_t> shape = tensor.shape();
    KILN_RETURN_IF_ERROR(CheckShape(shape));
    // StoreOutputs keeps no values of other types, and no decoder reads them.
    const DType type = tensor.values_size() == ElementCount(shape)
                           ? DType::kFloat32
                           : DType::kInt8;
    views.push_back({type, shape, tensor.values().data()});
    infos.push_back(
        {absl::StrCat(infos.size()), type, {shape.begin(), shape.end()}});
  }
  if (contract.has_decoder())
    KILN_RETURN_IF_ERROR(CheckDecoder(contract, infos));
  return DecodeFrame(contract, views);
}

ResultDeviation MeasureDeviation(const format::Metadata& contract,
                                 const DecodedFrame& expected,
                                 const DecodedFrame& actual) {
  return DeviationFinder(contract, expected, actual).Find();
}

absl::Status CheckAgreementWithSource(const format::Metadata& contract,
                                      std::span<const DecodedFrame> source,
                                      std::span<const DecodedFrame> runner) {
  const float threshold = contract.decoder().suppression().score_threshold();
  Agreement recalled, confirmed, classified;
  for (size_t i = 0; i < source.size(); ++i) {
    KILN_REQUIRE(!runner[i].has_nan || source[i].has_nan,
                 "its outputs hold NaN, and the source model's do not");
    AddDetectionAgreement(source[i], runner[i], threshold, recalled);
    AddDetectionAgreement(runner[i], source[i], /*min_score=*/0, confirmed);
    const std::vector<ClassScore>& classes = source[i].results.classes;
    if (classes.empty() || classes[0].score < kConfidentClassScore) continue;
    const auto [label, score] = classes[0];
    classified.Add(std::abs(GetClassScore(runner[i].results.classes, label) -
                            score) <= kMaxClassScoreChange * score);
  }
  KILN_REQUIRE(recalled.IsAcceptable(), "it misses ",
               recalled.disagreement_count, " of the source model's ",
               recalled.total_count,
               " confident detections in the golden frames, at the score "
               "threshold of ",
               NumberText(threshold), "; check its outputs' scale and layout");
  KILN_REQUIRE(confirmed.IsAcceptable(), confirmed.disagreement_count,
               " of its ", confirmed.total_count,
               " detections in the golden frames are not the source model's at "
               "any score; check its outputs' scale and layout");
  KILN_REQUIRE(classified.IsAcceptable(),
               "its score for the source model's top class is off by more "
               "than ",
               NumberText(100 * kMaxClassScoreChange), "% in ",
               classified.disagreement_count, " of ", classified.total_count,
               " golden frames; check its outputs' scale and order");
  return absl::OkStatus();
}

}  // namespace kiln::farm
