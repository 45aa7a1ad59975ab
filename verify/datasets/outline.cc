#include "verify/datasets/outline.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/status.h"

namespace kiln {
namespace {

// COCO walks a polygon's sides on a grid this many times finer than pixels.
constexpr int kFine = 5;

struct Point {
  int x, y;
};

// Turning twice at one place is not turning.
void Toggle(std::vector<int64_t>& edges, int64_t position) {
  if (!edges.empty() && edges.back() == position) {
    edges.pop_back();
  } else {
    edges.push_back(position);
  }
}

// Rounds as COCO does, which for negative numbers is not to the nearest.
int HalfUp(double value) { return static_cast<int>(std::trunc(value + 0.5)); }

// Step `i` of the `steps` from one corner to the next. A side has the same
// points in either direction.
Point PointOnSide(Point from, Point to, int i, int steps) {
  const bool flat = std::abs(to.x - from.x) == steps;
  if (flat ? from.x > to.x : from.y > to.y) {
    std::swap(from, to);
    i = steps - i;
  }
  const double slope =
      1.0 * (flat ? to.y - from.y : to.x - from.x) / std::max(steps, 1);
  return flat ? Point{from.x + i, HalfUp(from.y + slope * i)}
              : Point{HalfUp(from.x + slope * i), from.y + i};
}

// Where the sides cross the middle of a column, in order.
std::vector<int64_t> Crossings(std::span<const double> polygon, int width,
                               int height) {
  const size_t corners = polygon.size() / 2;
  const auto corner = [&](size_t i) {
    return Point{HalfUp(kFine * polygon[i % corners * 2]),
                 HalfUp(kFine * polygon[i % corners * 2 + 1])};
  };
  std::vector<int64_t> crossings;
  Point last = {};
  for (size_t side = 0; side < corners; ++side) {
    const Point from = corner(side);
    const Point to = corner(side + 1);
    const int steps =
        std::max(std::abs(to.x - from.x), std::abs(to.y - from.y));
    for (int i = 0; i <= steps; ++i) {
      const Point point = PointOnSide(from, to, i, steps);
      const Point before = std::exchange(last, point);
      if ((side == 0 && i == 0) || point.x == before.x) continue;
      const int x = point.x < before.x ? point.x : point.x - 1;
      if (x % kFine != kFine / 2 || x / kFine >= width) continue;
      const double y = (std::min(point.y, before.y) + 0.5) / kFine - 0.5;
      crossings.push_back(int64_t{x / kFine} * height +
                          std::clamp<int64_t>(std::ceil(y), 0, height));
    }
  }
  std::ranges::sort(crossings);
  return crossings;
}

}  // namespace

int64_t RunMask::Area() const {
  int64_t area = 0;
  for (size_t i = 1; i < edges.size(); i += 2) area += edges[i] - edges[i - 1];
  return area;
}

RunMask FillPolygons(std::span<const std::vector<double>> polygons, int width,
                     int height) {
  std::vector<std::pair<int64_t, int64_t>> stretches;
  for (const std::vector<double>& polygon : polygons) {
    std::vector<int64_t> crossings = Crossings(polygon, width, height);
    crossings.push_back(int64_t{width} * height);
    for (size_t i = 1; i < crossings.size(); i += 2)
      stretches.emplace_back(crossings[i - 1], crossings[i]);
  }
  std::ranges::sort(stretches);
  RunMask mask = {width, height};
  for (const auto& [start, end] : stretches) {
    if (!mask.edges.empty() && start <= mask.edges.back()) {
      mask.edges.back() = std::max(mask.edges.back(), end);
    } else if (start < end) {
      mask.edges.insert(mask.edges.end(), {start, end});
    }
  }
  return mask;
}

RunMask MaskOfPixels(std::span<const uint8_t> pixels, int left, int top,
                     int columns, int width, int height) {
  RunMask mask = {width, height};
  const int64_t rows = columns > 0 ? pixels.size() / columns : 0;
  for (int x = 0; x < columns; ++x) {
    const int64_t start = int64_t{left + x} * height + top;
    bool on = false;
    for (int64_t y = 0; y < rows; ++y) {
      const bool pixel = pixels[y * columns + x] != 0;
      if (std::exchange(on, pixel) != pixel) Toggle(mask.edges, start + y);
    }
    if (on) Toggle(mask.edges, start + rows);
  }
  return mask;
}

absl::StatusOr<RunMask> MaskOfRuns(std::span<const int64_t> runs, int width,
                                   int height) {
  RunMask mask = {width, height};
  const int64_t pixels = int64_t{width} * height;
  int64_t position = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    KILN_REQUIRE(runs[i] >= 0 && runs[i] <= pixels - position,
                 "the mask's 'counts' do not fit its 'size'");
    position += runs[i];
    if (i % 2 == 1 || i + 1 < runs.size()) Toggle(mask.edges, position);
  }
  KILN_REQUIRE(position == pixels,
               "the mask's 'counts' do not fill its 'size'");
  return mask;
}

// Each letter holds five bits, lowest first, and whether more follow. From the
// fourth on, a length is given less the one two before it.
absl::StatusOr<std::vector<int64_t>> ParseRuns(std::string_view text) {
  std::vector<int64_t> runs;
  int64_t run = 0;
  int shift = 0;
  for (const char letter : text) {
    const int64_t bits = letter - '0';
    KILN_REQUIRE(bits >= 0 && bits < 64 && shift < 35,
                 "the mask's 'counts' are not in COCO's encoding");
    run |= (bits & 31) << shift;
    shift += 5;
    if (bits >= 32) continue;
    if (bits >= 16) run -= int64_t{1} << shift;
    runs.push_back(run + (runs.size() > 2 ? runs[runs.size() - 2] : 0));
    run = shift = 0;
  }
  return runs;
}

std::string RunsText(const RunMask& mask) {
  std::vector<int64_t> runs;
  int64_t position = 0;
  for (const int64_t edge : mask.edges)
    runs.push_back(edge - std::exchange(position, edge));
  if (const int64_t rest = int64_t{mask.width} * mask.height - position)
    runs.push_back(rest);
  std::string text;
  for (size_t i = 0; i < runs.size(); ++i) {
    int64_t run = runs[i] - (i > 2 ? runs[i - 2] : 0);
    for (; run < -16 || run >= 16; run >>= 5)
      text += static_cast<char>('0' + 32 + (run & 31));
    text += static_cast<char>('0' + (run & 31));
  }
  return text;
}

int64_t SharedArea(const RunMask& a, const RunMask& b) {
  int64_t area = 0;
  for (size_t i = 1, j = 1; i < a.edges.size() && j < b.edges.size();) {
    area += std::max<int64_t>(0, std::min(a.edges[i], b.edges[j]) -
                                     std::max(a.edges[i - 1], b.edges[j - 1]));
    (a.edges[i] < b.edges[j] ? i : j) += 2;
  }
  return area;
}

}  // namespace kiln
