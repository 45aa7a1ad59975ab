#include "vision/core/known_fields.h"

#include <vector>

#include "base/status.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/unknown_field_set.h"

namespace kiln {

absl::Status CheckAllKnown(const google::protobuf::Message& message) {
  const auto& reflection = *message.GetReflection();
  bool known = reflection.GetUnknownFields(message).empty();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() != nullptr && field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        KILN_RETURN_IF_ERROR(
            CheckAllKnown(reflection.GetRepeatedMessage(message, field, i)));
      }
    } else if (field->message_type() != nullptr) {
      KILN_RETURN_IF_ERROR(
          CheckAllKnown(reflection.GetMessage(message, field)));
    } else if (field->enum_type() != nullptr && !field->is_repeated()) {
      known &= field->enum_type()->FindValueByNumber(
                   reflection.GetEnumValue(message, field)) != nullptr;
    }
  }
  KILN_REQUIRE(known, "the model's ", message.GetDescriptor()->name(),
               " settings come from a later release; upgrade Kiln");
  return absl::OkStatus();
}

}  // namespace kiln
