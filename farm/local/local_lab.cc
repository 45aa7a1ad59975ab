#include "farm/local/local_lab.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "base/thread_pool.h"
#include "farm/client/retrying_lab.h"
#include "farm/controller/controller.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/fit.h"
#include "farm/store/database.h"
#include "farm/telemetry/profile.h"
#include "farm/telemetry/sensors.h"

namespace kiln::farm {
namespace {

// For errors such as a full disk, which no operator will repair in time. An
// agent that does not reply is restarted instead.
constexpr absl::Duration kLocalTimeout = absl::Seconds(5);

LabConfig MakeConfig() {
  char host[256] = {};
  gethostname(host, sizeof(host) - 1);
  return {.check_every = absl::Seconds(1),
          .silent_after = kLocalTimeout,
          .give_up_after = kLocalTimeout,
          .boards = {{.name = CheckName("board", host).ok() ? host : "local"}}};
}

}  // namespace

absl::StatusOr<std::filesystem::path> FindAgentProgram() {
  std::error_code error;
  const auto self = std::filesystem::read_symlink("/proc/self/exe", error);
  const std::filesystem::path places[] = {
      self.parent_path() / "kiln-agent",
      // Where Bazel builds it, for //cli:kiln.
      self.parent_path().parent_path() / "farm/agent/kiln-agent",
      // For any other program that Bazel built with //farm/qualification.
      self.string() + ".runfiles/kiln/farm/agent/kiln-agent"};
  for (const std::filesystem::path& place : places) {
    if (!error && access(place.c_str(), X_OK) == 0) return place;
  }
  return absl::UnavailableError(absl::StrCat(
      places[0].string(),
      ": not found; build //farm/agent:kiln-agent and copy it there"));
}

absl::StatusOr<std::vector<std::string>> CheckThisMachine(
    const SoakSpec& spec, BoardRequirements requirements, bool simulates_npu) {
  for (const int cpu : spec.cpus()) {
    KILN_REQUIRE(IsAvailableCpu(cpu), "--cpus: this machine has no CPU ", cpu);
  }
  KILN_ASSIGN_OR_RETURN(const Profile profile, ChooseProfile("", "/"));
  Description description = Sensors(profile, "/").Describe();
  if (simulates_npu)
    MergeSimulation(kSimulatedNpu, *description.mutable_board());
  return AdmitJob({{"this machine", std::move(description)}},
                  /*board_count=*/1, requirements);
}

absl::StatusOr<std::unique_ptr<LocalLab>> LocalLab::Start(
    const std::filesystem::path& program, const std::filesystem::path& folder,
    const std::filesystem::path& toolchain, absl::Duration reply_timeout) {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    return absl::ErrnoToStatus(errno, folder.string());
  }
  const std::filesystem::path link = folder / "toolchain";
  std::error_code error;
  if (!toolchain.empty() &&
      symlink(absolute(toolchain, error).c_str(), link.c_str()) != 0) {
    return absl::ErrnoToStatus(errno, link.string());
  }
  std::unique_ptr<LocalLab> lab(new LocalLab);
  KILN_ASSIGN_OR_RETURN(
      auto agent,
      SupervisedAgent::Launch(program, folder / "agent", reply_timeout,
                              read_symlink(link, error)));
  lab->agent_ = agent.get();
  KILN_ASSIGN_OR_RETURN(auto database,
                        OpenSqlite(folder / "lab.db", SqliteUse::kLab));
  KILN_ASSIGN_OR_RETURN(lab->store_, LabStore::Open(std::move(database)));
  // Called once, by StartController.
  const auto connect = [&](const BoardConfig&) -> std::unique_ptr<AgentApi> {
    return std::move(agent);
  };
  KILN_ASSIGN_OR_RETURN(auto controller,
                        StartController(*lab->store_, {MakeConfig(), connect}));
  lab->controller_ = MakeRetryingLab(
      std::move(controller), {.name = "recording", .timeout = kLocalTimeout});
  return lab;
}

}  // namespace kiln::farm
