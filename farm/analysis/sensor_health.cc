#include "farm/analysis/sensor_health.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "farm/protocol/text.h"

namespace kiln::farm {

bool IsIntermittent(const Board& board, const SoakSummary& summary,
                    int sensor) {
  constexpr int kMinReturnCount = 3;
  const SensorHistory& history = summary.sensor_histories[sensor];
  // A sensor that is lost for good may have dropped a few readings before.
  const double coverage_while_reading =
      static_cast<double>(summary.sensors[sensor].count) /
      static_cast<double>(history.last_window + 1);
  const bool has_long_outage =
      2 * history.longest_absence >
      history.last_window + 1 - summary.sensors[sensor].count;
  return board.sensors(sensor).intermittent() ||
         (history.return_count >= kMinReturnCount &&
          coverage_while_reading < kMinSensorCoverage && !has_long_outage);
}

bool IsFrozen(const Board& board, const SoakSummary& summary, int sensor) {
  constexpr int kMinChangeCount = 5;
  const SensorHistory& history = summary.sensor_histories[sensor];
  const int64_t other_readings =
      summary.sensors[sensor].count - history.longest_constant_run;
  const double share = static_cast<double>(history.longest_constant_run) /
                       static_cast<double>(summary.windows);
  return board.sensors(sensor).kind() == Sensor::TEMPERATURE &&
         !board.sensors(sensor).intermittent() &&
         history.change_count >= kMinChangeCount &&
         2 * history.change_count >= other_readings &&
         share > 1 - kMinSensorCoverage &&
         share * summary.all.seconds >= kHourSeconds;
}

std::optional<std::string> FindSensorProblem(const Board& board,
                                             const SoakSummary& summary,
                                             Sensor::Kind kind) {
  const std::vector<int> sensors = WorkingSensors(board, summary, kind);
  const double min_windows = kMinSensorCoverage * summary.windows;
  const bool kind_covered = summary.windows_by_sensor_kind[kind] >= min_windows;
  for (const int i : sensors) {
    const std::string subject =
        absl::StrCat("The sensor \"", board.sensors(i).name(), "\" ");
    if (summary.sensors[i].count < min_windows &&
        !(kind_covered && IsIntermittent(board, summary, i)))
      return subject + "was missing for much of the soak.";
    if (IsFrozen(board, summary, i))
      return subject + "was frozen at one value for much of the soak.";
  }
  // A real board warms up under load. Fake sensors are marked already.
  if (kind == Sensor::TEMPERATURE && !sensors.empty() && !board.simulated() &&
      summary.all.seconds >= kHourSeconds &&
      std::ranges::all_of(sensors, [&](int i) {
        return summary.sensors[i].low == summary.sensors[i].high;
      })) {
    return absl::StrCat("The sensor \"", board.sensors(sensors[0]).name(),
                        "\" was frozen at ",
                        NumberText(summary.sensors[sensors[0]].high),
                        " °C, and no other temperature changed.");
  }
  return std::nullopt;
}

}  // namespace kiln::farm
