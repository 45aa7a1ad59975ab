#include "farm/mutation/suite.h"

#include <utility>
#include <vector>

#include "base/testing.h"

namespace kiln::mutation {
namespace {

Grade GradeMutant(bool matters, const char* verdict, const char* explanation) {
  return ComputeGrade(
      {}, {.matters = matters,
           .cause_patterns = {"red_blue", "swap|confus"},
           .outcome = {.verdict = verdict, .explanation = explanation}});
}

TEST(GradeTest, MutantIsNamedOnlyIfRejectedAndAllPatternsMatch) {
  EXPECT_EQ(GradeMutant(true, "FAIL", "Swapped: red_blue"), Grade::kNamed);
  EXPECT_EQ(GradeMutant(true, "FAIL", "red_blue"), Grade::kUnnamed);
  EXPECT_EQ(GradeMutant(true, "PASS", "Swapped: red_blue"), Grade::kEscaped);
  EXPECT_EQ(GradeMutant(false, "PASS", ""), Grade::kMinorPassed);
  EXPECT_EQ(GradeMutant(false, "FAIL", ""), Grade::kMinorRejected);
}

TEST(GradeTest, HealthyRunFailsOnFailOrError) {
  const auto grade = [](const char* verdict) {
    return ComputeGrade({.is_healthy = true},
                        {.outcome = {.verdict = verdict}});
  };
  EXPECT_EQ(grade("PASS"), Grade::kHealthyPassed);
  EXPECT_EQ(grade("INCONCLUSIVE"), Grade::kHealthyInconclusive);
  EXPECT_EQ(grade("FAIL"), Grade::kHealthyFailed);
  EXPECT_EQ(grade("ERROR"), Grade::kHealthyFailed);
}

TEST(GradeTest, TargetsAreMissedJustPastEachLimit) {
  std::vector<RunResult> results(95, {.grade = Grade::kNamed});
  results.insert(results.end(), 5, {.grade = Grade::kUnnamed});
  results.insert(results.end(), 99, {.grade = Grade::kHealthyPassed});
  results.push_back({.grade = Grade::kHealthyFailed});
  EXPECT_TRUE(MeetsTargets(results));
  for (const Grade grade : {Grade::kUnnamed, Grade::kEscaped,
                            Grade::kHealthyFailed, Grade::kSuiteError}) {
    results.push_back({.grade = grade});
    EXPECT_FALSE(MeetsTargets(results)) << FormatResult(results.back());
    results.pop_back();
  }
}

// Only kinds whose effect a busy machine cannot prevent.
TEST(SliceTest, MutantsAreNamedAndHealthyRunsPass) {
  const std::pair<const char*, int> kSlice[] = {{"healthy_untagged", 1},
                                                {"healthy_runner", 0},
                                                {"class", 0},
                                                {"untagged_preprocessing", 0},
                                                {"names", 1},
                                                {"calibration_leak", 2},
                                                {"timed_outputs", 2},
                                                {"slow_runner", 0},
                                                {"freeze", 0},
                                                {"journal", 0}};
  std::vector<RunSpec> specs;
  for (const auto& [kind_name, seed] : kSlice)
    specs.push_back({.kind = Must(FindKind(kind_name)), .seed = seed});
  const auto fixture = Must(Fixture::Create({}));
  RunSuite(*fixture, specs, /*job_count=*/2, TestFolder(),
           [](const RunResult& result) {
             EXPECT_EQ(result.grade, result.spec.kind.is_healthy
                                         ? Grade::kHealthyPassed
                                         : Grade::kNamed)
                 << FormatResult(result);
           });
}

}  // namespace
}  // namespace kiln::mutation
