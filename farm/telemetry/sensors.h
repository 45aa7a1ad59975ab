#ifndef KILN_FARM_TELEMETRY_SENSORS_H_
#define KILN_FARM_TELEMETRY_SENSORS_H_

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "farm/protocol/agent.pb.h"
#include "farm/protocol/soak.pb.h"
#include "farm/telemetry/process_meter.h"
#include "farm/telemetry/profile.pb.h"

namespace kiln::farm {

// By index into Board.sensors.
using Readings = google::protobuf::Map<uint32_t, float>;

// What Linux tells of this board. Sensors are named by their drivers' names and
// labels, since their numbers differ from board to board and boot to boot.
class Sensors {
 public:
  // Looks under `root`, which is "/" on a real board. Without a `runner`, the
  // sensors of its process give no readings.
  Sensors(const Profile& profile, std::filesystem::path root, pid_t runner = 0);
  Sensors(const Sensors&) = delete;

  // Its host name, facts and sensors.
  const Board& board() const { return board_; }
  // That, with the current readings.
  Description Describe();
  // The files of the temperature sensors of `board`, as Thermometer takes them.
  std::vector<std::filesystem::path> GetThermometerFiles(
      const Board& board) const;

  // Reads those sensors of `board` that are still there and can be believed.
  Readings Read(const Board& board);

 private:
  using Reader = std::function<std::optional<double>()>;

  Sensor& Add(std::string_view name, Sensor::Kind kind, Reader reader);
  void AddFile(const Probe& probe, const std::filesystem::path& file);
  void FindFacts(const Profile& profile);

  std::filesystem::path root_;
  Board board_;
  std::optional<ProcessMeter> meter_;
  std::map<std::string, Reader> readers_;
  // By sensor name.
  std::map<std::string, std::filesystem::path> thermometers_;
};

// Boils the readings within a window down to one for each sensor, as
// Sensor.Kind says.
class ReadingTally {
 public:
  void Add(const Board& board, const Readings& readings);
  // Starts afresh.
  Readings Take();

 private:
  Readings kept_;
  std::map<uint32_t, int> counts_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_TELEMETRY_SENSORS_H_
