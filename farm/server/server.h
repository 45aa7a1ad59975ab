#ifndef KILN_FARM_SERVER_SERVER_H_
#define KILN_FARM_SERVER_SERVER_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "base/directory_lock.h"
#include "base/event.h"
#include "farm/lab/config.h"
#include "farm/protocol/lab_api.h"
#include "farm/server/retention.h"
#include "farm/store/lab_store.h"
#include "farm/transport/listener.h"

namespace kiln::farm {

// `kiln farm serve`: a controller with its store, its service and its pages.
class LabServer {
 public:
  // `log` hears lines from any thread. `kiln_program` compiles and submits
  // for the schedules of lab.yaml.
  static absl::StatusOr<std::unique_ptr<LabServer>> Start(
      const LabFolder& folder, std::function<void(std::string_view)> log,
      const std::filesystem::path& kiln_program = "/proc/self/exe");
  ~LabServer();

  const Address& address() const { return service_->address(); }
  // Such as "https://127.0.0.1:7880".
  const std::string& pages_url() const { return pages_url_; }

 private:
  LabServer(LabFolder folder, std::filesystem::path kiln_program)
      : folder_(std::move(folder)), kiln_program_(std::move(kiln_program)) {}

  absl::StatusOr<std::filesystem::path> ReportFolder(LabApi& lab,
                                                     const Job& job);
  absl::Status Conclude(LabApi& lab, Job& job);
  absl::StatusOr<int64_t> ReadFreeBytes() const;
  absl::Status SubmitNewestModel(const ScheduleConfig& schedule);
  void RunMaintenance(const RetentionConfig& limits,
                      const std::function<void(std::string_view)>& log);

  const LabFolder folder_;
  const std::filesystem::path kiln_program_;
  std::stop_source stop_;
  // Notified once `local_address_` is set, or never will be.
  absl::Notification startup_ended_;
  AutoResetEvent maintenance_due_;
  std::unique_ptr<DirectoryLock> lock_;
  std::mutex reports_;
  std::string pages_url_;
  std::optional<LabStore> store_;
  std::optional<Retention> retention_;
  std::thread maintenance_thread_;
  // For threads that may outlive `service_`.
  std::string local_address_;
  std::unique_ptr<LabApi> controller_;
  std::unique_ptr<Listener> service_;
  std::unique_ptr<Listener> pages_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_SERVER_SERVER_H_
