#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

#include "base/cgroup/cpu_quota.h"
#include "hwy/cache_control.h"

namespace kiln {
namespace {

constexpr std::chrono::microseconds kSpinTime(100);

// Returns the first value of `word` that differs from `old`.
uint32_t AwaitChange(const std::atomic<uint32_t>& word, uint32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (const uint32_t now = word.load(); now != old) return now;
      hwy::Pause();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  word.wait(old);
  return word.load();
}

}  // namespace

int AvailableCpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0) return 1;
  // Threads beyond a container's quota would spend it on spinning.
  static const int quota = ReadCpuQuota("/").value_or(kMaxThreads);
  return std::min({CPU_COUNT(&cpus), quota, kMaxThreads});
}

bool IsAvailableCpu(int cpu) {
  if (cpu < 0) return false;
  const CpuPin pin(cpu);
  return sched_getcpu() == cpu;
}

CpuPin::CpuPin(int cpu) : before_() {
  sched_getaffinity(0, sizeof(before_), &before_);
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  sched_setaffinity(0, sizeof(only), &only);
}

CpuPin::~CpuPin() { sched_setaffinity(0, sizeof(before_), &before_); }

ThreadPool::ThreadPool(int threads, std::span<const int> cpus)
    : shares_(threads > 0 ? threads : AvailableCpus()) {
  for (int thread = 1; thread < this->threads(); ++thread) {
    const int cpu = cpus.empty() ? -1 : cpus[thread % cpus.size()];
    workers_.emplace_back([this, thread, cpu] {
      std::optional<CpuPin> pin;
      if (cpu >= 0) pin.emplace(cpu);
      Serve(thread);
    });
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  epoch_ += 2;
  epoch_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Run(int64_t tasks, Body body) {
  if (workers_.empty() || tasks <= 1) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  body_ = &body;
  for (int i = 0; i < threads(); ++i) {
    shares_[i].next.store(tasks * i / threads(), std::memory_order_relaxed);
    shares_[i].end = tasks * (i + 1) / threads();
  }
  ++epoch_;
  epoch_.notify_all();
  Drain(0);
  // Wait only for workers that joined: one that the OS has not scheduled must
  // not hold the loop up.
  ++epoch_;
  for (uint32_t busy = joined_; busy != 0;) busy = AwaitChange(joined_, busy);
}

absl::Status ThreadPool::RunChecked(
    int64_t tasks, absl::FunctionRef<absl::Status(int64_t, int)> body) {
  std::mutex mutex;
  absl::Status error;
  std::atomic<int64_t> failed = tasks;
  Run(tasks, [&](int64_t task, int thread) {
    if (task > failed) return;
    absl::Status status = body(task, thread);
    if (status.ok()) return;
    const std::scoped_lock lock(mutex);
    if (task < failed) {
      failed = task;
      error = std::move(status);
    }
  });
  return error;
}

void ThreadPool::Serve(int thread) {
  // A thread inherits its creator's rounding and denormal modes.
  std::fesetenv(FE_DFL_ENV);
  for (uint32_t seen = 0; !stopping_;) {
    seen = AwaitChange(epoch_, seen);
    if (seen % 2 == 0) continue;
    ++joined_;
    if (epoch_ == seen) Drain(thread);
    if (--joined_ == 0) joined_.notify_one();
  }
}

void ThreadPool::Drain(int thread) {
  for (int i = 0; i < threads(); ++i) {
    Share& share = shares_[(thread + i) % threads()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
      if (task < share.end) (*body_)(task, thread);
    }
  }
}

}  // namespace kiln
