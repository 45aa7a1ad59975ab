#ifndef KILN_FARM_REPORT_REPORT_H_
#define KILN_FARM_REPORT_REPORT_H_

#include <array>
#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "base/directory_lock.h"
#include "base/staging_directory.h"
#include "farm/analysis/baseline.pb.h"
#include "farm/analysis/verdict.h"

namespace kiln::farm {

// All that a report's folder may hold. The one that scripts read comes last.
inline constexpr std::array kReportEntries = {
    "evidence",   "junit.xml",      "report.html", "report.md",
    "SHA256SUMS", "SHA256SUMS.sig", "report.json"};

// Creates the directory given to -o, and locks it against other runs.
absl::StatusOr<std::unique_ptr<DirectoryLock>> LockReportDirectory(
    const std::filesystem::path& directory);

// Creates `unfinished-N` in the locked directory.
absl::StatusOr<StagingDirectory> StageReport(const DirectoryLock& output);

// Moves a staged report into its parent. Returns the new `earlier-N` that holds
// the replaced report, or an empty path.
absl::StatusOr<std::filesystem::path> PublishReport(StagingDirectory& staging);

// Writes the rest of the folder from its evidence alone.
absl::StatusOr<Outcome> WriteReport(const std::filesystem::path& folder);

// Recomputes the verdict. A file that changed, or a report.json that the
// evidence does not bear out, is an error that names it. Writes nothing.
absl::StatusOr<Outcome> CheckReport(const std::filesystem::path& folder);

// Checks the report in `directory`, and returns what later runs are compared
// with. The result is self-contained, so it may be stored.
absl::StatusOr<Baseline> ReadBaseline(const std::filesystem::path& directory);

// Checks both reports, and writes `folder`'s anew in `output`, with gates on
// its regressions from `baseline`. If that is `folder` itself, the report that
// was there moves to earlier-N. The run's own gates keep their edition, and the
// new report records the verdict that it replaces.
absl::StatusOr<Outcome> CompareReports(const std::filesystem::path& folder,
                                       const std::filesystem::path& baseline,
                                       const std::filesystem::path& output);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_REPORT_H_
