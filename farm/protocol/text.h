#ifndef KILN_FARM_PROTOCOL_TEXT_H_
#define KILN_FARM_PROTOCOL_TEXT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace kiln::farm {

// Replaces what protobuf, XML or a terminal cannot take as one line of text:
// bytes that are not UTF-8, and control characters.
std::string Printable(std::string_view text);

// Reads "90s", "15m", "72h" or "1h30m".
absl::StatusOr<absl::Duration> ParseDuration(std::string_view text);

// Such as "0.25 s", "59.4 s", "12 min 30 s" or "71 h 17 min".
std::string DurationText(double seconds);

// RFC 3339 in UTC, to the second.
std::string TimeText(absl::Time time);

// About three significant digits, with no exponent or trailing zeros.
std::string NumberText(double value);

}  // namespace kiln::farm

#endif  // KILN_FARM_PROTOCOL_TEXT_H_
