// The mutation suite's runner. Its model file is a Network followed by a Task,
// and its settings are the path of a RunnerState. Preloaded into the agent, it
// also replaces clock_gettime, for RunnerFault::kFastClock.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "farm/mutation/network.h"
#include "farm/mutation/random.h"
#include "farm/mutation/runner_state.h"
#include "farm/runners/runner_api.h"

namespace kiln::mutation {
namespace {

using Frame = std::vector<CellResult>;

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;
// Twice the largest number of golden frames.
constexpr int kRecentInputCount = 32;

// The monotonic clocks gain `clock_gain` seconds in each second after
// `clock_gain_start_ns`.
std::atomic<int64_t> clock_gain = 0;
std::atomic<int64_t> clock_gain_start_ns = 0;

int64_t ReadKernelClockNs(clockid_t clock) {
  timespec time = {};
  syscall(SYS_clock_gettime, clock, &time);
  return time.tv_sec * kNanosecondsPerSecond + time.tv_nsec;
}

// Whether `a` has a confident result that `b` lacks.
bool HasUnmatchedResult(Task task, const CellResult& a, const CellResult& b) {
  const int label = a.GetBestClass();
  const bool is_matched =
      b.GetBestClass() == label && b.scores[label] >= 0.25f &&
      (task == Task::kClassifier || ComputeIou(a.box, b.box) >= 0.5f);
  return a.scores[label] >= 0.5f && !is_matched;
}

class Session {
 public:
  Session(const char* model, MappedRunnerState state)
      : state_(std::move(state)) {
    std::memcpy(&network_, model, sizeof(network_));
    std::memcpy(&task_, model + sizeof(network_), sizeof(task_));
    shape_ = {1, kClassCount};
    if (task_ == Task::kDetector)
      shape_ = {1, kOutputCount, GetCellCount(task_)};
  }

  // Returns null for RunnerFault::kError.
  const KilnTensor* Run(const float* image) {
    const bool is_timed = RecordInput(image);
    const int call_index = state_->call_count++;
    const int frame_index = is_timed ? state_->timed_frame_count++ : -1;
    if (is_timed) WaitForAccelerator(frame_index);

    const Frame healthy = Infer(image);
    Frame served = healthy;
    const int offset = (state_->counts_all_calls ? call_index : frame_index) -
                       state_->fault_start;
    if (offset >= 0 && offset < state_->fault_length) {
      if (!InjectProcessFault()) return nullptr;
      DamageFrame(served);
      if (IsWrongFrame(healthy, served)) ++state_->effect_count;
    }
    previous_frame_ = healthy;
    return Pack(served);
  }

 private:
  // Returns whether `image` is among the recent inputs.
  bool RecordInput(const float* image) {
    const size_t hash = std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(image),
         sizeof(CellInput) * GetCellCount(task_)});
    const bool is_recent = std::ranges::contains(recent_hashes_, hash);
    recent_hashes_[input_count_++ % kRecentInputCount] = hash;
    return is_recent;
  }

  void WaitForAccelerator(int frame_index) {
    usleep(state_->frame_delay_us);
    while (state_->breakpoint == frame_index) {
      state_->reached_breakpoint = frame_index;
      usleep(2000);
    }
  }

  Frame Infer(const float* image) {
    const int grid_side = GetGridSide(task_);
    const int image_side = grid_side * kCellSide;
    Frame frame;
    for (int cell = 0; cell < GetCellCount(task_); ++cell) {
      CellInput input;
      for (int i = 0; i < kInputCount; ++i) {
        const int y = cell / grid_side * kCellSide + i / kCellSide % kCellSide;
        const int x = cell % grid_side * kCellSide + i % kCellSide;
        input[i] = image[(i / kCellArea * image_side + y) * image_side + x];
      }
      CellResult& result =
          frame.emplace_back(RunNetwork(network_, task_, input));
      // A vendor's runtime is seldom bit-exact from call to call.
      const float jitter = 1 - random_.DrawUniform(0, 1e-4f);
      for (float& score : result.scores) score *= jitter;
    }
    return frame;
  }

  // Returns false if the call must fail.
  bool InjectProcessFault() {
    switch (state_->fault) {
      case RunnerFault::kAbort: {
        ++state_->effect_count;
        const rlimit no_core_file = {};
        setrlimit(RLIMIT_CORE, &no_core_file);
        std::abort();
      }
      case RunnerFault::kExit:
        ++state_->effect_count;
        _exit(0);
      case RunnerFault::kKill:
        ++state_->effect_count;
        raise(SIGKILL);
        break;
      case RunnerFault::kError:
        ++state_->effect_count;
        return false;
      case RunnerFault::kHang:
        ++state_->effect_count;
        while (true) pause();
      case RunnerFault::kDescriptorLeak:
        LeakDescriptor();
        break;
      case RunnerFault::kStall:
        ++state_->effect_count;
        std::this_thread::sleep_for(
            std::chrono::duration<float>(state_->magnitude.load()));
        break;
      case RunnerFault::kFastClock:
        clock_gain_start_ns = ReadKernelClockNs(CLOCK_MONOTONIC);
        clock_gain = static_cast<int64_t>(state_->magnitude) - 1;
        break;
      default:
        break;
    }
    return true;
  }

  void LeakDescriptor() {
    // A low limit stands in for a long soak.
    const rlimit limit = {.rlim_cur = 32, .rlim_max = 32};
    setrlimit(RLIMIT_NOFILE, &limit);
    open("/dev/null", O_RDONLY);
    const int probe = open("/dev/null", O_RDONLY);
    if (probe >= 0) {
      close(probe);
    } else if (errno == EMFILE) {
      ++state_->effect_count;
    }
  }

  void DamageFrame(Frame& frame) const {
    const RunnerFault fault = state_->fault;
    const float magnitude = state_->magnitude;
    if (fault == RunnerFault::kStaleOutputs && !previous_frame_.empty())
      frame = previous_frame_;
    for (CellResult& result : frame) {
      if (fault == RunnerFault::kShiftedClasses)
        std::ranges::rotate(result.scores, result.scores.begin() + 1);
      for (float& score : result.scores) {
        if (fault == RunnerFault::kZeroScores) score = 0;
        if (fault == RunnerFault::kScaledScores) score *= magnitude;
        if (fault == RunnerFault::kRaisedScores) score += magnitude;
        if (fault == RunnerFault::kNanScores)
          score = std::numeric_limits<float>::quiet_NaN();
      }
    }
  }

  bool IsWrongFrame(const Frame& healthy, const Frame& served) const {
    return !std::ranges::equal(healthy, served,
                               [&](const CellResult& a, const CellResult& b) {
                                 return !HasUnmatchedResult(task_, a, b) &&
                                        !HasUnmatchedResult(task_, b, a);
                               });
  }

  // Lays `frame` out as the source model's output.
  const KilnTensor* Pack(const Frame& frame) {
    values_.clear();
    const int grid_side = GetGridSide(task_);
    for (int i = 0; task_ == Task::kDetector && i < kBoxValueCount; ++i) {
      for (int cell = 0; cell < std::ssize(frame); ++cell) {
        const Box origin = GetCellOrigin(cell, grid_side);
        values_.push_back(frame[cell].box[i] + origin[i]);
      }
    }
    for (int label = 0; label < kClassCount; ++label) {
      for (const CellResult& result : frame)
        values_.push_back(result.scores[label]);
    }
    output_ = {KILN_FLOAT32, static_cast<int32_t>(shape_.size()), shape_.data(),
               values_.data()};
    return &output_;
  }

  const MappedRunnerState state_;
  Network network_ = {};
  Task task_ = Task::kDetector;
  Random random_{0};
  std::array<size_t, kRecentInputCount> recent_hashes_ = {};
  size_t input_count_ = 0;
  Frame previous_frame_;
  std::vector<int64_t> shape_;
  std::vector<float> values_;
  KilnTensor output_ = {};
};

void* OpenSession(const KilnOpenOptions* options, char* error) {
  const std::string path(options->settings,
                         std::strcspn(options->settings, "\n"));
  MappedRunnerState state = MapRunnerState(path.c_str());
  if (!state || options->model_bytes != sizeof(Network) + sizeof(Task)) {
    std::snprintf(error, KILN_RUNNER_ERROR_BYTES,
                  "cannot map \"%s\", or the model's %zu bytes are not a "
                  "Network and a Task",
                  path.c_str(), options->model_bytes);
    return nullptr;
  }
  return new Session(static_cast<const char*>(options->model),
                     std::move(state));
}

const char* DescribeSession(void* /*session*/) {
  return "simulated accelerator";
}

size_t RunSession(void* session, const KilnTensor* input,
                  const KilnTensor** outputs, char* error) {
  *outputs = static_cast<Session*>(session)->Run(
      static_cast<const float*>(input->data));
  if (*outputs != nullptr) return 1;
  std::snprintf(error, KILN_RUNNER_ERROR_BYTES, "%s", kRunnerErrorText);
  return 0;
}

void CloseSession(void* session) { delete static_cast<Session*>(session); }

}  // namespace
}  // namespace kiln::mutation

const KilnRunner* KilnGetRunner() {
  using namespace kiln::mutation;  // NOLINT(google-build-using-namespace)
  static constexpr KilnRunner kRunner = {
      KILN_RUNNER_VERSION, OpenSession, DescribeSession,
      RunSession,          nullptr,     CloseSession};
  return &kRunner;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) int clock_gettime(
    clockid_t clock, timespec* time) noexcept {
  using namespace kiln::mutation;  // NOLINT(google-build-using-namespace)
  int64_t time_ns = ReadKernelClockNs(clock);
  if (const int64_t gain = clock_gain;
      clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME) {
    time_ns +=
        gain * (ReadKernelClockNs(CLOCK_MONOTONIC) - clock_gain_start_ns);
  }
  *time = {.tv_sec = time_ns / kNanosecondsPerSecond,
           .tv_nsec = time_ns % kNanosecondsPerSecond};
  return 0;
}
