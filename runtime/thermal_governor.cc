#include "runtime/thermal_governor.h"

#include <algorithm>
#include <fstream>
#include <system_error>

namespace kiln {

Thermometer::Thermometer() {
  std::error_code none;
  for (const std::filesystem::path& entry :
       std::filesystem::directory_iterator("/sys/class/thermal", none)) {
    if (entry.filename().string().starts_with("thermal_zone")) {
      files_.push_back(entry / "temp");
    }
  }
}

std::optional<double> Thermometer::Celsius() {
  const auto now = std::chrono::steady_clock::now();
  if (now < stale_) return celsius_;
  stale_ = now + std::chrono::milliseconds(250);
  celsius_.reset();
  for (const std::filesystem::path& file : files_) {
    double thousandths = 0;
    if (std::ifstream(file) >> thousandths &&
        IsBelievableCelsius(thousandths / 1000)) {
      celsius_ = std::max(celsius_, std::optional(thousandths / 1000));
    }
  }
  return celsius_;
}

// Proportional only: an integral would wind up while cold, and overshoot.
absl::Duration ThermalGovernor::Rest(absl::Duration work,
                                     std::optional<double> celsius) {
  constexpr double kBand = 5;
  constexpr double kLeastDuty = 0.02;
  if (celsius && IsBelievableCelsius(*celsius)) {
    duty_ = std::clamp((limit_ - *celsius) / kBand, kLeastDuty, 1.0);
  }
  return work * (1 / duty_ - 1);
}

}  // namespace kiln
