#include "farm/mutation/process.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/status.h"

namespace kiln::mutation {

absl::Status WaitUntil(std::string_view subject,
                       absl::FunctionRef<bool()> condition) {
  const absl::Duration deadline = Uptime() + absl::Minutes(5);
  while (!condition()) {
    if (Uptime() > deadline) {
      return absl::DeadlineExceededError(
          absl::StrCat("timed out waiting for ", subject));
    }
    absl::SleepFor(absl::Milliseconds(10));
  }
  return absl::OkStatus();
}

Process::Process(std::unique_ptr<Child> child, std::filesystem::path log_path)
    : child_(std::move(child)), log_path_(std::move(log_path)) {}

absl::StatusOr<Process> Process::Start(const Arguments& command,
                                       const std::filesystem::path& log_path) {
  KILN_RETURN_IF_ERROR(WriteFile(log_path, ""));
  Arguments shell_command = {"/bin/sh", "-c", R"(exec env "$@" >>"$0" 2>&1)",
                             log_path};
  shell_command.append_range(command);
  KILN_ASSIGN_OR_RETURN(auto child, Child::Start(shell_command));
  return Process(std::move(child), log_path);
}

std::string Process::ReadLog() const {
  return ReadFile(log_path_).value_or("");
}

absl::StatusOr<int> Process::WaitForExit() {
  KILN_RETURN_IF_ERROR(
      WaitUntil("the process that writes " + log_path_.string(),
                [&] { return !IsRunning(); }));
  const std::string description = child_->End(absl::ZeroDuration());
  int exit_status = 0;
  return absl::SimpleAtoi(absl::StripPrefix(description, "exited with status "),
                          &exit_status)
             ? exit_status
             : -1;
}

absl::StatusOr<std::string> Process::WaitForAddress(std::string_view marker) {
  std::string address;
  KILN_RETURN_IF_ERROR(WaitUntil("an address in " + log_path_.string(), [&] {
    const std::string log = ReadLog();
    const size_t start = log.find("127.0.0.1:", log.find(marker));
    const size_t end = log.find_first_not_of("0123456789.:", start);
    if (end != std::string::npos) address = log.substr(start, end - start);
    return !address.empty() || !IsRunning();
  }));
  KILN_REQUIRE(!address.empty(), "a server did not start: ", ReadLog());
  return address;
}

}  // namespace kiln::mutation
