#ifndef KILN_FARM_LOCAL_LOCAL_LAB_H_
#define KILN_FARM_LOCAL_LOCAL_LAB_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/local/supervised_agent.h"
#include "farm/protocol/lab_api.h"
#include "farm/protocol/soak.pb.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {

// The kiln-agent beside this program, or else in its Bazel runfiles.
absl::StatusOr<std::filesystem::path> FindAgentProgram();

// Refuses a soak that this machine lacks the CPUs or the sensors for. Otherwise
// returns warnings for the user.
absl::StatusOr<std::vector<std::string>> CheckThisMachine(
    const SoakSpec& spec, BoardRequirements requirements,
    bool simulates_npu = false);

// A lab whose one board is this machine: a controller in this process, and a
// kiln-agent process that ends with this object.
class LocalLab {
 public:
  // Keeps its state in `folder`, for this user alone, and goes on from any that
  // is there. An agent that answers no call for `reply_timeout` is restarted.
  // `toolchain` is the agent's --toolchain, and is stored with the state.
  static absl::StatusOr<std::unique_ptr<LocalLab>> Start(
      const std::filesystem::path& program, const std::filesystem::path& folder,
      const std::filesystem::path& toolchain = {},
      absl::Duration reply_timeout = absl::Seconds(30));

  LabApi& api() { return *controller_; }
  // An error once the agent is no longer restarted. The state can be resumed.
  absl::Status GetAgentStatus() const { return agent_->GetSupervisionStatus(); }
  std::vector<std::string> TakeAgentWarnings() {
    return agent_->TakeWarnings();
  }
  absl::StatusOr<int64_t> CountStoredBytes() const {
    return store_->CountStoredBytes();
  }

 private:
  LocalLab() = default;

  // Owned by `controller_`.
  SupervisedAgent* agent_ = nullptr;
  std::optional<LabStore> store_;
  std::unique_ptr<LabApi> controller_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_LOCAL_LOCAL_LAB_H_
