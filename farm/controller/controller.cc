#include "farm/controller/controller.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"
#include "farm/controller/driver.h"
#include "farm/controller/queue.h"
#include "farm/controller/reporter.h"
#include "farm/controller/request_handler.h"
#include "farm/controller/schedules.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

class Controller : public RequestHandler {
 public:
  Controller(LabStore& store, ControllerOptions options)
      : RequestHandler(
            store, options, [this] { context_.state_changed.Notify(); },
            [this](const std::string& board) {
              return drivers_.contains(board) ? &drivers_.at(board)->agent()
                                              : nullptr;
            }),
        options_(std::move(options)),
        context_{store, options_.config, options_.log} {}

  ~Controller() override {
    stopping_ = true;
    context_.state_changed.Notify();
    if (tick_thread_.joinable()) tick_thread_.join();
    for (auto& [name, driver] : drivers_) driver->RequestStop();
  }

  absl::Status Start() {
    for (const BoardConfig& board : options_.config.boards) {
      KILN_ASSIGN_OR_RETURN(auto agent,
                            About(board.name, options_.connect(board)));
      drivers_[board.name] =
          std::make_unique<Driver>(context_, board, std::move(agent));
    }
    KILN_RETURN_IF_ERROR(Tick());
    tick_thread_ = std::thread([this] { RunTickLoop(); });
    return absl::OkStatus();
  }

 private:
  struct Sighting {
    int64_t beat = -1;
    absl::Duration when;
  };

  void RunTickLoop() {
    const LabConfig& config = options_.config;
    const absl::Duration interval = std::min(
        {absl::Seconds(1), config.check_every, config.take_over_after / 4});
    for (bool failing = false; !stopping_;) {
      context_.state_changed.WaitFor(interval);
      const absl::Duration begun = Uptime();
      const absl::Status status = Tick();
      std::string trouble = Printable(status.message());
      if (!std::exchange(failing, !status.ok()) && failing)
        context_.log(trouble);
      // The others could not beat either, so their silence shows nothing.
      if (failing) sightings_.clear();
      for (const auto& [name, driver] : drivers_) {
        if (trouble.empty()) trouble = driver->store_error();
      }
      SetTrouble(trouble);
      // However often it is notified, it leaves the store to the drivers.
      absl::SleepFor(std::min(interval, 4 * (Uptime() - begun)));
    }
  }

  std::set<std::string> FindDead(const LabState& state) {
    std::set<std::string> dead;
    for (const auto& [name, controller] : state.controllers) {
      Sighting& last = sightings_[name];
      if (last.beat != controller.beat()) last = {controller.beat(), Uptime()};
      if (name != options_.config.name &&
          Uptime() - last.when > options_.config.take_over_after) {
        dead.insert(name);
      }
    }
    return dead;
  }

  absl::Status AdvanceState(LabState& state) {
    const std::string& self = options_.config.name;
    const std::set<std::string> dead = FindDead(state);
    KILN_RETURN_IF_ERROR(ClaimBoards(state, options_.config, dead));
    for (const auto& [name, driver] : drivers_) {
      BoardStatus& board = state.boards.at(name);
      if (board.controller() != self) continue;
      BoardStatus::Health health = driver->health();
      // What a silent board last said of itself is still the best there is.
      if (!health.has_description())
        *health.mutable_description() = board.health().description();
      if (!health.online()) health.mutable_description()->clear_readings();
      *board.mutable_health() = std::move(health);
    }
    DeclareSchedules(state, options_.config, dead, absl::Now(),
                     absl::LocalTimeZone());
    RunSchedules(state, absl::Now(), absl::LocalTimeZone(), [&](Job& job) {
      KILN_RETURN_IF_ERROR(admission().CompleteOrder(*job.mutable_order()));
      return admission().AdmitToQueue(state, job);
    });
    KILN_RETURN_IF_ERROR(LeaseBoards(state, absl::Now()));
    for (auto& [id, job] : state.jobs) {
      if (job.state() >= Job::REPORTING &&
          (dead.contains(job.reporter()) ||
           !state.controllers.contains(job.reporter()))) {
        job.set_reporter(self);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Tick() {
    std::map<std::string, Assignment> assignments;
    bool reports_due = false;
    const std::map<std::string, absl::Status> submitted = CollectSubmissions();
    std::set<std::string> pending_schedules;
    KILN_RETURN_IF_ERROR(context_.store.Update([&](LabState& state) {
      for (const auto& [name, status] : submitted) {
        // A cancelled one stays pending, for the next start.
        if (!status.ok() && !absl::IsCancelled(status) &&
            state.schedules.contains(name)) {
          RecordScheduleFailure(state, state.schedules[name], status.message(),
                                absl::Now());
        }
      }
      KILN_RETURN_IF_ERROR(AdvanceState(state));
      for (const auto& [name, schedule] : state.schedules) {
        if (schedule.pending() && schedule.controller() == options_.config.name)
          pending_schedules.insert(name);
      }
      for (const auto& [name, board] : state.boards) {
        if (board.controller() != options_.config.name) continue;
        assignments[name] = {
            true, board.soak_id(),
            !board.job().empty() && state.jobs.at(board.job()).cancelled(),
            !board.quarantine().empty(), board.reset()};
      }
      for (const auto& [id, job] : state.jobs)
        reports_due |= job.reporter() == options_.config.name;
      return absl::OkStatus();
    }));
    // Only now is a lease durable, and may a board hear of it.
    for (const auto& [name, driver] : drivers_)
      driver->Assign(assignments[name]);
    if (reports_due) reporter_.Notify();
    for (const auto& [name, status] : submitted) {
      if (!status.ok()) {
        context_.log(
            absl::StrCat("schedule ", name, ": ", Printable(status.message())));
      }
      submissions_.erase(name);
    }
    StartSubmissions(pending_schedules);
    return absl::OkStatus();
  }

  // The results of the submissions that have ended, by schedule.
  std::map<std::string, absl::Status> CollectSubmissions() const {
    std::map<std::string, absl::Status> results;
    for (const auto& [name, result] : submissions_) {
      if (result.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
        results[name] = result.get();
    }
    return results;
  }

  void StartSubmissions(const std::set<std::string>& pending) {
    for (const ScheduleConfig& schedule : options_.config.schedules) {
      if (pending.contains(schedule.name) &&
          !submissions_.contains(schedule.name)) {
        submissions_[schedule.name] =
            std::async(std::launch::async, options_.submit_schedule, schedule);
      }
    }
  }

  const ControllerOptions options_;
  DriverContext context_;
  std::map<std::string, std::unique_ptr<Driver>> drivers_;
  std::map<std::string, Sighting> sightings_;
  std::map<std::string, std::shared_future<absl::Status>> submissions_;
  Reporter reporter_{context_.store, *this, options_};
  std::atomic<bool> stopping_ = false;
  std::thread tick_thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LabApi>> StartController(
    LabStore& store, ControllerOptions options) {
  auto controller = std::make_unique<Controller>(store, std::move(options));
  KILN_RETURN_IF_ERROR(controller->Start());
  return controller;
}

}  // namespace kiln::farm
