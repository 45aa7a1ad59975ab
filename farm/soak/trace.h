#ifndef KILN_FARM_SOAK_TRACE_H_
#define KILN_FARM_SOAK_TRACE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "farm/soak/blobs.h"

namespace kiln::farm {

// Keeps each of a model's layer files as a blob, and returns the hash of the
// TraceReply that lists them.
absl::StatusOr<std::string> TraceModel(Blobs blobs, std::string_view sha256);

}  // namespace kiln::farm

#endif  // KILN_FARM_SOAK_TRACE_H_
