#ifndef KILN_FARM_PROTOCOL_FIT_H_
#define KILN_FARM_PROTOCOL_FIT_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "farm/protocol/agent.pb.h"
#include "farm/protocol/soak.pb.h"

// Whether a job can pass on a board.
namespace kiln::farm {

// The part of Board.simulation for a vendor's simulator.
inline constexpr std::string_view kSimulatedNpu = "simulated NPU";

// The part of Board.simulation that --speed causes.
inline constexpr std::string_view kSimulatedClock = "simulated clock";

inline bool HasSimulatedClock(const Board& board) {
  return board.simulation().contains(kSimulatedClock);
}

// Adds the parts of `simulation` that board.simulation() lacks. Returns whether
// there were any.
bool MergeSimulation(std::string_view simulation, Board& board);

// Removes the sensors in `names` with their readings, and lists them in the
// fact `excluded_sensors`.
void ExcludeSensors(std::span<const std::string> names,
                    Description& description);

// Whether `board` has the sensors that the governor and the abort need.
absl::Status CheckSensors(const SoakSpec& spec, const Board& board);

// An upper estimate of what a soak writes to the board's disk: its journal and
// the results of its evaluations.
int64_t EstimateRecordingBytes(const SoakSpec& spec);

// Fails if no soak on this board could pass. A board that was never reached
// meets all requirements.
absl::Status CheckRequirements(const BoardRequirements& requirements,
                               const Description& description);

// Fails, with each board's reason, unless `board_count` of `candidates` meet
// `requirements`. Otherwise returns warnings for the user. If every candidate
// has a simulated clock, the job is a dry run, and `real_hardware` is cleared.
absl::StatusOr<std::vector<std::string>> AdmitJob(
    const std::map<std::string, Description>& candidates, int board_count,
    BoardRequirements& requirements);

}  // namespace kiln::farm

#endif  // KILN_FARM_PROTOCOL_FIT_H_
