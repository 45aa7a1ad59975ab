#ifndef KILN_RUNTIME_RUN_QUEUE_H_
#define KILN_RUNTIME_RUN_QUEUE_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/session.h"

namespace kiln {

struct RunQueueOptions {
  // The frames that run at once, each in a Session of its own. Zero means one
  // for each CPU, which gives the most frames a second.
  int sessions = 0;
  // For each session. The sessions take their `cpus` from the list in turn.
  SessionOptions session;
};

// Runs frames in the background, several at a time. Any thread may submit.
class RunQueue {
 public:
  static absl::StatusOr<std::unique_ptr<RunQueue>> Create(
      std::shared_ptr<const Model> model, const RunQueueOptions& options = {});
  // Finishes the frames that were submitted.
  ~RunQueue();

  // As Session::RunInto. The memory must stay until the future is ready. Blocks
  // while as many frames wait as can run.
  std::future<absl::Status> Submit(std::vector<InputBuffer> inputs,
                                   std::vector<OutputBuffer> outputs);

  // Runs `count` frames and waits for them. Each buffer holds that many of its
  // tensor, joined on axis 0.
  absl::Status RunBatch(int64_t count, std::span<const InputBuffer> inputs,
                        std::span<const OutputBuffer> outputs);

 private:
  using Job = std::packaged_task<absl::Status(Session&)>;

  RunQueue() = default;
  void Serve(Session& session);

  std::vector<std::unique_ptr<Session>> sessions_;
  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> waiting_;
  bool stopping_ = false;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_RUN_QUEUE_H_
