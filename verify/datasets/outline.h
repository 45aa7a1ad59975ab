#ifndef KILN_VERIFY_DATASETS_OUTLINE_H_
#define KILN_VERIFY_DATASETS_OUTLINE_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

// An object's pixels as COCO numbers them: down each column in turn.
struct RunMask {
  int width = 0;
  int height = 0;
  // Rising positions at which the pixels turn on, and off again.
  std::vector<int64_t> edges;

  int64_t Area() const;
  bool operator==(const RunMask&) const = default;
};

// What an object has beside its box.
struct Outline {
  // Each is x, y, x, y... They become `mask` once the picture's size is known.
  std::vector<std::vector<double>> polygons;
  RunMask mask;
  // x, y and visibility for each point.
  std::vector<double> keypoints;
};

// Bounds the time that filling a polygon takes.
inline constexpr double kMaxCoordinate = 65536;

// The union of the polygons, pixel for pixel as pycocotools fills them.
RunMask FillPolygons(std::span<const std::vector<double>> polygons, int width,
                     int height);

// A rectangle's pixels, given row by row, within a picture.
RunMask MaskOfPixels(std::span<const uint8_t> pixels, int left, int top,
                     int columns, int width, int height);

// From the lengths of the stretches that are off and on in turn.
absl::StatusOr<RunMask> MaskOfRuns(std::span<const int64_t> runs, int width,
                                   int height);

// COCO's compressed form of those lengths.
absl::StatusOr<std::vector<int64_t>> ParseRuns(std::string_view text);
std::string RunsText(const RunMask& mask);

int64_t SharedArea(const RunMask& a, const RunMask& b);

}  // namespace kiln

#endif  // KILN_VERIFY_DATASETS_OUTLINE_H_
