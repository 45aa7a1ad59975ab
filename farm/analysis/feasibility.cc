#include "farm/analysis/feasibility.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "farm/analysis/board_gates.h"
#include "farm/protocol/fit.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

// The part of the duration outside planned contention.
double GetSteadySeconds(const SoakSpec& spec) {
  int64_t cycle_us = 0;
  for (const Phase& phase : spec.phases()) cycle_us += phase.duration_us();
  if (cycle_us == 0) return spec.duration_us() / 1e6;
  const int64_t cycle_count = spec.duration_us() / cycle_us;
  int64_t remainder_us = spec.duration_us() % cycle_us;
  int64_t steady_us = 0;
  for (const Phase& phase : spec.phases()) {
    const int64_t partial_us = std::min(remainder_us, phase.duration_us());
    remainder_us -= partial_us;
    if (!IsContention(phase.kind()))
      steady_us += cycle_count * phase.duration_us() + partial_us;
  }
  return steady_us / 1e6;
}

// The evidence that one gate needs.
struct EvidenceMinimum {
  std::string_view key;
  bool applies = false;
  // Whether planned contention does not count.
  bool steady_only = true;
  int frame_count = 0;
  int hours = 0;
};

absl::Status CheckEvidence(const EvidenceMinimum& minimum,
                           const SoakSpec& spec) {
  if (!minimum.applies) return absl::OkStatus();
  const double total_s = spec.duration_us() / 1e6;
  const double seconds = minimum.steady_only ? GetSteadySeconds(spec) : total_s;
  const std::string available =
      absl::StrCat(DurationText(seconds),
                   seconds < total_s ? " outside the contention --phases" : "");
  KILN_REQUIRE(seconds > 0, minimum.key,
               " needs a steady phase, and --phases leaves none");
  KILN_REQUIRE(seconds >= minimum.hours * kHourSeconds, minimum.key, " needs ",
               minimum.hours, " h, and --duration gives ", available);
  const double frame_count = std::ceil(seconds * spec.fps());
  KILN_REQUIRE(spec.fps() == 0 || frame_count >= minimum.frame_count,
               minimum.key, " needs ", minimum.frame_count,
               " frames, and --fps ", spec.fps(), " gives ", frame_count,
               " in ", available);
  return absl::OkStatus();
}

absl::Status CheckPolicyKeys(const Policy& policy, const SoakSpec& spec,
                             bool has_evaluations) {
  const double duration_s = spec.duration_us() / 1e6;
  const double min_duration_s = absl::ToDoubleSeconds(policy.min_duration);
  KILN_REQUIRE(duration_s >= kMinCoverage * min_duration_s, "min_duration is ",
               DurationText(min_duration_s), ", and --duration is ",
               DurationText(duration_s));
  KILN_REQUIRE(has_evaluations || !policy.max_score_spread_percent,
               "max_score_spread_percent needs evaluations, and "
               "--eval-pictures is 0");
  const bool paced = spec.fps() > 0;
  KILN_REQUIRE(!paced || policy.min_fps.value_or(0) <= spec.fps(),
               "min_fps is ", policy.min_fps.value_or(0),
               ", and --fps limits the rate to ", spec.fps());
  KILN_REQUIRE(!paced || policy.min_fps_percent.value_or(0) <= 100,
               "min_fps_percent is over 100, and --fps limits the rate");
  const EvidenceMinimum minimums[] = {
      {"max_p99_ms", policy.max_p99_ms.has_value(), false, kMinP99Frames},
      {"max_p99_medians", policy.max_p99_medians && !policy.max_p99_ms, true,
       kMinP99Frames},
      {"max_p999_ms", policy.max_p999_ms.has_value(), false, kMinP999Frames},
      {"max_p999_medians", policy.max_p999_medians && !policy.max_p999_ms, true,
       kMinP999Frames},
      {"max_jitter_ms", policy.max_jitter_ms.has_value(), true, kMinP99Frames},
      {"max_jitter_percent", policy.max_jitter_percent.has_value(), true,
       kMinP99Frames},
      {"max_deadline_miss_percent",
       policy.max_deadline_miss_percent.has_value(), !policy.deadline_ms,
       kMinP99Frames},
      {.key = "min_fps_percent",
       .applies = policy.min_fps_percent && !policy.min_fps,
       .hours = paced ? 0 : kMinDriftHours},
      {.key = "max_drift_percent",
       .applies = policy.max_drift_percent.has_value(),
       .hours = kMinDriftHours},
      {.key = "max_memory_growth_mib_per_hour",
       .applies = policy.max_memory_growth_mib_per_hour.has_value(),
       .steady_only = false,
       .hours = kMinMemoryHours}};
  for (const EvidenceMinimum& minimum : minimums)
    KILN_RETURN_IF_ERROR(CheckEvidence(minimum, spec));
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckFeasibility(const Policy& policy, const SoakSpec& spec,
                              bool has_evaluations) {
  return About(
      absl::StrCat("this soak cannot pass the ", policy.name, " policy"),
      CheckPolicyKeys(policy, spec, has_evaluations));
}

BoardRequirements GetBoardRequirements(const Policy& policy,
                                       const SoakSpec& spec) {
  BoardRequirements requirements;
  const auto name_key = [&](std::string_view key) {
    return absl::StrCat("the ", policy.name, " policy's ", key);
  };
  const auto add_limit = [&](double celsius, const std::string& source) {
    requirements.set_temperature_needed_by(source);
    if (requirements.has_max_celsius() && requirements.max_celsius() < celsius)
      return;
    requirements.set_max_celsius(celsius);
    requirements.set_max_celsius_set_by(source);
  };
  if (spec.governor_celsius() > 0)
    requirements.set_temperature_needed_by("--governor");
  if (spec.abort_celsius() > 0) add_limit(spec.abort_celsius(), "--abort-at");
  if (policy.max_temperature_c)
    add_limit(*policy.max_temperature_c, name_key("max_temperature_c"));
  if (policy.max_throttled_percent)
    requirements.set_throttling_needed_by(name_key("max_throttled_percent"));
  requirements.set_real_hardware(policy.release);
  requirements.set_real_clock(!spec.companions().empty());
  requirements.set_disk_bytes(EstimateRecordingBytes(spec));
  *requirements.mutable_excluded_sensors() = spec.excluded_sensors();
  return requirements;
}

}  // namespace kiln::farm
