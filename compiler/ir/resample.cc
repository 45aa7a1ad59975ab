#include "compiler/ir/resample.h"

#include <algorithm>
#include <cmath>

namespace kiln {
namespace {

bool MatchesAxis(const format::Resample::Axis& table, int64_t size,
                 std::string_view mode) {
  const int count = table.index_size();
  for (int i = 0; i < count; ++i) {
    double at = 1.0 * i * size / count;
    if (mode == "half_pixel") at = (i + 0.5) * size / count - 0.5;
    if (mode == "align_corners") at = i * (size - 1.0) / std::max(count - 1, 1);
    const double found = table.fraction().empty()
                             ? table.index(i)
                             : table.index(i) + double{table.fraction(i)};
    if (table.fraction().empty()) at = std::floor(at);
    const auto inside = [&](double x) {
      return std::clamp(x, 0.0, size - 1.0);
    };
    if (std::abs(inside(found) - inside(at)) > 1e-4) return false;
  }
  return true;
}

}  // namespace

bool MatchesResize(const format::Resample& op, const Shape& input_shape,
                   std::string_view mode) {
  return MatchesAxis(op.rows(), input_shape[2], mode) &&
         MatchesAxis(op.cols(), input_shape[3], mode);
}

}  // namespace kiln
