#include "farm/protocol/checks.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/file.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

absl::Status CheckTime(std::string_view what, int64_t microseconds,
                       absl::Duration least, absl::Duration most) {
  const absl::Duration time = absl::Microseconds(microseconds);
  KILN_REQUIRE(time >= least && time <= most, what, " must be from ",
               absl::FormatDuration(least), " to ", absl::FormatDuration(most));
  return absl::OkStatus();
}

// Zero switches each of these off.
absl::Status CheckOptional(std::string_view flag, double value, double least,
                           double most) {
  KILN_REQUIRE(value == 0 || (value >= least && value <= most), flag,
               " must be from ", least, " to ", most);
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckName(std::string_view what, std::string_view name) {
  const auto allowed = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '.' || letter == '-' ||
           letter == '_';
  };
  KILN_REQUIRE(!name.empty() && name.size() <= 64 &&
                   absl::ascii_isalnum(name[0]) &&
                   std::ranges::all_of(name, allowed),
               "\"", Printable(name.substr(0, 80)), "\" cannot name a ", what,
               "; use up to 64 letters, digits, dots, dashes and underscores");
  return absl::OkStatus();
}

absl::Status CheckHash(std::string_view sha256) {
  KILN_REQUIRE(sha256.size() == 64 &&
                   sha256.find_first_not_of("0123456789abcdef") == sha256.npos,
               "content must be named by its SHA-256");
  return absl::OkStatus();
}

absl::Status CheckChunk(const Chunk& chunk) {
  const int64_t size = chunk.data().size();
  KILN_REQUIRE(chunk.total_bytes() > 0 &&
                   chunk.total_bytes() <= kMaxFileBytes &&
                   size <= kChunkBytes && chunk.offset() >= 0 &&
                   chunk.offset() <= chunk.total_bytes() - size,
               "a chunk lies outside its file, or the file is over 2 GiB");
  return CheckHash(chunk.sha256());
}

absl::Status CheckSettings(const SoakSpec& spec) {
  constexpr absl::Duration kLeast = absl::Milliseconds(10);
  KILN_RETURN_IF_ERROR(
      CheckTime("--duration", spec.duration_us(), kMinSoak, kMaxSoak));
  KILN_RETURN_IF_ERROR(CheckTime("--warmup", spec.warmup_us(), {}, kMaxSoak));
  KILN_RETURN_IF_ERROR(
      CheckTime("a window", spec.window_us(), kLeast, absl::Hours(1)));
  KILN_RETURN_IF_ERROR(
      CheckTime("the watchdog", spec.watchdog_us(), kLeast, kMaxWatchdog));
  KILN_RETURN_IF_ERROR(
      CheckTime("--eval-every", spec.evaluate_every_us(), kMinSoak, kMaxSoak));
  KILN_RETURN_IF_ERROR(CheckName("runner", spec.runner()));
  KILN_RETURN_IF_ERROR(
      CheckOptional("--threads", spec.threads(), 1, kMaxThreads));
  KILN_RETURN_IF_ERROR(CheckOptional("--fps", spec.fps(), 0.01, 100'000));
  KILN_RETURN_IF_ERROR(CheckOptional("--tolerance", spec.tolerance(), 0, 1));
  KILN_RETURN_IF_ERROR(
      CheckOptional("--governor", spec.governor_celsius(), 1, 150));
  KILN_RETURN_IF_ERROR(
      CheckOptional("--abort-at", spec.abort_celsius(), 1, 150));
  KILN_RETURN_IF_ERROR(
      CheckOptional("--max-crashes", spec.max_crashes(), 0, 1000));
  KILN_REQUIRE(spec.abort_celsius() == 0 ||
                   spec.governor_celsius() < spec.abort_celsius(),
               "--governor must be below --abort-at");
  KILN_REQUIRE(spec.phases_size() <= kMaxPhases, "--phases takes at most ",
               kMaxPhases);
  for (const Phase& phase : spec.phases()) {
    KILN_REQUIRE(Phase::Kind_IsValid(phase.kind()), "a phase is unknown here");
    KILN_RETURN_IF_ERROR(CheckTime("each of --phases", phase.duration_us(),
                                   absl::Milliseconds(100), kMaxSoak));
  }
  KILN_REQUIRE(spec.cpus_size() <= CPU_SETSIZE &&
                   std::ranges::all_of(
                       spec.cpus(),
                       [](int cpu) { return cpu >= 0 && cpu < CPU_SETSIZE; }),
               "--cpus must be from 0 to ", CPU_SETSIZE - 1);
  KILN_REQUIRE(spec.companions_size() <= kMaxCompanions,
               "--beside takes at most ", kMaxCompanions, " models");
  return absl::OkStatus();
}

absl::Status CheckSpec(const SoakSpec& spec) {
  KILN_RETURN_IF_ERROR(CheckSettings(spec));
  KILN_RETURN_IF_ERROR(CheckHash(spec.model_sha256()));
  KILN_RETURN_IF_ERROR(CheckHash(spec.contract_sha256()));
  KILN_REQUIRE(!spec.frames().empty() && spec.frames_size() <= kMaxGoldenFrames,
               "a soak needs 1 to ", kMaxGoldenFrames, " frames");
  for (const GoldenFrame& frame : spec.frames()) {
    KILN_RETURN_IF_ERROR(CheckHash(frame.sha256()));
    if (spec.tolerance() > 0) {
      KILN_RETURN_IF_ERROR(CheckHash(frame.outputs_sha256()));
    }
  }
  for (const Companion& companion : spec.companions()) {
    KILN_RETURN_IF_ERROR(CheckHash(companion.model_sha256()));
    KILN_RETURN_IF_ERROR(CheckHash(companion.contract_sha256()));
    KILN_REQUIRE(companion.digests_size() == spec.frames_size(),
                 "each model needs a digest for each frame");
  }
  KILN_REQUIRE(spec.ByteSizeLong() <= 64 << 10, "a soak's plan is too large");
  return spec.pictures_sha256().empty() ? absl::OkStatus()
                                        : CheckHash(spec.pictures_sha256());
}

}  // namespace kiln::farm
