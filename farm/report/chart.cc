#include "farm/report/chart.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

// The least of 1, 2 or 5 times a power of ten that is at least `least`.
double RoundStep(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

}  // namespace

Scale Scale::FromZero(double low, double high) {
  Scale scale;
  scale.step_ = RoundStep(std::max(high - std::min(low, 0.0), 0.01) / 4);
  scale.low_ = std::floor(std::min(low, 0.0) / scale.step_) * scale.step_;
  scale.high_ =
      (std::floor(std::max(high, 0.0) / scale.step_) + 1) * scale.step_;
  return scale;
}

Scale Scale::Around(double low, double high, double least_span) {
  const double spare = std::max(least_span - (high - low), 0.0) / 2;
  Scale scale;
  scale.step_ =
      RoundStep(std::max({high - low, least_span, std::abs(high) * 1e-6}) / 3);
  scale.low_ = std::floor((low - spare) / scale.step_) * scale.step_;
  scale.high_ = (std::floor((high + spare) / scale.step_) + 1) * scale.step_;
  return scale;
}

Scale Scale::Logarithmic(double low, double high) {
  Scale scale;
  scale.logarithmic_ = true;
  scale.low_ = std::floor(std::log10(low));
  scale.high_ = std::floor(std::log10(high)) + 1;
  scale.step_ = std::ceil((scale.high_ - scale.low_) / 4);
  return scale;
}

Scale Scale::Time(double end_s) {
  Scale scale;
  std::tie(scale.unit_, scale.suffix_) = end_s > 3 * 3600
                                             ? std::pair(3600.0, " h")
                                         : end_s > 180 ? std::pair(60.0, " min")
                                                       : std::pair(1.0, " s");
  scale.high_ = end_s;
  scale.step_ = RoundStep(end_s / scale.unit_ / 7.5) * scale.unit_;
  return scale;
}

double Scale::X(double value) const {
  if (logarithmic_) value = std::log10(std::max(value, 1e-9));
  return std::round(std::clamp((value - low_) / (high_ - low_), 0.0, 1.0) *
                    1e4) /
         100;
}

std::vector<Mark> Scale::Ticks() const {
  std::vector<Mark> ticks;
  for (int i = 0; i <= (high_ - low_) / step_ + 1e-6; ++i) {
    const double value =
        logarithmic_ ? std::pow(10, low_ + i * step_) : low_ + i * step_;
    ticks.push_back(
        {X(value), (value >= 1e5 && logarithmic_
                        ? absl::StrFormat("1e%.0f", std::log10(value))
                        : NumberText(value / unit_)) +
                       suffix_});
  }
  return ticks;
}

std::vector<Mark> Scale::Levels() const {
  std::vector<Mark> levels = Ticks();
  for (Mark& level : levels) level.at = 100 - level.at;
  return levels;
}

std::string StepPath(const std::vector<Stretch>& stretches, const Scale& x,
                     const Scale& y, double join) {
  std::string path;
  double pen = 0;
  for (const auto& [from, to, value] : stretches) {
    if (!path.empty() && from - pen <= join) {
      absl::StrAppendFormat(&path, "V%.1f", y.Y(value));
    } else {
      absl::StrAppendFormat(&path, "M%.1f %.1f", 10 * x.X(from), y.Y(value));
    }
    absl::StrAppendFormat(&path, "H%.1f", 10 * x.X(to));
    pen = to;
  }
  return path;
}

std::string BandPath(const std::vector<Stretch>& lower,
                     const std::vector<Stretch>& upper, const Scale& x,
                     const Scale& y) {
  std::string path;
  for (size_t i = 0; i < lower.size(); ++i) {
    absl::StrAppendFormat(&path, "M%1$.1f %2$.1fH%3$.1fV%4$.1fH%1$.1fz",
                          10 * x.X(lower[i].from), y.Y(lower[i].value),
                          10 * x.X(lower[i].to), y.Y(upper[i].value));
  }
  return path;
}

std::string DotPath(const std::vector<std::array<double, 2>>& points,
                    const Scale& x, const Scale& y) {
  std::string path;
  for (const auto& [across, up] : points)
    absl::StrAppendFormat(&path, "M%.0f %.1fh0", 10 * x.X(across), y.Y(up));
  return path;
}

}  // namespace kiln::farm
