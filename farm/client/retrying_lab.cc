#include "farm/client/retrying_lab.h"

#include <atomic>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"

namespace kiln::farm {
namespace {

class RetryingLab : public LabApi {
 public:
  RetryingLab(std::unique_ptr<LabApi> lab, RetryOptions options)
      : lab_(std::move(lab)), options_(std::move(options)) {}

  absl::StatusOr<UploadReply> Upload(const Chunk& request) override {
    return RetryForReply([&] { return lab_->Upload(request); });
  }
  absl::StatusOr<Chunk> Download(const DownloadRequest& request) override {
    return RetryForReply([&] { return lab_->Download(request); });
  }
  absl::Status Submit(const Job& request) override {
    return Retry([&] { return lab_->Submit(request); });
  }
  absl::StatusOr<Job> Cancel(const JobName& request) override {
    return RetryForReply([&] { return lab_->Cancel(request); });
  }
  absl::StatusOr<Job> Remove(const RemoveRequest& request) override {
    return RetryForReply([&] { return lab_->Remove(request); });
  }
  absl::StatusOr<ReadReply> Read(const ReadRequest& request) override {
    return RetryForReply([&] { return lab_->Read(request); });
  }
  absl::Status SetSchedule(const Schedule& request) override {
    return Retry([&] { return lab_->SetSchedule(request); });
  }
  absl::Status SetQuarantine(const Quarantine& request) override {
    return Retry([&] { return lab_->SetQuarantine(request); });
  }
  absl::StatusOr<TraceReply> Trace(const TraceRequest& request) override {
    return RetryForReply([&] { return lab_->Trace(request); });
  }
  absl::StatusOr<LabStatus> GetStatus(const JobName& request) override {
    return RetryForReply([&]() -> absl::StatusOr<LabStatus> {
      KILN_ASSIGN_OR_RETURN(LabStatus status, lab_->GetStatus(request));
      // A first call shows the trouble. Later ones poll a job, which cannot
      // advance while the store fails.
      if (connected_ && !status.trouble().empty())
        return absl::AbortedError(status.trouble());
      return status;
    });
  }

 private:
  template <typename Call>
  std::invoke_result_t<Call> RetryForReply(const Call& call) {
    std::invoke_result_t<Call> reply;
    KILN_RETURN_IF_ERROR(Retry([&] {
      reply = call();
      return reply.status();
    }));
    return reply;
  }

  absl::Status Retry(absl::FunctionRef<absl::Status()> call) {
    // Not the call's start: this process may have been suspended during it.
    std::optional<absl::Duration> first_failure;
    for (;; absl::SleepFor(options_.retry_interval)) {
      absl::Status status = call();
      if (!IsUnreachable(status)) connected_ = true;
      if (status.ok() || absl::IsInvalidArgument(status) ||
          absl::IsNotFound(status)) {
        return status;
      }
      first_failure = first_failure.value_or(Uptime());
      const bool transient = IsUnreachable(status) || absl::IsAborted(status) ||
                             absl::IsCancelled(status);
      const absl::Duration timeout =
          connected_ ? options_.timeout : options_.connect_timeout;
      if (!transient || Uptime() - *first_failure >= timeout) {
        return absl::UnavailableError(absl::StrCat(
            options_.name, ": ", connected_ ? "" : options_.connect_hint,
            status.message()));
      }
    }
  }

  const std::unique_ptr<LabApi> lab_;
  const RetryOptions options_;
  std::atomic<bool> connected_ = false;
};

}  // namespace

std::unique_ptr<LabApi> MakeRetryingLab(std::unique_ptr<LabApi> lab,
                                        RetryOptions options) {
  return std::make_unique<RetryingLab>(std::move(lab), std::move(options));
}

}  // namespace kiln::farm
