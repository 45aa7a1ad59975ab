#ifndef KILN_FARM_ANALYSIS_FINDING_H_
#define KILN_FARM_ANALYSIS_FINDING_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::farm {

// Something that the evidence shows, and what caused it. Findings explain; only
// gates decide.
struct Finding {
  enum Kind : uint8_t {
    kThrottling,
    kPower,
    kClock,
    kContention,
    kLeak,
    kDrift,
    kStalls,
    kWrongOutput,
    kSensorLost,
    kInterruption,
    kOddBoard,
  };

  Kind kind = kDrift;
  std::string board;
  // A clause with no capital or full stop, to follow a gate's cause.
  std::string cause;
  // Whole sentences.
  std::vector<std::string> evidence;
};

struct FindingName {
  // Stable, for JSON.
  std::string_view id;
  std::string_view title;
};

// In the order of Finding::Kind.
inline constexpr auto kFindingNames = std::to_array<FindingName>({
    {"throttling", "Thermal throttling"},
    {"power", "A failing power supply"},
    {"clock", "A lower clock"},
    {"contention", "Contention"},
    {"leak", "A leak"},
    {"drift", "Unexplained drift"},
    {"stalls", "Stalls"},
    {"wrong_output", "Wrong output"},
    {"sensor_lost", "A missing sensor"},
    {"interruption", "An interruption"},
    {"odd_board", "A board unlike its siblings"},
});

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_FINDING_H_
