#include "farm/soak/trace.h"

#include "base/status.h"
#include "farm/protocol/layers.pb.h"
#include "runtime/layer_files.h"

namespace kiln::farm {

absl::StatusOr<std::string> TraceModel(Blobs blobs, std::string_view sha256) {
  KILN_ASSIGN_OR_RETURN(const std::string model, blobs.Read(sha256));
  TraceReply reply;
  const auto keep = [&](const std::string& name,
                        std::string_view bytes) -> absl::Status {
    TraceReply::File& file = *reply.add_files();
    file.set_name(name);
    KILN_ASSIGN_OR_RETURN(*file.mutable_sha256(), blobs.Put(bytes));
    return absl::OkStatus();
  };
  KILN_RETURN_IF_ERROR(ForEachLayerFile(model, {}, {}, keep));
  return blobs.Put(reply.SerializeAsString());
}

}  // namespace kiln::farm
