#ifndef KILN_VISION_CORE_NMS_H_
#define KILN_VISION_CORE_NMS_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "vision/core/results.h"

namespace kiln {

// Intersection over union; zero for boxes with no area.
float Overlap(const Box& a, const Box& b);

// One class's score for one of a detector's boxes.
struct Candidate {
  float score = 0;
  int box = 0;
  int label = 0;
};

struct SuppressOptions {
  float iou_threshold = 0;
  int max_detections = 0;
  // If not, only the best candidate of each box competes.
  bool several_classes = false;
};

// Only this many of the best candidates compete, as in Ultralytics.
inline constexpr int kMaxCandidates = 30000;

// Greedy non-maximum suppression within each class. Ties go to the lower box,
// then the lower class. `box_at` is asked only for the boxes that get a turn.
// `kept_boxes` gets the box of each detection.
std::vector<Detection> Suppress(std::vector<Candidate> candidates,
                                absl::FunctionRef<Box(int box)> box_at,
                                const SuppressOptions& options,
                                std::vector<int>* kept_boxes = nullptr);

}  // namespace kiln

#endif  // KILN_VISION_CORE_NMS_H_
