#ifndef KILN_FARM_SOAK_BLOB_CACHE_H_
#define KILN_FARM_SOAK_BLOB_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/soak/blobs.h"

namespace kiln::farm {

// The bytes that can be written to the file system of `directory`.
int64_t GetAvailableBytes(const std::filesystem::path& directory);

// Least-recently-used eviction for an idle board's blobs. The blobs of the job
// that is being uploaded are pinned, and may exceed the capacity. The current
// and previous models are never evicted. Not thread-safe.
class BlobCache {
 public:
  // Eviction also frees this much for the soak's journal and results.
  static constexpr int64_t kHeadroomBytes = int64_t{256} << 20;

  BlobCache(Blobs& blobs, int64_t capacity_bytes,
            std::function<int64_t(const std::filesystem::path&)>
                get_available_bytes = GetAvailableBytes);

  // Blobs::Append, after evicting to make room. The error is InvalidArgument if
  // the job cannot fit, so that it does not count against the board.
  absl::StatusOr<int64_t> Receive(const Chunk& chunk);

  // Unpins every blob, and evicts down to the capacity.
  void Trim();

 private:
  struct Entry {
    std::filesystem::file_time_type last_used;
    std::filesystem::path path;
    int64_t bytes = 0;
  };

  // Unpins every blob, and rebuilds `eviction_queue_` and `used_bytes_`.
  void ScanDirectory();
  // Returns false if nothing is left to evict.
  bool EvictOldest();

  Blobs& blobs_;
  const int64_t capacity_bytes_;
  const std::function<int64_t(const std::filesystem::path&)>
      get_available_bytes_;
  bool scanned_ = false;
  std::set<std::string> pinned_hashes_;
  // Oldest last.
  std::vector<Entry> eviction_queue_;
  // Of the scanned entries that remain, and the blobs received since.
  int64_t used_bytes_ = 0;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_SOAK_BLOB_CACHE_H_
