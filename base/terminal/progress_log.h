#ifndef KILN_BASE_TERMINAL_PROGRESS_LOG_H_
#define KILN_BASE_TERMINAL_PROGRESS_LOG_H_

#include <functional>
#include <string_view>

#include "absl/time/time.h"
#include "base/progress.h"

namespace kiln {

// Passes lines such as "Soaking: 30/60 (50%), 31s elapsed" to `write_line`. The
// first comes after 10 s. The interval then grows to a tenth of the stage's
// elapsed time, up to 10 minutes. A stage that was logged also logs its end.
Progress MakeProgressLog(std::function<absl::Duration()> read_clock,
                         std::function<void(std::string_view)> write_line);

}  // namespace kiln

#endif  // KILN_BASE_TERMINAL_PROGRESS_LOG_H_
