#ifndef KILN_FARM_SOAK_PROGRESS_H_
#define KILN_FARM_SOAK_PROGRESS_H_

#include "farm/protocol/records.h"
#include "farm/soak/task.pb.h"

namespace kiln::farm {

inline void Advance(SoakProgress& progress, const Record& record) {
  progress.set_time_us(TimeOf(record));
  progress.set_ended(EndsSoak(record));
  const Window& window = record.window();
  progress.set_frames(progress.frames() + window.checked());
  if (!window.warmup()) {
    progress.set_soaked_us(progress.soaked_us() + window.end_us() -
                           window.start_us());
  }
  if (record.has_evaluation()) progress.set_evaluated_us(progress.soaked_us());
  const Event::Kind kind = record.event().kind();
  progress.set_crashes(progress.crashes() +
                       (kind == Event::CRASHED || kind == Event::HUNG));
  progress.set_reboots(progress.reboots() + (kind == Event::REBOOTED));
}

}  // namespace kiln::farm

#endif  // KILN_FARM_SOAK_PROGRESS_H_
