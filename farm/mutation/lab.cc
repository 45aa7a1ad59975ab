#include "farm/mutation/lab.h"

#include <csignal>
#include <fstream>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/status.h"

namespace kiln::mutation {
namespace {

constexpr char kBootIdFile[] = "proc/sys/kernel/random/boot_id";

}  // namespace

JournalReader::JournalReader(std::filesystem::path path)
    : path_(std::move(path)) {}

void JournalReader::Update() {
  std::ifstream file(path_, std::ios::binary | std::ios::ate);
  const int64_t file_size = file.tellg();
  // An entry is its size and its checksum, and then that many bytes.
  uint32_t header[2] = {};
  while (file.seekg(offsets_.back()) &&
         file.read(reinterpret_cast<char*>(header), sizeof(header))) {
    const int64_t end = offsets_.back() + int64_t{sizeof(header)} + header[0];
    if (header[0] == 0 || end > file_size) break;
    offsets_.push_back(end);
  }
}

std::string FormatMemoryInfo(double available_mib) {
  return absl::StrFormat("MemTotal: 8388608 kB\nMemAvailable: %.0f kB\n",
                         available_mib * 1024);
}

Lab::Lab(Programs programs, std::filesystem::path directory)
    : programs_(std::move(programs)), directory_(std::move(directory)) {}

void Lab::AddAgentFlags(const Arguments& flags) {
  agent_flags_.append_range(flags);
}

absl::Status Lab::CreateFakeRoot() {
  AddAgentFlags({"--root", directory_ / "root"});
  const std::pair<const char*, std::string> files[] = {
      {kBootIdFile, "0"},
      {kTemperatureFile, "55000"},
      {"sys/class/thermal/thermal_zone0/type", "soc"},
      {kCoolingStateFile, "0"},
      {"sys/class/thermal/cooling_device0/type", "cpufreq-cpu0"},
      {kMemoryFile, FormatMemoryInfo(kAvailableMib)}};
  for (const auto& [relative_path, contents] : files)
    KILN_RETURN_IF_ERROR(WriteKernelFile(relative_path, contents));
  return absl::OkStatus();
}

absl::Status Lab::WriteKernelFile(std::string_view relative_path,
                                  std::string_view contents) const {
  return WriteFile(directory_ / "root" / relative_path, contents);
}

absl::Status Lab::InstallRunner() {
  const std::filesystem::path state_path = directory_ / "runner_state";
  KILN_RETURN_IF_ERROR(
      WriteFile(state_path, std::string(sizeof(RunnerState), '\0')));
  runner_state_ = MapRunnerState(state_path.c_str());
  KILN_REQUIRE(runner_state_, state_path.string(), ": cannot map");
  std::construct_at(runner_state_.get());

  const std::string stem = directory_ / "runners" / kRunnerName;
  KILN_RETURN_IF_ERROR(WriteFile(stem + ".conf", state_path.string()));
  KILN_ASSIGN_OR_RETURN(const std::string library, ReadFile(programs_.runner));
  return WriteFile(stem + ".so", library);
}

absl::Status Lab::Start() {
  KILN_RETURN_IF_ERROR(InstallRunner());
  KILN_RETURN_IF_ERROR(StartAgent());
  return StartController();
}

absl::Status Lab::StartAgent() {
  const std::filesystem::path runners = directory_ / "runners";
  Arguments command;
  if (preloads_runner_) {
    command = {
        absl::StrCat("LD_PRELOAD=", runners.string(), "/", kRunnerName, ".so")};
  }
  command.append_range(Arguments{programs_.agent, "serve", "--state",
                                 directory_ / "board", "--listen",
                                 agent_address_, "--runners", runners});
  command.append_range(agent_flags_);
  KILN_ASSIGN_OR_RETURN(Process agent,
                        Process::Start(command, directory_ / "agent.log"));
  KILN_ASSIGN_OR_RETURN(agent_address_, agent.WaitForAddress("listening"));
  agent_ = std::move(agent);
  return absl::OkStatus();
}

absl::Status Lab::StartController() {
  std::string config = absl::StrFormat(
      "version: 1\nlisten: %s\nhttp: 127.0.0.1:0\ncheck_every: 1s\n"
      "boards:\n  - name: board-1\n    address: %s\n",
      controller_address_, agent_address_);
  if (has_power_cycle_hook_) {
    absl::StrAppendFormat(&config,
                          "    power_cycle: [touch, '%s']\nsilent_after: 2s\n",
                          (directory_ / "power_cycled").string());
  }
  KILN_RETURN_IF_ERROR(WriteFile(directory_ / "lab.yaml", config));
  KILN_ASSIGN_OR_RETURN(
      Process controller,
      Process::Start({programs_.kiln, "farm", "serve", "--lab", directory_},
                     directory_ / "controller.log"));
  KILN_ASSIGN_OR_RETURN(controller_address_,
                        controller.WaitForAddress("Serving"));
  controller_ = std::move(controller);
  return absl::OkStatus();
}

void Lab::FreezeAgent() {
  std::error_code ignored;
  remove(directory_ / "power_cycled", ignored);
  if (agent_) kill(agent_->pid(), SIGSTOP);
}

absl::Status Lab::RebootBoard() {
  KillAgent();
  KILN_RETURN_IF_ERROR(
      WriteKernelFile(kBootIdFile, absl::StrCat(++boot_count_)));
  return StartAgent();
}

bool Lab::WasPowerCycled() const {
  std::error_code ignored;
  return exists(directory_ / "power_cycled", ignored);
}

Arguments Lab::GetClientFlags() const {
  return {"--farm", controller_address_, "--lab", directory_};
}

JournalReader Lab::OpenJournal() const {
  return JournalReader(directory_ / "board/journal");
}

}  // namespace kiln::mutation
