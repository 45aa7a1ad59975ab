#ifndef KILN_FARM_MUTATION_KIND_H_
#define KILN_FARM_MUTATION_KIND_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/mutation/trial.h"

namespace kiln::mutation {

// One run's damage and its result. docs/mutation-testing.md defines `matters`
// and `cause_patterns` for each kind.
struct Observation {
  // The damage and its true effect.
  std::string description;
  // Never computed from Kiln's verdict or report.
  bool matters = false;
  // Regular expressions, which the explanation must all match.
  std::vector<std::string> cause_patterns;
  Outcome outcome;
};

struct Kind {
  std::string_view name;
  // Damages the trial and runs it.
  absl::StatusOr<Observation> (*run)(Trial& trial);
  bool is_healthy = false;
};

// Damage to the weights, the flags or the data.
std::vector<Kind> GetModelKinds();
// Damage to a runner's outputs, its speed or its process.
std::vector<Kind> GetRunnerKinds();
// Damage to the board's clock, journal, sensors or power.
std::vector<Kind> GetBoardKinds();
// No damage.
std::vector<Kind> GetHealthyKinds();

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_KIND_H_
