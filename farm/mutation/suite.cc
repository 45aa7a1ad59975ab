#include "farm/mutation/suite.h"

#include <regex.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"

namespace kiln::mutation {
namespace {

// In the order of Grade.
constexpr std::array kGradeNames = {"named",
                                    "UNNAMED",
                                    "ESCAPED",
                                    "minor-passed",
                                    "minor-rejected",
                                    "healthy-passed",
                                    "HEALTHY-INCONCLUSIVE",
                                    "HEALTHY-FAILED",
                                    "SUITE-ERROR"};

bool MatchesPattern(const std::string& text, const std::string& pattern) {
  regex_t regex;
  CHECK_EQ(regcomp(&regex, pattern.c_str(), REG_EXTENDED | REG_ICASE), 0);
  const bool matches = regexec(&regex, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&regex);
  return matches;
}

RunResult RunTrial(const Fixture& fixture, const RunSpec& spec,
                   const std::filesystem::path& directory) {
  const auto trial =
      std::make_unique<Trial>(fixture, spec.kind.name, spec.seed, directory);
  absl::StatusOr<Observation> observation = spec.kind.run(*trial);
  RunResult result = {.spec = spec};
  if (observation.ok()) {
    result.grade = ComputeGrade(spec.kind, *observation);
    result.observation = *std::move(observation);
  } else {
    result.observation.outcome.explanation = observation.status().message();
  }
  return result;
}

bool IsExpected(Grade grade) {
  return grade == Grade::kNamed || grade == Grade::kMinorPassed ||
         grade == Grade::kMinorRejected || grade == Grade::kHealthyPassed;
}

// Counts all kinds if `kind_name` is empty.
int64_t CountGrade(std::span<const RunResult> results, Grade grade,
                   std::string_view kind_name = "") {
  return std::ranges::count_if(results, [&](const RunResult& result) {
    return result.grade == grade &&
           (kind_name.empty() || result.spec.kind.name == kind_name);
  });
}

using Column = std::pair<const char*, Grade>;

// Has a row for each kind with such grades, and one for their sum.
std::string FormatTable(std::span<const RunResult> results,
                        const std::vector<Column>& columns) {
  std::string table = "| Kind |";
  std::string rule = "|---|";
  for (const auto& [title, grade] : columns) {
    absl::StrAppend(&table, " ", title, " |");
    rule += "---|";
  }
  absl::StrAppend(&table, "\n", rule, "\n");
  const auto add_row = [&](std::string row, std::string_view kind_name) {
    int64_t total = 0;
    for (const auto& [title, grade] : columns) {
      const int64_t count = CountGrade(results, grade, kind_name);
      absl::StrAppend(&row, " ", count, " |");
      total += count;
    }
    if (total > 0) absl::StrAppend(&table, row, "\n");
  };
  for (const Kind& kind : GetAllKinds())
    add_row(absl::StrCat("| `", kind.name, "` |"), kind.name);
  add_row("| All |", "");
  return table;
}

}  // namespace

std::vector<Kind> GetAllKinds() {
  std::vector<Kind> kinds = GetModelKinds();
  kinds.append_range(GetRunnerKinds());
  kinds.append_range(GetBoardKinds());
  kinds.append_range(GetHealthyKinds());
  return kinds;
}

absl::StatusOr<Kind> FindKind(std::string_view name) {
  std::string names;
  for (const Kind& kind : GetAllKinds()) {
    if (kind.name == name) return kind;
    absl::StrAppend(&names, names.empty() ? "" : ", ", kind.name);
  }
  return Invalid("\"", name, "\" is not one of ", names);
}

Grade ComputeGrade(const Kind& kind, const Observation& observation) {
  const Outcome& outcome = observation.outcome;
  const bool passed = outcome.verdict == "PASS";
  if (kind.is_healthy) {
    if (outcome.verdict == "INCONCLUSIVE") return Grade::kHealthyInconclusive;
    return passed ? Grade::kHealthyPassed : Grade::kHealthyFailed;
  }
  if (!observation.matters)
    return passed ? Grade::kMinorPassed : Grade::kMinorRejected;
  if (passed) return Grade::kEscaped;
  const bool is_named = std::ranges::all_of(
      observation.cause_patterns, [&](const std::string& pattern) {
        return MatchesPattern(outcome.explanation, pattern);
      });
  return is_named ? Grade::kNamed : Grade::kUnnamed;
}

std::vector<RunResult> RunSuite(
    const Fixture& fixture, std::span<const RunSpec> specs, int job_count,
    const std::filesystem::path& directory,
    absl::FunctionRef<void(const RunResult&)> on_result) {
  std::vector<RunResult> results(specs.size());
  std::atomic<size_t> next_index = 0;
  std::mutex mutex;
  const auto run_jobs = [&] {
    for (size_t i = next_index++; i < specs.size(); i = next_index++) {
      const std::filesystem::path run_directory = directory / std::to_string(i);
      RunResult& result = results[i];
      result = RunTrial(fixture, specs[i], run_directory);
      if (IsExpected(result.grade)) {
        std::error_code ignored;
        remove_all(run_directory, ignored);
      } else {
        absl::StrAppend(&result.observation.description, " (kept in ",
                        run_directory.string(), ")");
      }
      const std::lock_guard lock(mutex);
      on_result(result);
    }
  };
  std::vector<std::jthread> threads(job_count);
  for (std::jthread& thread : threads) thread = std::jthread(run_jobs);
  threads.clear();
  return results;
}

std::string FormatResult(const RunResult& result) {
  const Observation& observation = result.observation;
  return absl::StrFormat(
      "%s\t%s\t%d\t%s\t%s\t%s", kGradeNames[std::to_underlying(result.grade)],
      result.spec.kind.name, result.spec.seed, observation.outcome.verdict,
      observation.description,
      absl::StrReplaceAll(observation.outcome.explanation, {{"\n", " "}}));
}

std::string FormatSummary(std::span<const RunResult> results) {
  return absl::StrCat(
      FormatTable(results, {{"Named", Grade::kNamed},
                            {"Unnamed", Grade::kUnnamed},
                            {"Escaped", Grade::kEscaped},
                            {"Minor, passed", Grade::kMinorPassed},
                            {"Minor, rejected", Grade::kMinorRejected}}),
      "\n",
      FormatTable(results, {{"Passed", Grade::kHealthyPassed},
                            {"Inconclusive", Grade::kHealthyInconclusive},
                            {"Failed", Grade::kHealthyFailed}}),
      "\nRuns without a result: ", CountGrade(results, Grade::kSuiteError),
      "\n");
}

bool MeetsTargets(std::span<const RunResult> results) {
  const auto count = [&](Grade grade) { return CountGrade(results, grade); };
  return count(Grade::kEscaped) == 0 && count(Grade::kSuiteError) == 0 &&
         19 * count(Grade::kUnnamed) <= count(Grade::kNamed) &&
         99 * count(Grade::kHealthyFailed) <=
             count(Grade::kHealthyPassed) + count(Grade::kHealthyInconclusive);
}

}  // namespace kiln::mutation
