#include "base/interrupt.h"

#include <semaphore.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>

namespace kiln {
namespace {

// `timeout` and a closing terminal each send their signal twice.
constexpr std::chrono::seconds kEcho(1);
constexpr int kSecondsToTidy = 20;

struct Wishes {
  std::recursive_mutex mutex;
  std::set<std::filesystem::path> unfinished;
  std::set<std::atomic<bool>*> stops;
};

// Null unless signals are handled, so that a host that forks meets no lock.
Wishes* wishes = nullptr;
sem_t arrived;
std::atomic<int> last_signal;

void RemoveUnfinishedFiles() {
  // A disk that never answers must not keep the process alive.
  alarm(kSecondsToTidy);
  // Never unlocked: no other thread may create a file before the process ends.
  wishes->mutex.lock();
  std::error_code ignored;
  for (const std::filesystem::path& path : wishes->unfinished)
    std::filesystem::remove_all(path, ignored);
}

// A handler may do next to nothing, so this thread does its work.
void Watch() {
  std::chrono::steady_clock::time_point first;
  while (true) {
    if (sem_wait(&arrived) != 0) continue;
    // The thread that holds the lock may be blocked on a disk.
    alarm(kSecondsToTidy);
    const Uninterrupted to_the_end;
    const auto now = std::chrono::steady_clock::now();
    for (std::atomic<bool>* asked : wishes->stops) {
      if (!asked->exchange(true)) first = now;
    }
    if (now - first < kEcho) {
      alarm(0);
      continue;
    }
    RemoveUnfinishedFiles();
    const int number = last_signal;
    std::signal(number, SIG_DFL);
    std::raise(number);
    // A container's first process survives that.
    _exit(128 + number);
  }
}

}  // namespace

void HandleEndingSignals() {
  if (wishes != nullptr) return;
  wishes = new Wishes;
  sem_init(&arrived, 0, 0);
  std::thread(Watch).detach();
  std::at_quick_exit(RemoveUnfinishedFiles);
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = [](int caught) {
      last_signal = caught;
      sem_post(&arrived);
    };
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

void RemoveIfInterrupted(const std::filesystem::path& path) {
  const Uninterrupted lock;
  if (wishes != nullptr) wishes->unfinished.insert(path);
}

void KeepIfInterrupted(const std::filesystem::path& path) {
  const Uninterrupted lock;
  if (wishes != nullptr) wishes->unfinished.erase(path);
}

Uninterrupted::Uninterrupted() {
  if (wishes != nullptr) wishes->mutex.lock();
}

Uninterrupted::~Uninterrupted() {
  if (wishes != nullptr) wishes->mutex.unlock();
}

GentleStop::GentleStop() {
  const Uninterrupted lock;
  if (wishes != nullptr) wishes->stops.insert(&asked_);
}

GentleStop::~GentleStop() {
  const Uninterrupted lock;
  if (wishes != nullptr) wishes->stops.erase(&asked_);
}

}  // namespace kiln
