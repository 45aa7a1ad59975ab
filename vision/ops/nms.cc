#include <algorithm>
#include <bit>
#include <cmath>

#include "base/status.h"
#include "runtime/arithmetic/overlap.h"
#include "vision/ops/maps.h"
#include "vision/ops/ops.h"

namespace kiln::ops {
namespace {

struct Entry {
  int64_t label;
  // Ascending from the best score, and then by row.
  uint64_t rank;

  int64_t row() const { return rank & 0xffffffff; }
};

// NaN is the best score, as in PyTorch's sort, and the zeros are equal.
uint64_t Rank(float score, int64_t row) {
  const auto bits = std::bit_cast<uint32_t>(score + 0.0f);
  const uint64_t order = std::isnan(score) ? 0
                         : score < 0       ? bits
                                           : 0x7fffffff - bits;
  return order << 32 | row;
}

// With no classes, all are of one.
absl::StatusOr<std::vector<int64_t>> Suppress(const TensorView& boxes,
                                              std::span<const float> scores,
                                              std::span<const int64_t> classes,
                                              double iou_threshold) {
  const int64_t count = scores.size();
  KILN_RETURN_IF_ERROR(CheckFloats("boxes", boxes, {count, 4}));
  KILN_REQUIRE(iou_threshold >= 0, "iou_threshold must be 0 or more");
  // The float that divides overlaps as the double does.
  auto threshold = static_cast<float>(std::min(iou_threshold, 2.0));
  if (threshold > iou_threshold) threshold = std::nextafter(threshold, 0.0f);

  std::vector<Entry> entries(count);
  for (int64_t i = 0; i < count; ++i)
    entries[i] = {classes.empty() ? 0 : classes[i], Rank(scores[i], i)};
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return static_cast<__int128>(entry.label) << 64 | entry.rank;
  });
  Floats room(KeptBoxes::Room(count));
  KeptBoxes kept(room.data(), threshold);
  std::vector<Entry> winners;
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0 && entries[i].label != entries[i - 1].label)
      kept = KeptBoxes(room.data(), threshold);
    const float* box =
        static_cast<const float*>(boxes.data) + 4 * entries[i].row();
    if (kept.Offer({box[0], box[1], box[2], box[3]}))
      winners.push_back(entries[i]);
  }
  if (!classes.empty()) std::ranges::sort(winners, {}, &Entry::rank);
  std::vector<int64_t> rows(winners.size());
  std::ranges::transform(winners, rows.begin(), &Entry::row);
  return rows;
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> Nms(const TensorView& boxes,
                                         std::span<const float> scores,
                                         double iou_threshold) {
  return Suppress(boxes, scores, {}, iou_threshold);
}

absl::StatusOr<std::vector<int64_t>> BatchedNms(
    const TensorView& boxes, std::span<const float> scores,
    std::span<const int64_t> classes, double iou_threshold) {
  KILN_REQUIRE(classes.size() == scores.size(), "there are ", scores.size(),
               " scores, but ", classes.size(), " classes");
  return Suppress(boxes, scores, classes, iou_threshold);
}

}  // namespace kiln::ops
