#include "farm/qualification/plan.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/folder.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "farm/analysis/feasibility.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/limits.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

using absl::ToInt64Microseconds;

constexpr double kDefaultTolerance = 0.1;

std::vector<std::string_view> Items(std::string_view list) {
  return absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty());
}

absl::StatusOr<int64_t> Microseconds(std::string_view flag,
                                     std::string_view text) {
  KILN_ASSIGN_OR_RETURN(const absl::Duration time,
                        About(flag, ParseDuration(text)));
  return ToInt64Microseconds(time);
}

absl::Status AddPhases(std::string_view list, SoakSpec& spec) {
  const std::map<std::string_view, Phase::Kind> kinds = {
      {"steady", Phase::STEADY},
      {"cpu", Phase::CPU_CONTENTION},
      {"memory", Phase::MEMORY_CONTENTION},
      {"reload", Phase::RELOAD}};
  for (const std::string_view item : Items(list)) {
    const std::vector<std::string_view> parts = absl::StrSplit(item, ':');
    KILN_REQUIRE(parts.size() == 2 && kinds.contains(parts[0]), "--phases: \"",
                 item,
                 "\" is not steady, cpu, memory or reload with a duration, as "
                 "in steady:50m,cpu:10m");
    KILN_ASSIGN_OR_RETURN(const int64_t length,
                          Microseconds("--phases", parts[1]));
    Phase& phase = *spec.add_phases();
    phase.set_kind(kinds.at(parts[0]));
    phase.set_duration_us(length);
  }
  return absl::OkStatus();
}

absl::Status AddCpus(std::string_view list, SoakSpec& spec) {
  std::set<int> cpus;
  for (const std::string_view item : Items(list)) {
    const std::vector<std::string_view> ends = absl::StrSplit(item, '-');
    int first = 0, last = 0;
    KILN_REQUIRE(ends.size() <= 2 && absl::SimpleAtoi(ends[0], &first) &&
                     absl::SimpleAtoi(ends.back(), &last) && first <= last &&
                     last < CPU_SETSIZE,
                 "--cpus: \"", item, "\" is not a CPU or a range such as 4-7");
    while (first <= last) cpus.insert(first++);
  }
  spec.mutable_cpus()->Assign(cpus.begin(), cpus.end());
  return absl::OkStatus();
}

// Sixty windows for a short soak, and 8,640 for a long one.
absl::Duration WindowFor(absl::Duration duration) {
  return std::max(
      std::clamp(duration / 60, absl::Milliseconds(100), absl::Seconds(10)),
      std::min(duration / 8640, absl::Minutes(5)));
}

absl::Status CheckArtifact(const QualificationRequest& request) {
  const int pictures = request.soak.GetEvaluationImageCount();
  KILN_REQUIRE(pictures >= 0 && pictures <= kMaxPictures,
               "--eval-pictures must be from 0 to ", kMaxPictures);
  if (request.runner == kKilnRunner) {
    KILN_REQUIRE(Ending(request.artifact) != ".onnx", request.artifact.string(),
                 ": is not a .kiln file; add --runner onnxruntime");
    return absl::OkStatus();
  }
  KILN_REQUIRE(!request.artifact.empty() || request.is_delegated, "--runner ",
               request.runner, " needs --artifact, a file that it can run");
  KILN_REQUIRE(pictures > 0 && request.soak.tolerance != 0, "--runner ",
               request.runner,
               " is judged by --eval-pictures and --tolerance, so neither can "
               "be 0");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SoakPlan> PlanSoak(const QualificationRequest& request) {
  const absl::Duration duration =
      request.duration.value_or(absl::ZeroDuration());
  const SoakSettings& soak = request.soak;
  SoakPlan plan;
  KILN_ASSIGN_OR_RETURN(plan.policy, ChoosePolicy(request.policy, duration));
  SoakSpec& spec = plan.spec;
  spec.set_duration_us(ToInt64Microseconds(duration));
  int64_t warmup_us =
      ToInt64Microseconds(std::min(duration / 10, absl::Minutes(1)));
  if (!soak.warmup.empty()) {
    KILN_ASSIGN_OR_RETURN(warmup_us, Microseconds("--warmup", soak.warmup));
  }
  spec.set_warmup_us(warmup_us);
  spec.set_window_us(ToInt64Microseconds(WindowFor(duration)));
  // A simulator may compile the model again each time that it loads it.
  spec.set_watchdog_us(ToInt64Microseconds(
      request.SimulatesNpu() ? kMaxWatchdog : plan.policy.watchdog));
  KILN_ASSIGN_OR_RETURN(const int64_t every_us,
                        Microseconds("--eval-every", soak.evaluation_interval));
  spec.set_evaluate_every_us(every_us);
  spec.set_threads(request.compile.options.threads);
  spec.set_runner(request.runner);
  if (request.runner != kKilnRunner) {
    const std::optional<double> tolerance = soak.tolerance;
    spec.set_tolerance(tolerance.value_or(kDefaultTolerance));
    spec.set_results_only(!tolerance);
  }
  for (const std::string_view name :
       absl::StrSplit(soak.excluded_sensors, ',', absl::SkipWhitespace()))
    spec.add_excluded_sensors(Printable(absl::StripAsciiWhitespace(name)));
  spec.set_fps(soak.fps);
  spec.set_governor_celsius(soak.governor_celsius);
  spec.set_abort_celsius(soak.abort_celsius);
  spec.set_max_crashes(soak.max_crashes);
  for (const std::filesystem::path& file : soak.companions)
    spec.add_companions()->set_name(Printable(file.stem().string()));
  KILN_RETURN_IF_ERROR(AddPhases(soak.phases, spec));
  KILN_RETURN_IF_ERROR(AddCpus(soak.cpus, spec));
  KILN_RETURN_IF_ERROR(CheckSettings(spec));
  KILN_RETURN_IF_ERROR(CheckArtifact(request));
  KILN_RETURN_IF_ERROR(
      CheckFeasibility(plan.policy, spec, soak.GetEvaluationImageCount() > 0));

  for (const std::string_view tag : Items(request.lab.boards)) {
    KILN_RETURN_IF_ERROR(CheckName("tag", tag));
    plan.order.add_tags(tag);
  }
  plan.order.set_board_count(request.lab.board_count);
  plan.order.set_priority(request.lab.priority);
  plan.order.set_runner(request.runner);
  *plan.order.mutable_requirements() = GetBoardRequirements(plan.policy, spec);
  plan.order.set_baseline(request.lab.baseline_job);
  return plan;
}

}  // namespace kiln::farm
