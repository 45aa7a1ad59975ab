#ifndef KILN_FARM_PROTOCOL_LAB_API_H_
#define KILN_FARM_PROTOCOL_LAB_API_H_

#include "absl/status/statusor.h"
#include "farm/protocol/blob_api.h"
#include "farm/protocol/lab.pb.h"

namespace kiln::farm {

// LabService of lab.proto, without gRPC's types. The controller implements it,
// and so does a connection to one.
class LabApi : public BlobApi {
 public:
  virtual absl::Status Submit(const Job& job) = 0;
  virtual absl::StatusOr<Job> Cancel(const JobName& name) = 0;
  virtual absl::StatusOr<Job> Remove(const RemoveRequest& request) = 0;
  virtual absl::StatusOr<LabStatus> GetStatus(const JobName& name) = 0;
  virtual absl::StatusOr<ReadReply> Read(const ReadRequest& request) = 0;
  virtual absl::Status SetSchedule(const Schedule& schedule) = 0;
  virtual absl::Status SetQuarantine(const Quarantine& request) = 0;
  virtual absl::StatusOr<TraceReply> Trace(const TraceRequest& request) = 0;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_PROTOCOL_LAB_API_H_
