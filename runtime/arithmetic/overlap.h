#ifndef KILN_RUNTIME_ARITHMETIC_OVERLAP_H_
#define KILN_RUNTIME_ARITHMETIC_OVERLAP_H_

#include <array>
#include <cstdint>

#include "runtime/arithmetic/functions.h"

namespace kiln {

// The low ends on both axes, and then the high ends.
using Corners = std::array<float, 4>;

// Intersection over union; zero for boxes that share no area.
inline float CornersOverlap(const Corners& a, const Corners& b) {
  const float height = Scalar::Min(a[2], b[2]) - Scalar::Max(a[0], b[0]);
  const float width = Scalar::Min(a[3], b[3]) - Scalar::Max(a[1], b[1]);
  if (!(height > 0 && width > 0)) return 0;
  const auto area = [](const Corners& c) {
    return (c[2] - c[0]) * (c[3] - c[1]);
  };
  return height * width / (area(a) + area(b) - height * width);
}

// Greedy non-maximum suppression: boxes are offered best first.
class KeptBoxes {
 public:
  // How many floats it needs to keep that many boxes.
  static int64_t Room(int64_t boxes) {
    return (boxes + kBlock - 1) / kBlock * kBlock * 4;
  }

  KeptBoxes(float* room, float iou_threshold)
      : room_(room), threshold_(iou_threshold) {}

  // Keeps the box unless it overlaps a kept one by more than the threshold.
  bool Offer(const Corners& box);
  int64_t size() const { return size_; }

 private:
  // Each block holds the first corner of so many boxes, then the second, and so
  // on.
  static constexpr int kBlock = 16;

  float* room_;
  float threshold_;
  int64_t size_ = 0;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_ARITHMETIC_OVERLAP_H_
