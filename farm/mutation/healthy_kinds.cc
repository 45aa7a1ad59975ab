#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "farm/mutation/kind.h"

namespace kiln::mutation {
namespace {

absl::StatusOr<Observation> RunHealthy(Trial& trial, std::string description) {
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.Run());
  return Observation{.description = std::move(description),
                     .outcome = std::move(outcome)};
}

absl::StatusOr<Observation> RunHealthyCompiled(Trial& trial) {
  if (trial.GetVariant(2) == 0) return RunHealthy(trial, "compiled by qualify");
  trial.inputs().artifact_network = trial.network();
  return RunHealthy(trial, "compiled beforehand");
}

absl::StatusOr<Observation> RunHealthyUntagged(Trial& trial) {
  trial.UseUntaggedSource();
  return RunHealthy(trial, "no metadata");
}

absl::StatusOr<Observation> RunHealthyRunner(Trial& trial) {
  trial.UseRunner();
  return RunHealthy(trial, "int8 weights on a runner");
}

absl::StatusOr<Observation> RunHealthyPaced(Trial& trial) {
  const std::string fps = absl::StrCat(trial.random().DrawInt(10, 40));
  trial.UseRunner();
  trial.inputs().duration = absl::Seconds(3);
  trial.inputs().flags.append_range(Arguments{"--fps", fps});
  return RunHealthy(trial, "a runner at --fps " + fps);
}

absl::StatusOr<Observation> RunHealthyRelease(Trial& trial) {
  Random& random = trial.random();
  const int base_millicelsius = random.DrawInt(40'000, 75'000);
  const auto update = [&](int /*entry_count*/) -> absl::Status {
    KILN_RETURN_IF_ERROR(trial.lab().WriteKernelFile(
        kTemperatureFile,
        absl::StrCat(base_millicelsius + random.DrawInt(0, 5000))));
    return trial.lab().WriteKernelFile(
        kMemoryFile, FormatMemoryInfo(kAvailableMib + random.DrawNormal(10)));
  };
  KILN_ASSIGN_OR_RETURN(Outcome outcome, trial.RunSimulatedRelease(update));
  return Observation{.description = "72 simulated hours with noisy sensors",
                     .outcome = std::move(outcome)};
}

}  // namespace

std::vector<Kind> GetHealthyKinds() {
  std::vector<Kind> kinds = {{"healthy_compiled", RunHealthyCompiled},
                             {"healthy_untagged", RunHealthyUntagged},
                             {"healthy_runner", RunHealthyRunner},
                             {"healthy_paced", RunHealthyPaced},
                             {"healthy_release", RunHealthyRelease}};
  for (Kind& kind : kinds) kind.is_healthy = true;
  return kinds;
}

}  // namespace kiln::mutation
