#include "farm/soak/blobs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "base/file.h"
#include "base/file_hash.h"
#include "base/sha256.h"
#include "base/status.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/limits.h"

namespace kiln::farm {
namespace {

using std::filesystem::path;

absl::Status Damaged(std::string_view sha256) {
  return absl::DataLossError(
      absl::StrCat("the board's copy of ", sha256.substr(0, 12),
                   " is missing or has another SHA-256"));
}

// Piece by piece, so that the agent never holds a model.
bool HasHash(const path& file, std::string_view sha256) {
  const absl::StatusOr<std::string> hash = Sha256OfFile(file);
  return hash.ok() && *hash == sha256;
}

absl::Status Rename(const path& from, const path& to) {
  if (rename(from.c_str(), to.c_str()) == 0) return Sync(to.parent_path());
  return absl::ErrnoToStatus(errno, to.string());
}

}  // namespace

absl::Status Sync(const path& file) {
  const int opened = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  const absl::Cleanup closer = [opened] { close(opened); };
  if (opened >= 0 && fsync(opened) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, file.string());
}

absl::StatusOr<path> Blobs::PathOf(std::string_view sha256) const {
  KILN_RETURN_IF_ERROR(CheckHash(sha256));
  return folder_ / sha256;
}

absl::StatusOr<int64_t> Blobs::Append(const Chunk& chunk) {
  KILN_RETURN_IF_ERROR(CheckChunk(chunk));
  const path whole = folder_ / chunk.sha256();
  std::error_code error;
  // BlobCache evicts by modification time.
  if (utimensat(AT_FDCWD, whole.c_str(), nullptr, 0) == 0) {
    if (HasHash(whole, chunk.sha256())) return chunk.total_bytes();
    // The disk may not have room for two copies.
    std::filesystem::remove(whole, error);
  }

  const path partial = whole.string() + ".partial";
  std::filesystem::create_directories(folder_, error);
  int64_t held = std::filesystem::file_size(partial, error);
  if (error) held = 0;
  if (const std::string& data = chunk.data();
      chunk.offset() == held && !data.empty()) {
    std::ofstream file(partial, std::ios::binary | std::ios::app);
    if (!file.write(data.data(), data.size()).flush()) {
      return absl::ErrnoToStatus(errno, partial.string());
    }
    held += data.size();
  }
  if (held < chunk.total_bytes()) return held;

  if (!HasHash(partial, chunk.sha256())) {
    std::filesystem::remove(partial, error);
    return Damaged(chunk.sha256());
  }
  KILN_RETURN_IF_ERROR(Sync(partial));
  KILN_RETURN_IF_ERROR(Rename(partial, whole));
  return chunk.total_bytes();
}

absl::StatusOr<std::string> Blobs::Put(std::string_view bytes) {
  std::string sha256 = Sha256(bytes);
  if (!HasHash(folder_ / sha256, sha256)) {
    KILN_RETURN_IF_ERROR(WriteFile(folder_ / sha256, bytes));
    KILN_RETURN_IF_ERROR(Sync(folder_));
  }
  return sha256;
}

absl::StatusOr<std::string> Blobs::Read(std::string_view sha256) const {
  KILN_ASSIGN_OR_RETURN(const path file, PathOf(sha256));
  absl::StatusOr<std::string> bytes = ReadFile(file);
  if (bytes.ok() ? Sha256(*bytes) == sha256
                 : absl::IsResourceExhausted(bytes.status())) {
    return bytes;
  }
  return Damaged(sha256);
}

int64_t Blobs::GetSize(const std::string& sha256) const {
  for (const char* suffix : {"", ".partial"}) {
    std::error_code error;
    const std::uintmax_t bytes = file_size(folder_ / (sha256 + suffix), error);
    if (!error) return static_cast<int64_t>(bytes);
  }
  return 0;
}

absl::Status Blobs::PutBaseline(std::string_view bytes) {
  KILN_ASSIGN_OR_RETURN(const std::string sha256, Put(bytes));
  return Point("baseline", sha256);
}

absl::StatusOr<std::string> Blobs::ReadBaseline() const {
  return Read(Follow("baseline"));
}

absl::StatusOr<Chunk> Blobs::ReadChunk(const DownloadRequest& request) const {
  KILN_ASSIGN_OR_RETURN(const path file, PathOf(request.sha256()));
  std::ifstream stream(file, std::ios::binary | std::ios::ate);
  if (!stream) return Damaged(request.sha256());
  Chunk chunk;
  chunk.set_sha256(request.sha256());
  chunk.set_total_bytes(stream.tellg());
  chunk.set_offset(request.offset());
  std::string& data = *chunk.mutable_data();
  data.resize(kChunkBytes);
  data.resize(
      stream.seekg(request.offset()).read(data.data(), data.size()).gcount());
  return chunk;
}

std::string Blobs::Follow(const char* link) const {
  std::error_code none;
  return std::filesystem::read_symlink(folder_ / link, none).string();
}

absl::Status Blobs::Point(const char* link, const std::string& sha256) {
  const path next = folder_ / "next";
  unlink(next.c_str());
  if (symlink(sha256.c_str(), next.c_str()) == 0) {
    return Rename(next, folder_ / link);
  }
  return absl::ErrnoToStatus(errno, next.string());
}

absl::Status Blobs::Switch(const std::string& sha256) {
  const std::string current = Current();
  if (current == sha256) return absl::OkStatus();
  // A cut between the two leaves both links on the old model.
  if (!current.empty()) KILN_RETURN_IF_ERROR(Point("previous", current));
  return Point("current", sha256);
}

}  // namespace kiln::farm
