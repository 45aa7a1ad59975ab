#include "verify/metrics/overlap.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace kiln {
namespace {

// Ten times the spread of COCO's labels of each of a person's keypoints.
constexpr std::array kPersonSpreads = {.26,  .25, .25, .35, .35, .79,
                                       .79,  .72, .72, .62, .62, 1.07,
                                       1.07, .87, .87, .89, .89};

double Share(double shared, double own, double other, bool crowd) {
  return shared <= 0 ? 0 : shared / (crowd ? own : own + other - shared);
}

double Similarity(const LabelledBox& found, const LabelledBox& truth) {
  const std::vector<double>& given = found.outline->keypoints;
  const std::vector<double>& wanted = truth.outline->keypoints;
  const size_t points = wanted.size() / 3;
  const bool shown = ShowsKeypoints(truth);
  // With no point to go by, the distance is to a box three times the size.
  const auto outside = [](double at, double start, double size) {
    return std::max(0.0, start - size - at) +
           std::max(0.0, at - (start + size * 2));
  };
  double sum = 0;
  int terms = 0;
  for (size_t i = 0; i < points; ++i) {
    if (shown && wanted[3 * i + 2] <= 0) continue;
    const double x = given[3 * i];
    const double y = given[3 * i + 1];
    const double dx =
        shown ? x - wanted[3 * i] : outside(x, truth.x, truth.width);
    const double dy =
        shown ? y - wanted[3 * i + 1] : outside(y, truth.y, truth.height);
    // For other skeletons, Ultralytics' rule.
    const double spread =
        points == kPersonSpreads.size() ? kPersonSpreads[i] / 10 : 1.0 / points;
    sum += std::exp(-(dx * dx + dy * dy) / (4 * spread * spread) /
                    (truth.area + std::numeric_limits<double>::epsilon()) / 2);
    ++terms;
  }
  return sum / terms;
}

}  // namespace

double Overlap(const LabelledBox& found, const LabelledBox& truth,
               Geometry geometry) {
  if (geometry == Geometry::kKeypoints) return Similarity(found, truth);
  if (geometry == Geometry::kMasks) {
    const RunMask& own = found.outline->mask;
    const RunMask& other = truth.outline->mask;
    const int64_t shared = SharedArea(own, other);
    return shared == 0 ? 0
                       : Share(shared, own.Area(), other.Area(), truth.crowd);
  }
  const double width = std::min(found.x + found.width, truth.x + truth.width) -
                       std::max(found.x, truth.x);
  const double height =
      std::min(found.y + found.height, truth.y + truth.height) -
      std::max(found.y, truth.y);
  return Share(std::max(width, 0.0) * std::max(height, 0.0),
               found.width * found.height, truth.width * truth.height,
               truth.crowd);
}

bool ShowsKeypoints(const LabelledBox& truth) {
  const std::vector<double>& points = truth.outline->keypoints;
  for (size_t i = 2; i < points.size(); i += 3) {
    if (points[i] > 0) return true;
  }
  return false;
}

}  // namespace kiln
