// Runs the mutation suite; see docs/mutation-testing.md.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <filesystem>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "base/flags/command_line.h"
#include "base/staging_directory.h"
#include "base/status.h"
#include "farm/mutation/suite.h"

namespace kiln::mutation {
namespace {

constexpr int kMutantSeedCount = 16;
constexpr int kHealthySeedCount = 20;

struct SuiteFlags {
  Programs programs;
  std::string kind_names;
  int first_seed = 0;
  std::optional<int> seed_count;
  int job_count = 4;
  std::filesystem::path directory = "/dev/shm";
};

// Ordered by seed, so that an interrupted suite has sampled every kind.
absl::StatusOr<std::vector<RunSpec>> ListRuns(const SuiteFlags& flags) {
  std::vector<Kind> kinds;
  for (const std::string_view name :
       absl::StrSplit(flags.kind_names, ',', absl::SkipEmpty())) {
    KILN_ASSIGN_OR_RETURN(kinds.emplace_back(),
                          About("--kinds", FindKind(name)));
  }
  if (kinds.empty()) kinds = GetAllKinds();
  std::vector<RunSpec> specs;
  for (int i = 0; i < flags.seed_count.value_or(kHealthySeedCount); ++i) {
    for (const Kind& kind : kinds) {
      if (flags.seed_count || kind.is_healthy || i < kMutantSeedCount)
        specs.push_back({.kind = kind, .seed = flags.first_seed + i});
    }
  }
  return specs;
}

// Of this process and all that it has started, which must have ended.
double MeasureCpuSeconds() {
  while (wait(nullptr) > 0) continue;
  absl::Duration total;
  for (const int scope : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage = {};
    getrusage(scope, &usage);
    total += absl::DurationFromTimeval(usage.ru_utime) +
             absl::DurationFromTimeval(usage.ru_stime);
  }
  return absl::ToDoubleSeconds(total);
}

absl::Status RunCommand(const SuiteFlags& flags, bool& meets_targets) {
  KILN_ASSIGN_OR_RETURN(const std::vector<RunSpec> specs, ListRuns(flags));
  KILN_ASSIGN_OR_RETURN(const auto fixture, Fixture::Create(flags.programs));
  KILN_ASSIGN_OR_RETURN(StagingDirectory directory,
                        StagingDirectory::CreateNumbered(
                            absolute(flags.directory), "kiln-mutants"));
  // Adopts the children of killed agents, to count their CPU time.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::cout << absl::StrFormat(
      "%d runs. The detector's mAP50-95 is %.3f, and the classifier's top-1 "
      "%.3f.\n",
      specs.size(), fixture->detector_oracle.healthy_score().overall,
      fixture->classifier_oracle.healthy_score().overall);
  const std::vector<RunResult> results =
      RunSuite(*fixture, specs, flags.job_count, directory.path(),
               [](const RunResult& result) {
                 std::cout << FormatResult(result) << "\n" << std::flush;
               });
  if (!is_empty(directory.path())) directory.Keep();
  meets_targets = MeetsTargets(results);
  std::cout << absl::StrFormat("\n%sCPU time: %.0f s\nThe targets are %s.\n",
                               FormatSummary(results), MeasureCpuSeconds(),
                               meets_targets ? "met" : "NOT met");
  return absl::OkStatus();
}

}  // namespace
}  // namespace kiln::mutation

int main(int argc, char** argv) {
  kiln::mutation::SuiteFlags flags;
  kiln::Parameters parameters;
  parameters.Add("--kinds", &flags.kind_names,
                 "The kinds to run, separated by commas (default: all)");
  parameters.Add("--first-seed", &flags.first_seed, "The first seed")
      .Within(0, 1e9);
  parameters
      .Add("--seed-count", &flags.seed_count,
           "How many seeds each kind gets (default: 16, or 20 if healthy)")
      .Within(1, 10'000);
  parameters.Add("--jobs", &flags.job_count, "How many runs overlap")
      .Within(1, 256);
  parameters.Add("--directory", &flags.directory,
                 "Where runs work, and unexpected ones are kept");
  parameters.Add("--kiln", &flags.programs.kiln, "The kiln program to test");
  parameters.Add("--agent", &flags.programs.agent,
                 "The kiln-agent program for the labs");
  parameters.Add("--runner-library", &flags.programs.runner,
                 "The suite's runner");
  bool meets_targets = true;
  const int exit_status = kiln::RunMain(
      {.name = "mutate",
       .summary = "Damages qualifications, and counts those that still pass. "
                  "Exits with 1 if a target is missed.",
       .example = "mutate --kinds names,journal --first-seed 7 --seed-count 1",
       .parameters = &parameters},
      argc, argv,
      [&] { return kiln::mutation::RunCommand(flags, meets_targets); });
  return meets_targets ? exit_status : 1;
}
