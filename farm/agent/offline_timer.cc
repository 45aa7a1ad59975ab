#include "farm/agent/offline_timer.h"

#include <unistd.h>

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/file.h"
#include "farm/soak/blobs.h"

namespace kiln::farm {

OfflineTimer::OfflineTimer(std::filesystem::path file)
    : file_(std::move(file)),
      poll_start_us_(MonotonicUs()),
      poll_end_us_(poll_start_us_) {
  if (!absl::SimpleAtoi(ReadFile(file_, 64).value_or(""),
                        &previous_offline_us_))
    previous_offline_us_ = 0;
  RemoveFile();
}

void OfflineTimer::RemoveFile() const {
  if (unlink(file_.c_str()) == 0) Sync(file_.parent_path()).IgnoreError();
}

void OfflineTimer::BeginPoll() {
  const std::lock_guard lock(mutex_);
  ++active_poll_count_;
  poll_start_us_ = MonotonicUs();
  if (std::exchange(stored_us_, 0) > 0) RemoveFile();
}

void OfflineTimer::EndPoll() {
  const std::lock_guard lock(mutex_);
  --active_poll_count_;
  poll_end_us_ = MonotonicUs();
}

void OfflineTimer::Update() {
  // A controller that is online polls again sooner than this.
  constexpr int64_t kMinIdleUs = 250'000;
  const std::lock_guard lock(mutex_);
  const int64_t now_us = MonotonicUs();
  const int64_t offline_us = now_us - poll_start_us_;
  if (active_poll_count_ > 0 || now_us - poll_end_us_ < kMinIdleUs ||
      offline_us < stored_us_ + stored_us_ / 10)
    return;
  // After a failure the stored value is too low, which can only deny a PASS.
  if (!WriteFile(file_, absl::StrCat(offline_us)).ok()) return;
  Sync(file_.parent_path()).IgnoreError();
  stored_us_ = offline_us;
}

}  // namespace kiln::farm
