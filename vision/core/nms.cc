#include "vision/core/nms.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "runtime/arithmetic/overlap.h"

namespace kiln {

float Overlap(const Box& a, const Box& b) {
  return CornersOverlap({a.top, a.left, a.bottom, a.right},
                        {b.top, b.left, b.bottom, b.right});
}

std::vector<Detection> Suppress(std::vector<Candidate> candidates,
                                absl::FunctionRef<Box(int)> box_at,
                                const SuppressOptions& options,
                                std::vector<int>* kept_boxes) {
  std::erase_if(candidates, [](const Candidate& candidate) {
    return !std::isfinite(candidate.score);
  });
  int boxes = 0;
  for (const Candidate& candidate : candidates) {
    boxes = std::max(boxes, candidate.box + 1);
  }
  // A heap, since the limit is often reached long before the last candidate.
  const auto worse = [](const Candidate& a, const Candidate& b) {
    return std::tie(a.score, b.box, b.label) <
           std::tie(b.score, a.box, a.label);
  };
  std::ranges::make_heap(candidates, worse);

  std::vector<bool> taken(boxes);
  std::vector<Detection> kept;
  int turns = 0;
  while (!candidates.empty() && turns < kMaxCandidates &&
         kept.size() < options.max_detections) {
    std::ranges::pop_heap(candidates, worse);
    const Candidate next = candidates.back();
    candidates.pop_back();
    if (taken[next.box]) continue;
    taken[next.box] = !options.several_classes;
    ++turns;
    const Box box = box_at(next.box);
    if (!std::isfinite(box.width() * box.height())) continue;
    const bool hidden = std::ranges::any_of(kept, [&](const Detection& better) {
      return better.label == next.label &&
             Overlap(better.box, box) > options.iou_threshold;
    });
    if (hidden) continue;
    kept.push_back({box, next.score, next.label});
    if (kept_boxes != nullptr) kept_boxes->push_back(next.box);
  }
  return kept;
}

}  // namespace kiln
