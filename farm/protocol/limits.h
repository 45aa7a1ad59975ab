#ifndef KILN_FARM_PROTOCOL_LIMITS_H_
#define KILN_FARM_PROTOCOL_LIMITS_H_

#include <cstdint>

#include "absl/time/time.h"

namespace kiln::farm {

// Raised only when an older peer would misread a newer one.
inline constexpr int kProtocolVersion = 3;

// The runner that every agent has.
inline constexpr char kKilnRunner[] = "kiln";

inline constexpr int64_t kChunkBytes = int64_t{1} << 20;
inline constexpr int kMaxGoldenFrames = 64;
inline constexpr int kMaxCompanions = 7;
inline constexpr int kMaxPhases = 32;
inline constexpr int kMaxPictures = 10'000;
inline constexpr int kMaxBoards = 1000;
inline constexpr int kMaxOpenJobs = 1000;
inline constexpr int kMaxSchedules = 100;
inline constexpr absl::Duration kMinSoak = absl::Seconds(1);
inline constexpr absl::Duration kMaxSoak = absl::Hours(24 * 90);
inline constexpr absl::Duration kMaxWatchdog = absl::Hours(1);
// The timeout of a call that does no long work.
inline constexpr absl::Duration kCallTimeout = absl::Seconds(30);
// How long a board may take to trace a model.
inline constexpr absl::Duration kTraceTimeout = absl::Minutes(10);

}  // namespace kiln::farm

#endif  // KILN_FARM_PROTOCOL_LIMITS_H_
