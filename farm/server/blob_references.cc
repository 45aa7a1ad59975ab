#include "farm/server/blob_references.h"

#include <vector>

#include "base/status.h"
#include "farm/protocol/evaluation.pb.h"

namespace kiln::farm {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// By reflection, so that a blob named by a new field is never deleted in use.
void CollectHashFields(const Message& message, std::set<std::string>& hashes) {
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool repeated = field->is_repeated();
    const int count = repeated ? reflection.FieldSize(message, field) : 1;
    for (int i = 0; i < count; ++i) {
      if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
        CollectHashFields(repeated
                              ? reflection.GetRepeatedMessage(message, field, i)
                              : reflection.GetMessage(message, field),
                          hashes);
      } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING &&
                 field->name().ends_with("sha256")) {
        hashes.insert(repeated ? reflection.GetRepeatedString(message, field, i)
                               : reflection.GetString(message, field));
      }
    }
  }
}

// Only a failure of the database is an error.
absl::Status CollectHashesInBlob(const LabStore& store,
                                 const std::string& sha256, Message& message,
                                 std::set<std::string>& hashes) {
  if (sha256.empty()) return absl::OkStatus();
  hashes.insert(sha256);
  const absl::StatusOr<std::string> bytes = store.ReadBlob(sha256);
  if (absl::IsAborted(bytes.status())) return bytes.status();
  if (bytes.ok() && message.ParseFromString(*bytes))
    CollectHashFields(message, hashes);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::set<std::string>> FindReferencedBlobs(const LabStore& store,
                                                          const Order& order) {
  std::set<std::string> hashes;
  JobSpec spec;
  KILN_RETURN_IF_ERROR(
      CollectHashesInBlob(store, order.spec_sha256(), spec, hashes));
  PictureList images;
  KILN_RETURN_IF_ERROR(CollectHashesInBlob(store, spec.soak().pictures_sha256(),
                                           images, hashes));
  return hashes;
}

}  // namespace kiln::farm
