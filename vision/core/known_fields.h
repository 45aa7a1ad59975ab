#ifndef KILN_VISION_CORE_KNOWN_FIELDS_H_
#define KILN_VISION_CORE_KNOWN_FIELDS_H_

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace kiln {

// Refuses a message that holds, at any depth, a field or an enum value from a
// later release.
absl::Status CheckAllKnown(const google::protobuf::Message& message);

}  // namespace kiln

#endif  // KILN_VISION_CORE_KNOWN_FIELDS_H_
