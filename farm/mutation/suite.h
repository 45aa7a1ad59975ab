#ifndef KILN_FARM_MUTATION_SUITE_H_
#define KILN_FARM_MUTATION_SUITE_H_

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "farm/mutation/kind.h"
#include "farm/mutation/trial.h"

namespace kiln::mutation {

std::vector<Kind> GetAllKinds();
// The error lists the kinds.
absl::StatusOr<Kind> FindKind(std::string_view name);

enum class Grade : uint8_t {
  // Mutants that matter.
  kNamed,
  kUnnamed,
  kEscaped,
  // Mutants that do not.
  kMinorPassed,
  kMinorRejected,
  // Healthy runs.
  kHealthyPassed,
  kHealthyInconclusive,
  kHealthyFailed,
  // The run timed out, or the suite could not set it up.
  kSuiteError,
};

Grade ComputeGrade(const Kind& kind, const Observation& observation);

struct RunSpec {
  Kind kind;
  int seed = 0;
};

struct RunResult {
  RunSpec spec;
  Grade grade = Grade::kSuiteError;
  Observation observation;
};

// Runs `job_count` qualifications at a time, each in a numbered subdirectory of
// `directory`. Only the subdirectories of unexpected results are kept.
// `on_result` is called for each run as it ends, by one thread at a time.
std::vector<RunResult> RunSuite(
    const Fixture& fixture, std::span<const RunSpec> specs, int job_count,
    const std::filesystem::path& directory,
    absl::FunctionRef<void(const RunResult&)> on_result);

// One line of tab-separated fields: grade, kind, seed, verdict, damage and
// explanation.
std::string FormatResult(const RunResult& result);
// Markdown tables of the number of runs with each grade.
std::string FormatSummary(std::span<const RunResult> results);

// No mutant that matters passes, 95% of them are named, at most 1% of the
// healthy runs fail, and every run has a result.
bool MeetsTargets(std::span<const RunResult> results);

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_SUITE_H_
