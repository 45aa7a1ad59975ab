#ifndef KILN_FARM_MUTATION_RUNNER_STATE_H_
#define KILN_FARM_MUTATION_RUNNER_STATE_H_

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <memory>

namespace kiln::mutation {

enum class RunnerFault : uint8_t {
  kNone,
  kZeroScores,
  kScaledScores,
  kRaisedScores,
  kNanScores,
  kShiftedClasses,
  kStaleOutputs,
  kAbort,
  kExit,
  kKill,
  kError,
  kHang,
  kDescriptorLeak,
  kStall,
  kFastClock,
};

// What the runner reports under RunnerFault::kError.
inline constexpr char kRunnerErrorText[] = "accelerator status 0x2f";

// Shared through a file by the suite and every process that loads its runner.
// A timed frame is a call whose input was also given recently, as only golden
// frames are.
struct RunnerState {
  // Set by the suite.
  std::atomic<RunnerFault> fault = RunnerFault::kNone;
  // The factor or offset of scores, the seconds of a stall, or the clock's
  // rate.
  std::atomic<float> magnitude = 0;
  // The fault covers `fault_length` timed frames, or calls of any sort, from
  // the one with index `fault_start`.
  std::atomic<bool> counts_all_calls = false;
  std::atomic<int> fault_start = 0;
  std::atomic<int> fault_length = 1;
  // How long a timed frame sleeps, as if it waited for an accelerator.
  std::atomic<int> frame_delay_us = 5000;
  // The timed frame with this index blocks until the value changes.
  std::atomic<int> breakpoint = -1;

  // Set by the runner.
  std::atomic<int> call_count = 0;
  std::atomic<int> timed_frame_count = 0;
  std::atomic<int> reached_breakpoint = -1;
  // How many frames were wrong, or how often another fault took effect.
  std::atomic<int> effect_count = 0;
};

struct RunnerStateUnmapper {
  void operator()(RunnerState* state) const { munmap(state, sizeof(*state)); }
};
using MappedRunnerState = std::unique_ptr<RunnerState, RunnerStateUnmapper>;

// Maps a file of sizeof(RunnerState) bytes. Returns null on failure.
inline MappedRunnerState MapRunnerState(const char* path) {
  const int descriptor = open(path, O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  void* address = mmap(nullptr, sizeof(RunnerState), PROT_READ | PROT_WRITE,
                       MAP_SHARED, descriptor, 0);
  close(descriptor);
  return MappedRunnerState(
      address == MAP_FAILED ? nullptr : static_cast<RunnerState*>(address));
}

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_RUNNER_STATE_H_
