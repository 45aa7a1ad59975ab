#include "farm/qualification/unfinished_runs.h"

#include <algorithm>
#include <string>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/json.h"
#include "farm/report/report.h"
#include "farm/report/seal.h"

namespace kiln::farm {
namespace {

namespace fs = std::filesystem;

constexpr char kTicketFile[] = "ticket.json";

// Whether a run writes an entry of this name before its ticket, or without one.
// A signature is a person's work.
bool IsStagedEntry(const std::string& name) {
  return name != kSignatureFile &&
         (name == kLocalLabDirectory || name == kWarningsFile ||
          name.starts_with(".kiln-partial-") ||
          std::ranges::contains(kReportEntries, name));
}

bool IsOrphan(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  std::string_view number = name;
  std::error_code error;
  if (!absl::ConsumePrefix(&number, "unfinished-") || number.empty() ||
      !std::ranges::all_of(number, absl::ascii_isdigit) ||
      entry.is_symlink(error)) {
    return false;
  }
  fs::directory_iterator contents(entry, error);
  return !error && std::ranges::all_of(contents, [](const fs::path& file) {
    return IsStagedEntry(file.filename());
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<DirectoryLock>> LockAndCleanOutputDirectory(
    const fs::path& output_directory) {
  KILN_ASSIGN_OR_RETURN(auto lock, LockReportDirectory(output_directory));
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(output_directory, ignored)) {
    if (IsOrphan(entry)) fs::remove_all(entry, ignored);
  }
  return lock;
}

absl::Status WriteTicket(const fs::path& run_directory, std::string_view job,
                         std::string_view address) {
  Ticket ticket;
  ticket.set_version(1);
  ticket.set_job(job);
  ticket.set_farm(address);
  return About(absl::StrCat("job ", job),
               WriteFile(run_directory / kTicketFile, ToJson(ticket) + "\n"));
}

absl::StatusOr<Ticket> ReadTicket(const fs::path& run_directory) {
  const fs::path file = run_directory / kTicketFile;
  KILN_ASSIGN_OR_RETURN(const std::string json, ReadFile(file, 4096));
  Ticket ticket;
  KILN_REQUIRE(FromJson(json, ticket).ok() && ticket.version() == 1,
               file.string(), ": is damaged, or from a newer Kiln");
  KILN_RETURN_IF_ERROR(About(file.string(), CheckName("job", ticket.job())));
  return ticket;
}

absl::StatusOr<fs::path> FindResumableRun(const fs::path& output_directory) {
  fs::path newest;
  std::error_code ignored;
  for (const fs::path& directory :
       fs::directory_iterator(output_directory, ignored)) {
    const fs::path ticket = directory / kTicketFile;
    if (Exists(ticket) &&
        (newest.empty() ||
         last_write_time(ticket, ignored) >
             last_write_time(newest / kTicketFile, ignored))) {
      newest = directory;
    }
  }
  KILN_REQUIRE(!newest.empty(), output_directory.string(),
               ": holds no unfinished run; give the folder that -o named");
  return newest;
}

void RemoveFinishedRun(const fs::path& run_directory) {
  std::error_code ignored;
  // First, so that no ticket outlives its lab.
  fs::remove(run_directory / kTicketFile, ignored);
  fs::remove_all(run_directory, ignored);
}

}  // namespace kiln::farm
