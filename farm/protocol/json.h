#ifndef KILN_FARM_PROTOCOL_JSON_H_
#define KILN_FARM_PROTOCOL_JSON_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/json/json.h"

namespace kiln::farm {

// With the fields' own names, and none left out for being zero.
inline std::string ToJson(const google::protobuf::Message& message) {
  std::string json;
  google::protobuf::json::MessageToJsonString(
      message, &json,
      {.always_print_fields_with_no_presence = true,
       .preserve_proto_field_names = true,
       .unquote_int64_if_possible = true})
      .IgnoreError();
  return json;
}

// Passes over fields that it does not know.
inline absl::Status FromJson(std::string_view json,
                             google::protobuf::Message& message) {
  return google::protobuf::json::JsonStringToMessage(
      json, &message, {.ignore_unknown_fields = true});
}

}  // namespace kiln::farm

#endif  // KILN_FARM_PROTOCOL_JSON_H_
