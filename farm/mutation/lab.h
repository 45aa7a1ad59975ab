#ifndef KILN_FARM_MUTATION_LAB_H_
#define KILN_FARM_MUTATION_LAB_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/mutation/process.h"
#include "farm/mutation/runner_state.h"

namespace kiln::mutation {

// What the suite runs. The defaults are Bazel's runfiles.
struct Programs {
  std::filesystem::path kiln = "cli/kiln";
  std::filesystem::path agent = "farm/agent/kiln-agent";
  // The suite's runner library.
  std::filesystem::path runner = "farm/mutation/runner.so";
};

// The name under which the board offers the suite's runner.
inline constexpr char kRunnerName[] = "npu";

// Follows a journal as the agent appends to it.
class JournalReader {
 public:
  explicit JournalReader(std::filesystem::path path);

  // Reads the entries that were appended since the last call.
  void Update();

  const std::filesystem::path& path() const { return path_; }
  // Where each entry starts, and then where the last one ends.
  const std::vector<int64_t>& offsets() const { return offsets_; }
  int GetEntryCount() const { return static_cast<int>(offsets_.size()) - 1; }

 private:
  std::filesystem::path path_;
  std::vector<int64_t> offsets_ = {0};
};

// A controller and one board, as processes on loopback.
class Lab {
 public:
  Lab(Programs programs, std::filesystem::path directory);

  // Call these before Start.
  void AddAgentFlags(const Arguments& flags);
  void PreloadRunner() { preloads_runner_ = true; }
  // Gives the board a made-up /sys and /proc, at 55 °C and not throttled.
  absl::Status CreateFakeRoot();
  // Has the controller run a power_cycle hook after 2 s of silence.
  void AddPowerCycleHook() { has_power_cycle_hook_ = true; }

  absl::Status Start();

  // A restarted process listens on the same address as before.
  absl::Status StartAgent();
  absl::Status StartController();
  void KillAgent() { agent_.reset(); }
  void KillController() { controller_.reset(); }
  // Stops the agent. The runner must be at a breakpoint to stop with it.
  void FreezeAgent();
  // Needs CreateFakeRoot.
  absl::Status RebootBoard();
  bool WasPowerCycled() const;

  // Replaces a file under the fake root, such as "proc/meminfo".
  absl::Status WriteKernelFile(std::string_view relative_path,
                               std::string_view contents) const;

  // The flags that send `kiln qualify` to this lab.
  Arguments GetClientFlags() const;
  JournalReader OpenJournal() const;
  // Valid after Start.
  RunnerState& runner_state() { return *runner_state_; }

 private:
  absl::Status InstallRunner();

  const Programs programs_;
  const std::filesystem::path directory_;
  Arguments agent_flags_;
  bool preloads_runner_ = false;
  bool has_power_cycle_hook_ = false;
  int boot_count_ = 0;
  std::string agent_address_ = "127.0.0.1:0";
  std::string controller_address_ = "127.0.0.1:0";
  MappedRunnerState runner_state_;
  std::optional<Process> agent_;
  std::optional<Process> controller_;
};

// Files that CreateFakeRoot writes.
inline constexpr char kTemperatureFile[] =
    "sys/class/thermal/thermal_zone0/temp";
inline constexpr char kCoolingStateFile[] =
    "sys/class/thermal/cooling_device0/cur_state";
inline constexpr char kMemoryFile[] = "proc/meminfo";
inline constexpr double kAvailableMib = 6000;

// The contents of kMemoryFile.
std::string FormatMemoryInfo(double available_mib);

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_LAB_H_
