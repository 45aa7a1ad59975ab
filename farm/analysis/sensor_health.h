#ifndef KILN_FARM_ANALYSIS_SENSOR_HEALTH_H_
#define KILN_FARM_ANALYSIS_SENSOR_HEALTH_H_

#include <optional>
#include <string>

#include "farm/analysis/summary.h"

// Whether a soak's readings can support a PASS. `sensor` indexes Board.sensors.
namespace kiln::farm {

// The share of windows that must have a reading.
inline constexpr double kMinSensorCoverage = 0.9;

// Whether it reads only at times, as a sensor does that is powered with its
// unit: by its profile, or because it came and went.
bool IsIntermittent(const Board& board, const SoakSummary& summary, int sensor);

// Whether a temperature that otherwise changes in most windows held one value
// for an hour and a tenth of the soak.
bool IsFrozen(const Board& board, const SoakSummary& summary, int sensor);

// A sentence that says why the sensors of `kind` leave part of the soak
// unobserved, if they do.
std::optional<std::string> FindSensorProblem(const Board& board,
                                             const SoakSummary& summary,
                                             Sensor::Kind kind);

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_SENSOR_HEALTH_H_
