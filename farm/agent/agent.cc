#include "farm/agent/agent.h"

#include <malloc.h>
#include <sys/stat.h>

#include <algorithm>
#include <iostream>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "base/directory_lock.h"
#include "base/folder.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "base/thread_pool.h"
#include "farm/agent/supervisor.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/fit.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"
#include "farm/soak/blob_cache.h"
#include "farm/soak/blobs.h"

namespace kiln::farm {
namespace {

class Agent : public AgentApi {
 public:
  explicit Agent(AgentOptions options)
      : options_(std::move(options)), blobs_(options_.state_folder / "blobs") {}

  absl::Status Open() {
    KILN_ASSIGN_OR_RETURN(
        lock_, DirectoryLock::Acquire(options_.state_folder, "agent"));
    offline_timer_ =
        std::make_unique<OfflineTimer>(options_.state_folder / "offline");
    if (!Exists(journal_file_)) return absl::OkStatus();
    auto journal = Journal::Open(journal_file_);
    if (journal.ok()) {
      Adopt(*std::move(journal), /*resumed=*/true);
    } else {
      // The controller will find the soak gone, and blame the lab.
      std::cerr << "kiln-agent: " << journal.status().message() << "\n";
    }
    return absl::OkStatus();
  }

 private:
  // Afresh each time, since drivers come late and governors are changed.
  Description Survey(const SoakSpec& spec = {}) const {
    Description description =
        Sensors(options_.profile, options_.root).Describe();
    MergeSimulation(DescribeSimulation(options_), *description.mutable_board());
    const auto& excluded = spec.excluded_sensors();
    ExcludeSensors(std::vector(excluded.begin(), excluded.end()), description);
    return description;
  }

  // A new soak replaces the journal, and may evict the cached blobs.
  std::optional<int64_t> MeasureUsableDiskBytes() const {
    std::error_code error;
    int64_t bytes =
        std::filesystem::space(options_.state_folder, error).available;
    if (error) return std::nullopt;
    const auto add_file = [&](const std::filesystem::path& file) {
      struct stat info{};
      if (lstat(file.c_str(), &info) == 0) bytes += info.st_size;
    };
    add_file(journal_file_);
    for (std::filesystem::directory_iterator blob(blobs_.folder(), error);
         !error && blob != end(blob); blob.increment(error))
      add_file(blob->path());
    return bytes;
  }

  absl::StatusOr<Description> Describe(absl::Duration) override {
    Description description;
    std::unique_lock lock(mutex_);
    const std::string soak_id = journal_ ? journal_->spec().id() : "";
    if (auto readings = journal_ ? supervisor_->readings() : std::nullopt) {
      *description.mutable_board() = journal_->GetMergedBoard();
      *description.mutable_readings() = *std::move(readings);
      lock.unlock();
    } else {
      lock.unlock();
      description = Survey();
    }
    description.set_protocol_version(kProtocolVersion);
    description.set_soak_id(soak_id);
    if (const std::optional<int64_t> bytes = MeasureUsableDiskBytes())
      description.set_disk_bytes(*bytes);
    description.set_model_sha256(Printable(blobs_.Current()));
    description.set_previous_model_sha256(Printable(blobs_.Previous()));
    for (const auto& [name, library] : options_.runners)
      description.add_runners(name);
    return description;
  }

  absl::StatusOr<UploadReply> Upload(const Chunk& chunk) override {
    const std::lock_guard lock(work_);
    KILN_ASSIGN_OR_RETURN(const int64_t received, journal_
                                                      ? blobs_.Append(chunk)
                                                      : cache_.Receive(chunk));
    UploadReply reply;
    reply.set_received(received);
    return reply;
  }

  absl::StatusOr<Chunk> Download(const DownloadRequest& request) override {
    return blobs_.ReadChunk(request);
  }

  absl::Status CheckIdle() const {
    if (!journal_) return absl::OkStatus();
    return absl::FailedPreconditionError("it is busy with the soak " +
                                         journal_->spec().id());
  }

  absl::StatusOr<TraceReply> Trace(const TraceRequest& request) override {
    const std::lock_guard lock(work_);
    KILN_RETURN_IF_ERROR(CheckIdle());
    KILN_RETURN_IF_ERROR(CheckHash(request.model_sha256()));
    const auto said = RunProgram(
        {options_.program, "trace", blobs_.folder(), request.model_sha256()},
        "", kTraceTimeout);
    if (!said.ok()) return absl::InternalError(said.status().message());
    KILN_ASSIGN_OR_RETURN(const std::string bytes,
                          blobs_.Read(said->substr(said->rfind('\n') + 1)));
    TraceReply reply;
    KILN_REQUIRE(reply.ParseFromString(bytes), "the list of layers is damaged");
    return reply;
  }

  // Whether this board can do what a soak asks, now.
  absl::Status CheckFits(const SoakSpec& spec, const Description& now) const {
    KILN_RETURN_IF_ERROR(CheckIdle());
    KILN_RETURN_IF_ERROR(CheckSpec(spec));
    KILN_REQUIRE(!spec.id().empty(), "a soak needs an id");
    for (const int cpu : spec.cpus()) {
      KILN_REQUIRE(IsAvailableCpu(cpu), "--cpus: the board has no CPU ", cpu);
    }
    KILN_RETURN_IF_ERROR(CheckSensors(spec, now.board()));
    KILN_REQUIRE(options_.simulated_speed == 0 || spec.companions().empty(),
                 "--beside needs a board with a real clock");
    return absl::OkStatus();
  }

  absl::StatusOr<SelfTest> Flash(const SoakSpec& spec) override {
    const std::lock_guard lock(work_);
    absl::StatusOr<SelfTest> result = TestAndSwitchModel(spec);
    if (!journal_ && !(result.ok() && result->passed())) cache_.Trim();
    return result;
  }

  absl::StatusOr<SelfTest> TestAndSwitchModel(const SoakSpec& spec) {
    KILN_RETURN_IF_ERROR(CheckFits(spec, Survey(spec)));
    KILN_ASSIGN_OR_RETURN(SelfTest result, SuperviseSelfTest(options_, spec));
    if (result.passed())
      KILN_RETURN_IF_ERROR(blobs_.Switch(spec.model_sha256()));
    return result;
  }

  absl::StatusOr<Board> Start(const SoakSpec& spec) override {
    const std::lock_guard lock(work_);
    if (journal_ && journal_->spec().id() == spec.id())
      return journal_->GetMergedBoard();
    const Description now = Survey(spec);
    KILN_RETURN_IF_ERROR(CheckFits(spec, now));
    if (spec.model_sha256() != blobs_.Current()) {
      return absl::FailedPreconditionError("that model has not been flashed");
    }
    KILN_ASSIGN_OR_RETURN(
        auto journal,
        Journal::Create(journal_file_, BeginSoak(options_, spec, now.board())));
    // This call counts as the soak's first poll.
    offline_timer_->BeginPoll();
    offline_timer_->EndPoll();
    Adopt(std::move(journal), /*resumed=*/false);
    // What the uploads needed.
    malloc_trim(0);
    return now.board();
  }

  void Adopt(std::shared_ptr<Journal> journal, bool resumed) {
    const std::lock_guard lock(mutex_);
    journal_ = std::move(journal);
    supervisor_ = std::make_unique<Supervisor>(options_, journal_,
                                               *offline_timer_, resumed);
  }

  absl::Status CheckHolds(std::string_view id) const {
    if (journal_ && journal_->spec().id() == id) return absl::OkStatus();
    return absl::NotFoundError("the board has no such soak");
  }

  absl::StatusOr<PullReply> Pull(const PullRequest& request) override {
    std::unique_lock lock(mutex_);
    KILN_RETURN_IF_ERROR(CheckHolds(request.soak_id()));
    const std::shared_ptr<Journal> journal = journal_;
    lock.unlock();
    offline_timer_->BeginPoll();
    absl::StatusOr<PullReply> reply = journal->Pull(
        request.acknowledged(),
        std::min(absl::Microseconds(request.wait_us()), absl::Seconds(10)));
    offline_timer_->EndPoll();
    if (!reply.ok()) return reply;
    const SoakProgress progress = journal->progress();
    reply->set_reboot_count(progress.reboots());
    if (const auto clock_us = ReadSoakClockUs(options_, progress))
      reply->set_clock_us(*clock_us);
    return reply;
  }

  absl::Status Stop(const SoakName& name) override {
    const std::lock_guard lock(mutex_);
    KILN_RETURN_IF_ERROR(CheckHolds(name.id()));
    supervisor_->Stop();
    return absl::OkStatus();
  }

  absl::Status Release(const SoakName& name) override {
    const std::scoped_lock lock(work_, mutex_);
    if (!CheckHolds(name.id()).ok()) return absl::OkStatus();
    if (unlink(journal_file_.c_str()) != 0 && errno != ENOENT) {
      return absl::ErrnoToStatus(errno, journal_file_.string());
    }
    supervisor_.reset();
    journal_.reset();
    cache_.Trim();
    return absl::OkStatus();
  }

  const AgentOptions options_;
  const std::filesystem::path journal_file_ = options_.state_folder / "journal";
  std::unique_ptr<DirectoryLock> lock_;
  // Held while the state folder changes, which may take long.
  std::mutex work_;
  Blobs blobs_;
  BlobCache cache_{blobs_, options_.cache_bytes};
  std::unique_ptr<OfflineTimer> offline_timer_;
  // Changing these takes both mutexes, and reading them either.
  std::mutex mutex_;
  std::shared_ptr<Journal> journal_;
  std::unique_ptr<Supervisor> supervisor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<AgentApi>> MakeAgent(AgentOptions options) {
  auto agent = std::make_unique<Agent>(std::move(options));
  KILN_RETURN_IF_ERROR(agent->Open());
  return agent;
}

}  // namespace kiln::farm
