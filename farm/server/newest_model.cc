#include "farm/server/newest_model.h"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/folder.h"
#include "base/status.h"

namespace kiln::farm {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> ExpandGlob(const std::string& pattern) {
  glob_t matches{};
  std::vector<fs::path> paths;
  if (glob(pattern.c_str(), 0, nullptr, &matches) == 0)
    paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  return paths;
}

fs::path EscapeGlob(const fs::path& path) {
  return absl::StrReplaceAll(
      path.string(),
      {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

// A link in /proc/PID/fd has the owner's write bit if its descriptor can write.
// Comparing its text, unlike stat, cannot block on another file system.
bool IsOpenForWriting(const fs::path& file) {
  std::error_code ignored;
  const fs::path target = fs::weakly_canonical(file, ignored);
  return std::ranges::any_of(ExpandGlob("/proc/[0-9]*/fd/*"),
                             [&](const fs::path& link) {
                               struct stat info{};
                               return lstat(link.c_str(), &info) == 0 &&
                                      (info.st_mode & S_IWUSR) != 0 &&
                                      fs::read_symlink(link, ignored) == target;
                             });
}

}  // namespace

absl::StatusOr<fs::path> FindNewestModel(const fs::path& root,
                                         const std::string& pattern) {
  const bool is_directory = IsFolder(root / pattern);
  std::pair newest(fs::file_time_type::min(), fs::path());
  for (const fs::path& file :
       ExpandGlob(is_directory ? EscapeGlob(root / pattern) / "*.onnx"
                               : EscapeGlob(root) / pattern)) {
    std::error_code error;
    if (!fs::is_regular_file(file, error)) continue;
    newest = std::max(newest, {fs::last_write_time(file, error), file});
  }
  KILN_REQUIRE(!newest.second.empty(), (root / pattern).string(),
               is_directory ? ": holds no .onnx file" : ": matches no file");
  return newest.second;
}

absl::StatusOr<std::string> GetFileVersion(const fs::path& file) {
  struct stat info{};
  if (stat(file.c_str(), &info) != 0)
    return absl::ErrnoToStatus(errno, file.string());
  // The change time, since `cp -p` and rsync set the modification time back.
  return absl::StrCat(info.st_ino, ":", info.st_size, ":", info.st_ctim.tv_sec,
                      ":", info.st_ctim.tv_nsec);
}

absl::StatusOr<std::string> WaitUntilComplete(const fs::path& file,
                                              absl::Duration settle_time,
                                              absl::Duration timeout,
                                              const std::stop_token& stop) {
  // The file's own times are not compared with this clock: a file server's may
  // differ.
  const absl::Duration start_time = Uptime();
  absl::Duration settled_time;
  std::string last_version;
  for (; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(50))) {
    KILN_ASSIGN_OR_RETURN(std::string version, GetFileVersion(file));
    if (version == last_version && Uptime() < settled_time) continue;
    if (version == last_version && !IsOpenForWriting(file)) return version;
    KILN_REQUIRE(Uptime() - start_time < timeout, file.string(),
                 ": was still being written after ",
                 absl::FormatDuration(timeout));
    last_version = std::move(version);
    settled_time = Uptime() + settle_time;
  }
  return absl::CancelledError("the controller is stopping");
}

}  // namespace kiln::farm
