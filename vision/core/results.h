#ifndef KILN_VISION_CORE_RESULTS_H_
#define KILN_VISION_CORE_RESULTS_H_

#include <cstdint>
#include <vector>

namespace kiln {

// In pixels, from the picture's top left corner.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  bool operator==(const Box&) const = default;
};

struct Detection {
  Box box;
  float score = 0;
  int label = 0;

  bool operator==(const Detection&) const = default;
};

struct ClassScore {
  int label = 0;
  // A probability.
  float score = 0;

  bool operator==(const ClassScore&) const = default;
};

// An object's pixels, within a rectangle of the picture.
struct Mask {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  // Row by row, 1 on the object and 0 off it.
  std::vector<uint8_t> pixels;

  bool operator==(const Mask&) const = default;
};

struct Keypoint {
  float x = 0;
  float y = 0;
  // 1 if the model gives none.
  float score = 1;

  bool operator==(const Keypoint&) const = default;
};

// What a model saw in one picture, best first. A detector fills `detections`;
// a classifier fills `classes` with its best five.
struct Results {
  std::vector<Detection> detections;
  std::vector<ClassScore> classes;
  // One for each detection, if the model gives them.
  std::vector<Mask> masks;
  std::vector<std::vector<Keypoint>> keypoints;

  bool operator==(const Results&) const = default;
};

}  // namespace kiln

#endif  // KILN_VISION_CORE_RESULTS_H_
