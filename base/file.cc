#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "base/partial_file.h"
#include "base/status.h"

namespace kiln {
namespace {

absl::Status SystemError(const std::filesystem::path& path) {
  return absl::ErrnoToStatus(errno, path.string());
}

bool WriteAll(int file, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(file, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) contents.remove_prefix(written);
  }
  return true;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     int64_t max_bytes) {
  // Without O_NONBLOCK, opening a named pipe would hang.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return SystemError(path);
  const absl::Cleanup closer = [file] { close(file); };
  struct stat info{};
  if (fstat(file, &info) != 0) return SystemError(path);
  KILN_REQUIRE(S_ISREG(info.st_mode), path.string(),
               ": expected a file, found a ",
               S_ISDIR(info.st_mode) ? "folder" : "device or pipe");
  KILN_REQUIRE(info.st_size <= max_bytes, path.string(), ": ", info.st_size,
               " bytes is over the limit of ", max_bytes);
  std::string contents(info.st_size, '\0');
  size_t filled = 0;
  while (filled < contents.size()) {
    const ssize_t got = read(file, &contents[filled], contents.size() - filled);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return SystemError(path);
    if (got > 0) filled += got;
  }
  contents.resize(filled);
  return contents;
}

absl::Status WriteFile(const std::filesystem::path& path,
                       std::string_view contents) {
  KILN_ASSIGN_OR_RETURN(const auto file, PartialFile::Create(path));
  return WriteAll(file->descriptor(), contents) ? file->Commit()
                                                : SystemError(path);
}

}  // namespace kiln
