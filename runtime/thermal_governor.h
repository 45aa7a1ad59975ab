#ifndef KILN_RUNTIME_THERMAL_GOVERNOR_H_
#define KILN_RUNTIME_THERMAL_GOVERNOR_H_

#include <chrono>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace kiln {

// A sensor that is powered down may read -256 C.
inline bool IsBelievableCelsius(double celsius) {
  return celsius > -100 && celsius < 200;
}

// The hottest of some sensors. Cheap enough to ask after every frame.
class Thermometer {
 public:
  // All of Linux's thermal zones.
  Thermometer();
  // Files that hold thousandths of a degree, as sysfs has them.
  explicit Thermometer(std::vector<std::filesystem::path> files)
      : files_(std::move(files)) {}

  // At most a quarter of a second old. Empty if no sensor can be believed.
  std::optional<double> Celsius();

 private:
  std::vector<std::filesystem::path> files_;
  std::chrono::steady_clock::time_point stale_;
  std::optional<double> celsius_;
};

// Paces frames so that a board stays under a temperature, and so never meets
// the kernel's throttling. The share of time that it may work falls from all,
// five degrees below the limit, to a fiftieth at the limit.
class ThermalGovernor {
 public:
  explicit ThermalGovernor(double limit_celsius) : limit_(limit_celsius) {}

  // How long to rest after a frame that took `work`. With no reading, the pace
  // stays as it was.
  absl::Duration Rest(absl::Duration work, std::optional<double> celsius);

 private:
  double limit_;
  double duty_ = 1;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_THERMAL_GOVERNOR_H_
