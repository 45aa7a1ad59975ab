#ifndef KILN_BASE_TEXT_PROTO_H_
#define KILN_BASE_TEXT_PROTO_H_

#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace kiln {

// Reads protobuf's text format as people save it. Errors give the line.
absl::Status ParseTextProto(std::string_view text,
                            google::protobuf::Message& message,
                            bool skip_unknown = false);

}  // namespace kiln

#endif  // KILN_BASE_TEXT_PROTO_H_
