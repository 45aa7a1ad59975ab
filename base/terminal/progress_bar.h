#ifndef KILN_BASE_TERMINAL_PROGRESS_BAR_H_
#define KILN_BASE_TERMINAL_PROGRESS_BAR_H_

#include "base/progress.h"

namespace kiln {

// Draws a bar on standard error. If that is not a terminal, it gets the lines
// of MakeProgressLog instead.
Progress MakeProgressBar();

// Call it before printing, so that the text replaces any unfinished bar.
void EraseProgressBar();

}  // namespace kiln

#endif  // KILN_BASE_TERMINAL_PROGRESS_BAR_H_
