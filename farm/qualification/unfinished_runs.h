#ifndef KILN_FARM_QUALIFICATION_UNFINISHED_RUNS_H_
#define KILN_FARM_QUALIFICATION_UNFINISHED_RUNS_H_

#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/directory_lock.h"
#include "farm/client/client.pb.h"

// The `unfinished-N` directories of an output directory. One holds a ticket,
// and can be resumed, from when its job is queued until its report is complete.
namespace kiln::farm {

// In such a directory.
inline constexpr char kLocalLabDirectory[] = "lab";
inline constexpr char kWarningsFile[] = "warnings.txt";

// LockReportDirectory, which also removes what killed runs left without a
// ticket.
absl::StatusOr<std::unique_ptr<DirectoryLock>> LockAndCleanOutputDirectory(
    const std::filesystem::path& output_directory);

// `address` is empty for a local lab.
absl::Status WriteTicket(const std::filesystem::path& run_directory,
                         std::string_view job, std::string_view address);
absl::StatusOr<Ticket> ReadTicket(const std::filesystem::path& run_directory);

// The directory with the newest ticket.
absl::StatusOr<std::filesystem::path> FindResumableRun(
    const std::filesystem::path& output_directory);

// What cannot be removed now is left to the next run.
void RemoveFinishedRun(const std::filesystem::path& run_directory);

}  // namespace kiln::farm

#endif  // KILN_FARM_QUALIFICATION_UNFINISHED_RUNS_H_
