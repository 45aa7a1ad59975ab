#include "farm/controller/clock_check.h"

#include <algorithm>
#include <ctime>
#include <fstream>
#include <string>

#include "absl/time/time.h"
#include "base/status.h"
#include "farm/protocol/records.h"
#include "farm/protocol/text.h"

namespace kiln::farm {

int64_t ReadControllerClockUs() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return absl::ToInt64Microseconds(absl::DurationFromTimespec(now));
}

ClockSample MakeClockSample(int64_t request_us, int64_t board_us,
                            int board_reboot_count) {
  ClockSample sample;
  sample.set_board_us(board_us);
  sample.set_request_us(request_us);
  sample.set_reply_us(ReadControllerClockUs());
  std::ifstream("/proc/sys/kernel/random/boot_id") >>
      *sample.mutable_controller_boot_id();
  sample.set_board_reboot_count(board_reboot_count);
  return sample;
}

std::optional<int64_t> GetBoardTimeUs(const PullReply& reply) {
  if (!reply.has_clock_us()) return std::nullopt;
  int64_t time_us = std::max(reply.clock_us(), reply.soaked_us());
  for (const Record& record : reply.records())
    time_us = std::max(time_us, TimeOf(record));
  return time_us;
}

bool AreComparable(const ClockSample& reference, const ClockSample& sample) {
  return reference.reply_us() > 0 &&
         reference.reply_us() <= sample.request_us() &&
         reference.controller_boot_id() == sample.controller_boot_id() &&
         reference.board_reboot_count() == sample.board_reboot_count();
}

absl::Status CheckBoardClock(const ClockSample& reference,
                             const ClockSample& sample, int64_t duration_us) {
  constexpr int64_t kMinToleranceUs = 250'000;
  const int64_t board_us = sample.board_us() - reference.board_us();
  const int64_t shortest_us = sample.request_us() - reference.reply_us();
  const int64_t longest_us = sample.reply_us() - reference.request_us();
  const int64_t tolerance_us =
      std::max(std::max(duration_us, longest_us) / 100, kMinToleranceUs);
  const bool fast = board_us > longest_us + tolerance_us;
  KILN_REQUIRE(!fast && board_us >= shortest_us - tolerance_us,
               "the board's clock ",
               fast ? "runs fast" : "runs slow or stopped", ": it counted ",
               DurationText(board_us / 1e6), " while the controller's counted ",
               DurationText((fast ? longest_us : shortest_us) / 1e6));
  return absl::OkStatus();
}

}  // namespace kiln::farm
