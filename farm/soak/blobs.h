#ifndef KILN_FARM_SOAK_BLOBS_H_
#define KILN_FARM_SOAK_BLOBS_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "farm/protocol/blob.pb.h"

namespace kiln::farm {

// Makes a file's contents, or a folder's names, survive a power cut.
absl::Status Sync(const std::filesystem::path& file);

// The board's models and pictures, each in a file named by its SHA-256. A blob
// gets its name only once it is whole, right and on the disk.
class Blobs {
 public:
  explicit Blobs(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const std::filesystem::path& folder() const { return folder_; }

  // Takes a chunk if it continues the blob, and returns how many bytes are
  // held. A copy that has gone bad counts as none.
  absl::StatusOr<int64_t> Append(const Chunk& chunk);
  // Returns the hash.
  absl::StatusOr<std::string> Put(std::string_view bytes);

  // The size of a blob's file or partial upload, or 0.
  int64_t GetSize(const std::string& sha256) const;

  // Checks the hash again. The error is ResourceExhausted if this process is
  // out of descriptors or memory, and otherwise DataLoss.
  absl::StatusOr<std::string> Read(std::string_view sha256) const;
  absl::StatusOr<Chunk> ReadChunk(const DownloadRequest& request) const;

  // The hashes behind the links `current` and `previous`, or empty.
  std::string Current() const { return Follow("current"); }
  std::string Previous() const { return Follow("previous"); }
  // Makes a blob the current model in one step, and the old one the previous.
  absl::Status Switch(const std::string& sha256);

  // Stores a blob as the target of the link `baseline`, and reads it back.
  absl::Status PutBaseline(std::string_view bytes);
  absl::StatusOr<std::string> ReadBaseline() const;

 private:
  absl::StatusOr<std::filesystem::path> PathOf(std::string_view sha256) const;
  std::string Follow(const char* link) const;
  absl::Status Point(const char* link, const std::string& sha256);

  std::filesystem::path folder_;
};

}  // namespace kiln::farm

#endif  // KILN_FARM_SOAK_BLOBS_H_
