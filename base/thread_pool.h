#ifndef KILN_BASE_THREAD_POOL_H_
#define KILN_BASE_THREAD_POOL_H_

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace kiln {

inline constexpr int kMaxThreads = 256;

// The number of CPUs that this process may run on.
int AvailableCpus();

// Whether a thread can be moved there.
bool IsAvailableCpu(int cpu);

// Keeps the calling thread on one available CPU while it lives.
class CpuPin {
 public:
  explicit CpuPin(int cpu);
  CpuPin(const CpuPin&) = delete;
  CpuPin& operator=(const CpuPin&) = delete;
  ~CpuPin();

 private:
  cpu_set_t before_;
};

// Runs loops on the caller's thread and `threads - 1` others. Workers spin
// briefly between loops, since a layer can take microseconds, and then sleep.
// One caller at a time; loops do not nest.
class ThreadPool {
 public:
  using Body = absl::FunctionRef<void(int64_t task, int thread)>;

  // Zero means one thread for each available CPU. Given `cpus`, worker i stays
  // on the i-th, round and round; the first is the caller's to take.
  explicit ThreadPool(int threads, std::span<const int> cpus = {});
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  // Calls `body` once for each task in [0, tasks). Allocates nothing.
  void Run(int64_t tasks, Body body);

  // The same for tasks that can fail. Returns the error of the lowest task.
  absl::Status RunChecked(
      int64_t tasks,
      absl::FunctionRef<absl::Status(int64_t task, int thread)> body);

 private:
  // Each thread starts on its own stretch of tasks, so that from layer to layer
  // it finds its part of the picture in its own cache. Then it helps the
  // others.
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  void Serve(int thread);
  void Drain(int thread);

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  const Body* body_ = nullptr;
  std::atomic<bool> stopping_ = false;
  // Odd while a loop is open for workers to join.
  alignas(64) std::atomic<uint32_t> epoch_ = 0;
  alignas(64) std::atomic<uint32_t> joined_ = 0;
};

}  // namespace kiln

#endif  // KILN_BASE_THREAD_POOL_H_
