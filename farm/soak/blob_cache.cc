#include "farm/soak/blob_cache.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "farm/protocol/checks.h"

namespace kiln::farm {

int64_t GetAvailableBytes(const std::filesystem::path& directory) {
  std::error_code error;
  const std::uintmax_t bytes = space(directory, error).available;
  // An error gives the maximum, and the write that follows reports it.
  return static_cast<int64_t>(std::min<std::uintmax_t>(bytes, INT64_MAX));
}

BlobCache::BlobCache(
    Blobs& blobs, int64_t capacity_bytes,
    std::function<int64_t(const std::filesystem::path&)> get_available_bytes)
    : blobs_(blobs),
      capacity_bytes_(capacity_bytes),
      get_available_bytes_(std::move(get_available_bytes)) {}

absl::StatusOr<int64_t> BlobCache::Receive(const Chunk& chunk) {
  KILN_RETURN_IF_ERROR(CheckChunk(chunk));
  if (chunk.begins_job() || !std::exchange(scanned_, true)) ScanDirectory();
  const int64_t missing_bytes = std::max<int64_t>(
      0, chunk.total_bytes() - blobs_.GetSize(chunk.sha256()));
  if (pinned_hashes_.insert(chunk.sha256()).second)
    used_bytes_ += missing_bytes;
  const auto get_available = [&] {
    return get_available_bytes_(blobs_.folder());
  };
  while (used_bytes_ > capacity_bytes_ ||
         get_available() < missing_bytes + kHeadroomBytes) {
    if (!EvictOldest()) break;
  }
  if (const int64_t available = get_available(); available < missing_bytes) {
    return Invalid("the job does not fit the board's disk: after evicting the ",
                   "cache, ", blobs_.folder().string(), " has ", available,
                   " bytes free and the next file needs ", missing_bytes,
                   "; lower --eval-pictures, or free space on the board");
  }
  absl::StatusOr<int64_t> received = blobs_.Append(chunk);
  if (!absl::IsResourceExhausted(received.status())) return received;
  // A quota or a lack of inodes does not show in the available bytes.
  while (EvictOldest()) continue;
  received = blobs_.Append(chunk);
  if (!absl::IsResourceExhausted(received.status())) return received;
  return Invalid("the job does not fit the board after evicting the cache: ",
                 received.status().message());
}

void BlobCache::Trim() {
  ScanDirectory();
  while (used_bytes_ > capacity_bytes_) {
    if (!EvictOldest()) break;
  }
  // A soak or a trace may add files before the next upload.
  scanned_ = false;
}

void BlobCache::ScanDirectory() {
  scanned_ = true;
  pinned_hashes_.clear();
  eviction_queue_.clear();
  used_bytes_ = 0;
  const std::string current = blobs_.Current(), previous = blobs_.Previous();
  std::error_code error;
  for (const auto& file :
       std::filesystem::directory_iterator(blobs_.folder(), error)) {
    const std::filesystem::path name = file.path().filename();
    if (file.is_symlink(error) || name == current || name == previous) continue;
    const auto bytes = static_cast<int64_t>(file.file_size(error));
    if (error) continue;
    eviction_queue_.push_back({file.last_write_time(error), file, bytes});
    used_bytes_ += bytes;
  }
  std::ranges::sort(eviction_queue_, std::greater(), &Entry::last_used);
}

bool BlobCache::EvictOldest() {
  while (!eviction_queue_.empty()) {
    const Entry entry = std::move(eviction_queue_.back());
    eviction_queue_.pop_back();
    // The stem of a partial upload is its hash too.
    const std::string sha256 = entry.path.stem();
    if (pinned_hashes_.contains(sha256)) continue;
    std::error_code ignored;
    std::filesystem::remove(entry.path, ignored);
    used_bytes_ -= entry.bytes;
    return true;
  }
  return false;
}

}  // namespace kiln::farm
