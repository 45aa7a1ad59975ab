#include "farm/transport/lab_rpc.h"

#include "farm/protocol/lab.grpc.pb.h"
#include "farm/transport/grpc_common.h"

namespace kiln::farm {
namespace {

using LabStub = LabService::Stub;

class LabAdapter : public rpc::ServiceAdapter<LabService::Service> {
 public:
  explicit LabAdapter(LabApi& lab) : lab_(lab) {}

  grpc::Status Upload(grpc::ServerContext*, const Chunk* request,
                      UploadReply* reply) override {
    return Dispatch(reply, [&] { return lab_.Upload(*request); });
  }
  grpc::Status Download(grpc::ServerContext*, const DownloadRequest* request,
                        Chunk* reply) override {
    return Dispatch(reply, [&] { return lab_.Download(*request); });
  }
  grpc::Status Submit(grpc::ServerContext*, const Job* request,
                      Nothing* reply) override {
    return Dispatch(reply, [&] { return lab_.Submit(*request); });
  }
  grpc::Status Cancel(grpc::ServerContext*, const JobName* request,
                      Job* reply) override {
    return Dispatch(reply, [&] { return lab_.Cancel(*request); });
  }
  grpc::Status Remove(grpc::ServerContext*, const RemoveRequest* request,
                      Job* reply) override {
    return Dispatch(reply, [&] { return lab_.Remove(*request); });
  }
  grpc::Status Status(grpc::ServerContext*, const JobName* request,
                      LabStatus* reply) override {
    return Dispatch(reply, [&] { return lab_.GetStatus(*request); });
  }
  grpc::Status Read(grpc::ServerContext*, const ReadRequest* request,
                    ReadReply* reply) override {
    return Dispatch(reply, [&] { return lab_.Read(*request); });
  }
  grpc::Status SetSchedule(grpc::ServerContext*, const Schedule* request,
                           Nothing* reply) override {
    return Dispatch(reply, [&] { return lab_.SetSchedule(*request); });
  }
  grpc::Status SetQuarantine(grpc::ServerContext*, const Quarantine* request,
                             Nothing* reply) override {
    return Dispatch(reply, [&] { return lab_.SetQuarantine(*request); });
  }
  grpc::Status Trace(grpc::ServerContext*, const TraceRequest* request,
                     TraceReply* reply) override {
    return Dispatch(reply, [&] { return lab_.Trace(*request); });
  }

 private:
  LabApi& lab_;
};

class RemoteLab : public LabApi {
 public:
  RemoteLab(const Address& address, const Access& access)
      : client_(address, access) {}

  absl::StatusOr<UploadReply> Upload(const Chunk& request) override {
    return client_.Call(&LabStub::Upload, request,
                        rpc::GetUploadTimeout(request));
  }
  absl::StatusOr<Chunk> Download(const DownloadRequest& request) override {
    return client_.Call(&LabStub::Download, request, kCallTimeout);
  }
  absl::Status Submit(const Job& request) override {
    return client_.Call(&LabStub::Submit, request, kCallTimeout).status();
  }
  absl::StatusOr<Job> Cancel(const JobName& request) override {
    return client_.Call(&LabStub::Cancel, request, kCallTimeout);
  }
  absl::StatusOr<Job> Remove(const RemoveRequest& request) override {
    return client_.Call(&LabStub::Remove, request, kCallTimeout);
  }
  absl::StatusOr<LabStatus> GetStatus(const JobName& request) override {
    return client_.Call(&LabStub::Status, request, kCallTimeout);
  }
  absl::StatusOr<ReadReply> Read(const ReadRequest& request) override {
    return client_.Call(&LabStub::Read, request, kCallTimeout);
  }
  absl::Status SetSchedule(const Schedule& request) override {
    return client_.Call(&LabStub::SetSchedule, request, kCallTimeout).status();
  }
  absl::Status SetQuarantine(const Quarantine& request) override {
    return client_.Call(&LabStub::SetQuarantine, request, kCallTimeout)
        .status();
  }
  absl::StatusOr<TraceReply> Trace(const TraceRequest& request) override {
    // The controller also copies the model and the layers.
    return client_.Call(&LabStub::Trace, request, 2 * kTraceTimeout);
  }

 private:
  rpc::Client<LabStub> client_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> ServeLabApi(const Address& address,
                                                      const Access& access,
                                                      LabApi& lab) {
  return rpc::Server::Start(address, access, std::make_unique<LabAdapter>(lab));
}

absl::StatusOr<std::unique_ptr<LabApi>> ConnectLabApi(const Address& address,
                                                      const Access& access) {
  KILN_RETURN_IF_ERROR(CheckReach(address, access));
  return std::make_unique<RemoteLab>(address, access);
}

}  // namespace kiln::farm
