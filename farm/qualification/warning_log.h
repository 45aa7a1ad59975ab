#ifndef KILN_FARM_QUALIFICATION_WARNING_LOG_H_
#define KILN_FARM_QUALIFICATION_WARNING_LOG_H_

#include <cstddef>
#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace kiln::farm {

// The distinct warnings of one qualification, in order. Thread-safe.
class WarningLog {
 public:
  // Later warnings are replaced by one that says so.
  static constexpr size_t kMaxWarningCount = 1000;
  static constexpr size_t kMaxWarningBytes = 4096;

  void Add(std::string_view warning);

  // Adds the warnings that an earlier process left in `file`, and from now on
  // keeps the file equal to this log.
  absl::Status AttachFile(const std::filesystem::path& file);

  std::vector<std::string> GetWarnings() const;

 private:
  // Both need `mutex_`.
  bool Insert(std::string_view warning);
  absl::Status WriteAttachedFile() const;

  mutable std::mutex mutex_;
  std::vector<std::string> warnings_;
  std::filesystem::path file_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_QUALIFICATION_WARNING_LOG_H_
