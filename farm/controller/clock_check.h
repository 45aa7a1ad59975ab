#ifndef KILN_FARM_CONTROLLER_CLOCK_CHECK_H_
#define KILN_FARM_CONTROLLER_CLOCK_CHECK_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "farm/protocol/agent.pb.h"
#include "farm/protocol/soak.pb.h"

// Checks a board's clock against the controller's. A fast one shortens a soak,
// and a slow one understates every latency.
namespace kiln::farm {

// CLOCK_BOOTTIME, which continues across restarts of the controller and
// suspends of its host, and which a step of the calendar does not move.
int64_t ReadControllerClockUs();

// For a call that began at `request_us` and has just returned.
ClockSample MakeClockSample(int64_t request_us, int64_t board_us,
                            int board_reboot_count);

// The latest time that a reply vouches for, if the board knows the time.
std::optional<int64_t> GetBoardTimeUs(const PullReply& reply);

// False if either machine rebooted in between.
bool AreComparable(const ClockSample& reference, const ClockSample& sample);

// Fails if, whatever the calls' latencies, the clocks have diverged since
// `reference` by over 1% of `duration_us` and of the elapsed time.
absl::Status CheckBoardClock(const ClockSample& reference,
                             const ClockSample& sample, int64_t duration_us);

}  // namespace kiln::farm

#endif  // KILN_FARM_CONTROLLER_CLOCK_CHECK_H_
