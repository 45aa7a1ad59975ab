#include "farm/agent/supervisor.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "farm/protocol/fit.h"
#include "farm/protocol/text.h"
#include "farm/telemetry/profile.h"

namespace kiln::farm {
namespace {

constexpr absl::Duration kStep = absl::Milliseconds(250);
constexpr absl::Duration kSampleEvery = absl::Seconds(1);
// A model that brings the kernel down must not do so for ever.
constexpr int kMaxReboots = 10;

Event MakeEvent(Event::Kind kind, std::string_view detail = "") {
  Event event;
  event.set_kind(kind);
  event.set_detail(Printable(detail));
  return event;
}

std::string BootName(const AgentOptions& options) {
  return Printable(
      ReadKernelFile(options.root / "proc/sys/kernel/random/boot_id"));
}

absl::StatusOr<RunnerTask> MakeTask(const AgentOptions& options,
                                    const SoakSpec& spec) {
  const auto runner = options.runners.find(spec.runner());
  KILN_REQUIRE(runner != options.runners.end(), "the board has no runner \"",
               spec.runner(), "\"");
  RunnerTask task;
  *task.mutable_spec() = spec;
  task.set_blob_folder((options.state_folder / "blobs").string());
  task.set_runner_library(runner->second.string());
  for (const auto& [name, library] : options.runners) {
    const std::string directory = library.parent_path();
    if (!directory.empty() &&
        !std::ranges::contains(task.runner_directories(), directory))
      task.add_runner_directories(directory);
  }
  task.set_toolchain(options.toolchain.string());
  task.set_simulated_speed(options.simulated_speed);
  task.set_program(options.program.string());
  return task;
}

class Watchdog {
 public:
  Watchdog(Child& child, const SoakSpec& spec)
      : child_(child), limit_(absl::Microseconds(spec.watchdog_us())) {}

  // The child's next message, an empty one after a step without, or a record
  // that says how it ended.
  RunnerMessage Next() {
    const absl::Duration before = Uptime();
    const absl::StatusOr<std::string> bytes = child_.link().Receive(kStep);
    // A pause of the whole machine is not a hang.
    silence_ += std::min(Uptime() - before, kStep);
    RunnerMessage message;
    if (bytes.ok() ? !message.ParseFromString(*bytes)
                   : !absl::IsDeadlineExceeded(bytes.status())) {
      *message.mutable_record()->mutable_event() =
          MakeEvent(Event::CRASHED, child_.End(absl::Seconds(5)));
    } else if (message.has_alive_us()) {
      silence_ = absl::ZeroDuration();
    }
    return message;
  }

  // Only heartbeats count, since one model's windows may come while another
  // hangs.
  bool expired() const { return silence_ >= limit_; }
  Event Hung() const {
    return MakeEvent(Event::HUNG,
                     "hung, and the watchdog ended it after " +
                         DurationText(absl::ToDoubleSeconds(limit_)));
  }

 private:
  Child& child_;
  const absl::Duration limit_;
  absl::Duration silence_;
};

}  // namespace

absl::StatusOr<SelfTest> SuperviseSelfTest(const AgentOptions& options,
                                           const SoakSpec& spec) {
  KILN_ASSIGN_OR_RETURN(const RunnerTask task, MakeTask(options, spec));
  KILN_ASSIGN_OR_RETURN(const auto child,
                        Child::Start({options.program.string(), "runner"}));
  KILN_RETURN_IF_ERROR(child->link().Send(task.SerializeAsString()));
  Watchdog watchdog(*child, spec);
  while (true) {
    const RunnerMessage message = watchdog.Next();
    if (message.has_self_test()) return message.self_test();
    // Such as a runner that will not load, which waiting does not mend.
    KILN_REQUIRE(!message.has_board_fault(), message.board_fault());
    if (message.has_record() || watchdog.expired()) {
      const Event event =
          message.has_record() ? message.record().event() : watchdog.Hung();
      SelfTest failure;
      failure.set_detail("the runner " + event.detail());
      return failure;
    }
  }
}

std::string DescribeSimulation(const AgentOptions& options) {
  std::vector<std::string> parts;
  if (options.simulated_speed > 0) parts.emplace_back(kSimulatedClock);
  if (options.root != "/") parts.emplace_back("fake sensors");
  if (!options.emulator.empty())
    parts.push_back("emulated by " + Printable(options.emulator));
  if (!options.toolchain.empty()) parts.emplace_back(kSimulatedNpu);
  return absl::StrJoin(parts, ", ");
}

std::optional<int64_t> ReadSoakClockUs(const AgentOptions& options,
                                       const SoakProgress& progress) {
  if (BootName(options) != progress.boot()) return std::nullopt;
  return MonotonicUs() - progress.origin_us();
}

JournalEntry BeginSoak(const AgentOptions& options, const SoakSpec& spec,
                       const Board& board) {
  JournalEntry first;
  *first.mutable_spec() = spec;
  *first.mutable_board() = board;
  first.mutable_progress()->set_boot(BootName(options));
  first.mutable_progress()->set_origin_us(MonotonicUs());
  return first;
}

Supervisor::Supervisor(const AgentOptions& options,
                       std::shared_ptr<Journal> journal,
                       OfflineTimer& offline_timer, bool resumed)
    : options_(options),
      journal_(std::move(journal)),
      offline_timer_(offline_timer),
      spec_(journal_->spec()),
      progress_(journal_->progress()),
      thread_([this, resumed] { Run(resumed); }) {}

Supervisor::~Supervisor() {
  abandoned_ = true;
  wakeup_.Notify();
  thread_.join();
  journal_->SetTrouble(absl::UnavailableError("the agent has let the soak go"));
}

void Supervisor::Stop() {
  stopped_ = true;
  wakeup_.Notify();
}

std::optional<Readings> Supervisor::readings() const {
  const std::lock_guard lock(mutex_);
  return readings_;
}

void Supervisor::Run(bool resumed) {
  if (journal_->is_damaged()) return;
  if (resumed && !progress_.ended()) Keep(Resume());
  // One event stands for all the tries that get nowhere.
  int64_t paused_at_us = -1;
  while (!progress_.ended() && !abandoned_) {
    const absl::StatusOr<Event> event =
        stopped_ ? MakeEvent(Event::STOPPED) : RunChild();
    if (event.ok()) {
      if (event->kind() != Event::KIND_UNKNOWN) Keep(*event);
      continue;
    }
    if (paused_at_us != progress_.time_us()) {
      Event pause = MakeEvent(Event::PAUSED, event.status().message());
      pause.set_continued(true);
      Keep(pause);
      paused_at_us = progress_.time_us();
    }
    // DataLoss makes the controller send the damaged blob again.
    journal_->SetTrouble(absl::IsDataLoss(event.status())
                             ? event.status()
                             : absl::InternalError(event.status().message()));
    wakeup_.WaitFor(kStep);
  }
}

Event Supervisor::Resume() {
  const std::string boot = BootName(options_);
  Event event = MakeEvent(Event::AGENT_RESTARTED);
  event.set_continued(true);
  event.set_simulation(DescribeSimulation(options_));
  event.set_offline_us(offline_timer_.previous_offline_us());
  if (boot == progress_.boot()) {
    // A simulated clock may have left the records ahead of the real one.
    progress_.set_origin_us(
        std::min(progress_.origin_us(), MonotonicUs() - progress_.time_us()));
    return event;
  }
  // The monotonic clock began again at 0, some time after the last record.
  progress_.set_boot(boot);
  progress_.set_origin_us(-progress_.time_us());
  event.set_kind(Event::REBOOTED);
  event.set_continued(progress_.reboots() < kMaxReboots);
  *event.mutable_facts() =
      Sensors(options_.profile, options_.root).board().facts();
  return event;
}

absl::StatusOr<Event> Supervisor::RunChild() {
  KILN_ASSIGN_OR_RETURN(RunnerTask task, MakeTask(options_, spec_));
  KILN_ASSIGN_OR_RETURN(auto child,
                        Child::Start({options_.program.string(), "runner"}));
  // Before the task, so that its threads inherit the counters.
  Sensors sensors(options_.profile, options_.root, child->pid());
  const absl::Cleanup forget = [this] {
    tally_.Take();
    const std::lock_guard lock(mutex_);
    readings_.reset();
  };
  *task.mutable_progress() = progress_;
  for (const auto& file : sensors.GetThermometerFiles(journal_->board()))
    task.add_thermometers(file.string());
  KILN_RETURN_IF_ERROR(child->link().Send(task.SerializeAsString()));

  Watchdog watchdog(*child, spec_);
  absl::Duration next_sample;
  while (!stopped_ && !abandoned_) {
    RunnerMessage message = watchdog.Next();
    alive_us_ = std::max(alive_us_, message.alive_us());
    offline_timer_.Update();
    if (message.has_alive_us()) journal_->ClearDataLoss();
    if (message.has_board_fault()) {
      return message.damaged_blob()
                 ? absl::DataLossError(message.board_fault())
                 : absl::InternalError(message.board_fault());
    }
    if (message.record().has_event()) return message.record().event();
    std::optional<Event> too_hot;
    if (message.has_record() || Uptime() >= next_sample) {
      next_sample = Uptime() + kSampleEvery;
      too_hot = Sample(sensors);
    }
    if (message.has_record()) {
      Record& record = *message.mutable_record();
      Readings readings = tally_.Take();
      if (record.has_window())
        *record.mutable_window()->mutable_readings() = std::move(readings);
      // The child would go on timing frames while its records had to wait.
      if (const absl::Status kept = journal_->Append(record, progress_);
          !kept.ok()) {
        child.reset();
        Keep(record);
        return kept;
      }
      progress_ = journal_->progress();
    }
    if (too_hot) return *too_hot;
    if (watchdog.expired()) return watchdog.Hung();
  }
  return Event();
}

std::optional<Event> Supervisor::Sample(Sensors& sensors) {
  const Board& board = journal_->board();
  const std::lock_guard lock(mutex_);
  readings_ = sensors.Read(board);
  tally_.Add(board, *readings_);
  for (const auto& [index, value] : *readings_) {
    if (board.sensors(index).kind() == Sensor::TEMPERATURE &&
        spec_.abort_celsius() > 0 && value >= spec_.abort_celsius()) {
      return MakeEvent(Event::OVERHEATED,
                       absl::StrCat(board.sensors(index).name(), " read ",
                                    NumberText(value), " °C"));
    }
  }
  return std::nullopt;
}

void Supervisor::Keep(const Record& record) {
  while (!abandoned_) {
    const absl::Status kept = journal_->Append(record, progress_);
    if (kept.ok()) break;
    journal_->SetTrouble(kept);
    wakeup_.WaitFor(kStep);
  }
  progress_ = journal_->progress();
}

void Supervisor::Keep(Event event) {
  event.set_time_us(std::max(alive_us_, progress_.time_us()));
  if (event.kind() == Event::CRASHED || event.kind() == Event::HUNG) {
    event.set_continued(progress_.crashes() < spec_.max_crashes());
  }
  Record record;
  *record.mutable_event() = std::move(event);
  Keep(record);
}

}  // namespace kiln::farm
