#ifndef KILN_FARM_MUTATION_PROCESS_H_
#define KILN_FARM_MUTATION_PROCESS_H_

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/subprocess.h"

namespace kiln::mutation {

using Arguments = std::vector<std::string>;

// Polls `condition`. After five minutes, the error names `subject`.
absl::Status WaitUntil(std::string_view subject,
                       absl::FunctionRef<bool()> condition);

// A child process with its output in a file. It is killed on destruction.
class Process {
 public:
  // `command` may begin with NAME=VALUE words. `log_path` is overwritten.
  static absl::StatusOr<Process> Start(const Arguments& command,
                                       const std::filesystem::path& log_path);

  pid_t pid() const { return child_->pid(); }
  bool IsRunning() { return child_->Running(); }
  std::string ReadLog() const;

  // Returns the exit status, or -1 if a signal ended the process.
  absl::StatusOr<int> WaitForExit();
  // Returns the first loopback address that a server prints after `marker`.
  absl::StatusOr<std::string> WaitForAddress(std::string_view marker);

 private:
  Process(std::unique_ptr<Child> child, std::filesystem::path log_path);

  std::unique_ptr<Child> child_;
  std::filesystem::path log_path_;
};

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_PROCESS_H_
