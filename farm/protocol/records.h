#ifndef KILN_FARM_PROTOCOL_RECORDS_H_
#define KILN_FARM_PROTOCOL_RECORDS_H_

#include <algorithm>
#include <cstdint>

#include "farm/protocol/soak.pb.h"

namespace kiln::farm {

// When an event happened, or when a window or an evaluation ended.
inline int64_t TimeOf(const Record& record) {
  return std::max({record.window().end_us(), record.event().time_us(),
                   record.evaluation().end_us()});
}

// Whether no record can follow.
inline bool EndsSoak(const Record& record) {
  return record.has_event() && !record.event().continued();
}

}  // namespace kiln::farm

#endif  // KILN_FARM_PROTOCOL_RECORDS_H_
