#include "base/terminal/progress_log.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"

namespace kiln {
namespace {

constexpr absl::Duration kMinLogInterval = absl::Seconds(10);
constexpr absl::Duration kMaxLogInterval = absl::Minutes(10);

struct LogState {
  absl::Duration last_line_time;
  std::string stage;
  absl::Duration stage_start_time;
  bool stage_logged = false;
};

}  // namespace

Progress MakeProgressLog(std::function<absl::Duration()> read_clock,
                         std::function<void(std::string_view)> write_line) {
  // Copies of the callback share one rate limit.
  const auto state = std::make_shared<LogState>(read_clock());
  return [state, read_clock = std::move(read_clock),
          write_line = std::move(write_line)](std::string_view stage,
                                              int64_t done, int64_t total) {
    const absl::Duration now = read_clock();
    if (stage != state->stage)
      *state = {state->last_line_time, std::string(stage), now};
    const absl::Duration elapsed = now - state->stage_start_time;
    const bool finished = done >= total;
    if (finished
            ? state->stage_logged
            : now - state->last_line_time >=
                  std::clamp(elapsed / 10, kMinLogInterval, kMaxLogInterval)) {
      write_line(absl::StrFormat(
          "%s: %d/%d (%d%%), %s elapsed", stage, done, total,
          finished ? 100 : 100 * done / std::max<int64_t>(total, 1),
          absl::FormatDuration(absl::Trunc(elapsed, absl::Seconds(1)))));
      state->last_line_time = now;
      state->stage_logged = true;
    }
    if (finished) *state = {state->last_line_time};
    return true;
  };
}

}  // namespace kiln
