#include "farm/soak/soak_child.h"

#include <malloc.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "base/status.h"
#include "base/subprocess.h"
#include "farm/protocol/text.h"
#include "farm/soak/lane.h"
#include "farm/soak/progress.h"
#include "farm/soak/resource_monitor.h"

namespace kiln::farm {
namespace {

void Send(const RunnerMessage& message) {
  if (!Link::ToParent().Send(message.SerializeAsString()).ok()) _exit(1);
}

// The models stay loaded until the agent has read the last window's memory.
[[noreturn]] void SendLast(const RunnerMessage& message) {
  Send(message);
  Link::ToParent().Receive(absl::InfiniteDuration()).IgnoreError();
  _exit(0);
}

// Threads and processes that start later inherit it, whatever the runner.
absl::Status KeepToCpus(const SoakSpec& spec) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : spec.cpus()) CPU_SET(cpu, &set);
  if (spec.cpus().empty() || sched_setaffinity(0, sizeof(set), &set) == 0) {
    return absl::OkStatus();
  }
  return absl::InternalError("those CPUs are not online");
}

class Soaker {
 public:
  explicit Soaker(const RunnerTask& task)
      : track_(task), spec_(task.spec()), progress_(task.progress()) {
    lanes_.emplace_back(track_, nullptr);
    for (const Companion& each : spec_.companions())
      lanes_.emplace_back(track_, &each);
    std::thread([this] { Beat(); }).detach();
  }

  [[noreturn]] void Run() {
    try {
      End(track_.task.has_progress() ? Soak() : Test());
    } catch (const std::bad_alloc&) {
      emergency_memory_ = std::vector<char>();
      End(Invalid("the process ran out of memory: std::bad_alloc"));
    }
  }

 private:
  // Any thread may call it.
  [[noreturn]] void End(absl::Status status) {
    if (resources_) status = resources_->AttributeError(status);
    const std::string detail = Printable(status.message().substr(0, 1000));
    RunnerMessage message;
    if (!status.ok() && !absl::IsInvalidArgument(status)) {
      message.set_board_fault(detail);
      message.set_damaged_blob(absl::IsDataLoss(status));
    } else if (track_.task.has_progress()) {
      Event& event = *message.mutable_record()->mutable_event();
      event.set_kind(status.ok() ? Event::FINISHED : Event::CRASHED);
      if (!status.ok()) event.set_detail("gave an error: " + detail);
    } else {
      result_.set_passed(status.ok());
      result_.set_detail(detail);
      *message.mutable_self_test() = result_;
    }
    SendLast(message);
  }

  // From a thread of its own, so that no frame waits for the agent.
  [[noreturn]] void Beat() {
    const absl::Duration interval = std::min(
        absl::Microseconds(spec_.watchdog_us() / 10), absl::Seconds(1));
    std::vector<int64_t> pulses(lanes_.size());
    while (true) {
      absl::SleepFor(interval);
      // Until all are running, each waits for the others.
      size_t moved = 0;
      for (size_t i = 0; i < pulses.size(); ++i)
        moved += lanes_[i].pulse() != pulses[i];
      if (moved < (side_by_side_ ? pulses.size() : 1)) continue;
      for (size_t i = 0; i < pulses.size(); ++i) pulses[i] = lanes_[i].pulse();
      RunnerMessage message;
      message.set_alive_us(track_.clock.Now());
      Send(message);
    }
  }

  absl::Status Name(size_t lane, const absl::Status& status) const {
    return lane == 0 ? status
                     : About(spec_.companions(lane - 1).name(), status);
  }

  absl::Status Load() {
    KILN_RETURN_IF_ERROR(KeepToCpus(spec_));
    // A sleep may otherwise run 50 microseconds over, which counts as latency.
    prctl(PR_SET_TIMERSLACK, 1);
    for (const GoldenFrame& frame : spec_.frames()) {
      KILN_ASSIGN_OR_RETURN(track_.golden.emplace_back(),
                            track_.ReadPicture(frame));
    }
    for (size_t i = 0; i < lanes_.size(); ++i) {
      KILN_RETURN_IF_ERROR(Name(i, lanes_[i].Load()));
    }
    malloc_trim(0);
    resources_.emplace();
    return absl::OkStatus();
  }

  absl::Status Test() {
    KILN_RETURN_IF_ERROR(Load());
    for (size_t i = 0; i < lanes_.size(); ++i) {
      KILN_RETURN_IF_ERROR(Name(i, lanes_[i].Test(result_)));
    }
    return absl::OkStatus();
  }

  absl::Status Soak() {
    KILN_RETURN_IF_ERROR(Load());
    KILN_RETURN_IF_ERROR(lanes_[0].PrepareBaseline());
    malloc_trim(0);
    for (size_t i = 0; i < lanes_.size(); ++i) {
      KILN_RETURN_IF_ERROR(
          Name(i, lanes_[i].VerifyDenseOutputs(spec_.frames_size())));
    }
    for (size_t i = 1; i < lanes_.size(); ++i) {
      std::thread([this, i] {
        absl::Status status;
        while (status.ok()) status = lanes_[i].RunFrame();
        End(Name(i, status));
      }).detach();
    }
    side_by_side_ = true;
    now_us_ = track_.clock.Now();
    Window warmup;
    warmup.set_warmup(true);
    KILN_RETURN_IF_ERROR(RunWindows(spec_.warmup_us(), warmup));
    while (true) {
      if (UntilEvaluation() <= 0) KILN_RETURN_IF_ERROR(Evaluate());
      if (Left() <= 0) return VerifyFinalOutputs();
      KILN_RETURN_IF_ERROR(RunPhase());
    }
  }

  // Only a window can report a mismatch, so a failure adds one of one frame.
  absl::Status VerifyFinalOutputs() {
    Lane& lane = lanes_[0];
    KILN_RETURN_IF_ERROR(lane.VerifyDenseOutputs(/*frame_count=*/1));
    while (lane.has_unreported_mismatch()) {
      lane.Restart();
      KILN_RETURN_IF_ERROR(RunWindows(/*length_us=*/1, Window()));
    }
    return absl::OkStatus();
  }

  int64_t Left() const { return spec_.duration_us() - progress_.soaked_us(); }

  int64_t UntilEvaluation() const {
    if (spec_.pictures_sha256().empty()) return INT64_MAX;
    if (!progress_.has_evaluated_us()) return 0;
    const int64_t last_us = progress_.evaluated_us();
    if (last_us >= spec_.duration_us()) return INT64_MAX;
    const int64_t every_us = spec_.evaluate_every_us();
    return std::min(
        Left(), (last_us / every_us + 1) * every_us - progress_.soaked_us());
  }

  // The phase that the soak is in, with what is left of it.
  Phase CurrentPhase() const {
    int64_t cycle_us = 0;
    for (const Phase& phase : spec_.phases()) cycle_us += phase.duration_us();
    Phase current;
    current.set_duration_us(Left());
    int64_t into_us = cycle_us == 0 ? 0 : progress_.soaked_us() % cycle_us;
    for (const Phase& phase : spec_.phases()) {
      current = phase;
      current.set_duration_us(std::min(Left(), phase.duration_us() - into_us));
      into_us -= phase.duration_us();
      if (into_us < 0) break;
    }
    return current;
  }

  absl::Status RunPhase() {
    const Phase phase = CurrentPhase();
    const bool cpu = phase.kind() == Phase::CPU_CONTENTION;
    std::unique_ptr<Child> rival;
    if ((cpu || phase.kind() == Phase::MEMORY_CONTENTION) &&
        !track_.clock.simulated()) {
      KILN_ASSIGN_OR_RETURN(rival,
                            Child::Start({track_.task.program(), "contend",
                                          cpu ? "cpu" : "memory"}));
      lanes_[0].Restart();
    }
    Window like;
    like.set_phase(phase.kind());
    KILN_RETURN_IF_ERROR(
        RunWindows(std::min(phase.duration_us(), UntilEvaluation()), like));
    if (!rival) return absl::OkStatus();
    if (!rival->Running()) {
      return absl::InternalError("the contending process " + rival->End({}));
    }
    lanes_[0].Restart();
    return absl::OkStatus();
  }

  // Windows follow each other with no gap, and end between frames.
  absl::Status RunWindows(int64_t length_us, const Window& like) {
    Lane& lane = lanes_[0];
    const int64_t end_us = now_us_ + length_us;
    while (now_us_ < end_us) {
      RunnerMessage message;
      Window& window = *message.mutable_record()->mutable_window();
      window = like;
      window.set_start_us(now_us_);
      // The last window takes in what would make too short a one.
      const int64_t close_us = end_us - now_us_ < spec_.window_us() * 3 / 2
                                   ? end_us
                                   : now_us_ + spec_.window_us();
      if (like.phase() == Phase::RELOAD) {
        const int64_t begun_us = track_.clock.Now();
        KILN_RETURN_IF_ERROR(lane.Load());
        window.set_reload_us(track_.clock.Now() - begun_us);
        lane.Restart();
      }
      // A wrong output ends the window, so that a crash cannot hide it.
      const bool clean = lane.mismatches() == 0;
      while (now_us_ < close_us && clean == (lane.mismatches() == 0)) {
        KILN_RETURN_IF_ERROR(lane.RunFrame());
        now_us_ = std::max(lane.finished_us(), window.start_us() + 1);
      }
      window.set_end_us(now_us_);
      window.MergeFrom(lane.TakeWindow());
      for (size_t i = 1; i < lanes_.size(); ++i)
        *window.add_companions() = lanes_[i].TakeWindow();
      Report(message);
      if (resources_) KILN_RETURN_IF_ERROR(resources_->CheckForLeaks());
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate() {
    RunnerMessage message;
    Evaluation& evaluation = *message.mutable_record()->mutable_evaluation();
    evaluation.set_start_us(now_us_);
    KILN_RETURN_IF_ERROR(Answer(evaluation));
    KILN_RETURN_IF_ERROR(lanes_[0].VerifyDenseOutputs(/*frame_count=*/1));
    // Or what it needed would look like a leak.
    malloc_trim(0);
    for (Lane& lane : lanes_) lane.TakeWindow(/*only_times=*/true);
    lanes_[0].Restart();
    evaluation.set_end_us(now_us_ = track_.clock.Now());
    Report(message);
    return absl::OkStatus();
  }

  absl::Status Answer(Evaluation& evaluation) {
    KILN_ASSIGN_OR_RETURN(const std::string bytes,
                          track_.blobs.Read(spec_.pictures_sha256()));
    PictureList list;
    if (!list.ParseFromString(bytes) || list.pictures().empty()) {
      return absl::DataLossError("the list of pictures is damaged");
    }
    evaluation.set_pictures(list.pictures_size());
    KILN_ASSIGN_OR_RETURN(const Answers answers, lanes_[0].Evaluate(list));
    KILN_ASSIGN_OR_RETURN(*evaluation.mutable_answers_sha256(),
                          track_.blobs.Put(answers.SerializeAsString()));
    return absl::OkStatus();
  }

  void Report(const RunnerMessage& message) {
    Advance(progress_, message.record());
    Send(message);
  }

  Track track_;
  const SoakSpec& spec_;
  SoakProgress progress_;
  // The model under test, and then its companions.
  std::deque<Lane> lanes_;
  std::atomic<bool> side_by_side_ = false;
  int64_t now_us_ = 0;
  SelfTest result_;
  // Set once the models are loaded.
  std::optional<ResourceMonitor> resources_;
  // Freed so that an out-of-memory error can be reported.
  std::vector<char> emergency_memory_ = std::vector<char>(size_t{64} << 10);
};

}  // namespace

void ServeAgent() {
  const auto bytes = Link::ToParent().Receive(absl::InfiniteDuration());
  RunnerTask task;
  if (!bytes.ok() || !task.ParseFromString(*bytes)) _exit(2);
  Soaker(task).Run();
}

}  // namespace kiln::farm
