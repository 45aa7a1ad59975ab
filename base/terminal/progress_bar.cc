#include "base/terminal/progress_bar.h"

#include <unistd.h>

#include <atomic>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/clock.h"
#include "base/terminal/progress_log.h"
#include "indicators/progress_bar.hpp"

namespace kiln {
namespace {

// Whether standard error ends in a bar that the next line should replace.
std::atomic<bool> bar_showing = false;

}  // namespace

void EraseProgressBar() {
  if (bar_showing.exchange(false)) std::cerr << "\r\033[K";
}

Progress MakeProgressBar() {
  if (isatty(STDERR_FILENO) == 0) {
    return MakeProgressLog(Uptime, [](std::string_view line) {
      std::cerr << absl::StrCat(line, "\n");
    });
  }
  return [](std::string_view stage, int64_t done, int64_t total) {
    namespace option = indicators::option;
    if (done >= total) {
      EraseProgressBar();
      return true;
    }
    bar_showing = true;
    indicators::ProgressBar bar(
        option::BarWidth(30), option::Stream(std::cerr),
        option::PrefixText(absl::StrFormat("%-24s", stage)),
        option::PostfixText(absl::StrFormat("%d/%d", done, total)),
        option::MaxProgress(total));
    bar.set_progress(done);
    return true;
  };
}

}  // namespace kiln
