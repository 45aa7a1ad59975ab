#include "farm/qualification/warning_log.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "farm/protocol/text.h"

namespace kiln::farm {

void WarningLog::Add(std::string_view warning) {
  const std::scoped_lock lock(mutex_);
  // After a failed write the warning still reaches this process's report.
  if (Insert(warning) && !file_.empty()) WriteAttachedFile().IgnoreError();
}

absl::Status WarningLog::AttachFile(const std::filesystem::path& file) {
  const std::scoped_lock lock(mutex_);
  if (Exists(file)) {
    KILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(file, 16 << 20));
    const std::vector<std::string> later = std::exchange(warnings_, {});
    for (const std::string_view line : absl::StrSplit(text, '\n')) Insert(line);
    for (const std::string& warning : later) Insert(warning);
  }
  file_ = file;
  return warnings_.empty() ? absl::OkStatus() : WriteAttachedFile();
}

std::vector<std::string> WarningLog::GetWarnings() const {
  const std::scoped_lock lock(mutex_);
  return warnings_;
}

bool WarningLog::Insert(std::string_view warning) {
  std::string line = Printable(warning.substr(0, kMaxWarningBytes));
  if (line.empty() || warnings_.size() > kMaxWarningCount ||
      std::ranges::contains(warnings_, line)) {
    return false;
  }
  if (warnings_.size() == kMaxWarningCount) {
    line = absl::StrCat("Warnings after the first ", kMaxWarningCount,
                        " were not recorded.");
  }
  warnings_.push_back(std::move(line));
  return true;
}

absl::Status WarningLog::WriteAttachedFile() const {
  return WriteFile(file_, absl::StrJoin(warnings_, "\n") + "\n");
}

}  // namespace kiln::farm
