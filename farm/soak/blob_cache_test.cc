#include "farm/soak/blob_cache.h"

#include <chrono>
#include <string>

#include "base/sha256.h"
#include "base/testing.h"

namespace kiln::farm {
namespace {

// Each blob is 100 bytes of one letter, on a simulated disk.
class BlobCacheTest : public testing::Test {
 protected:
  static std::string MakeBlob(char letter) { return std::string(100, letter); }

  BlobCache CreateCache(int64_t capacity_bytes, int64_t disk_bytes) {
    return {blobs_, capacity_bytes, [this, disk_bytes](const auto&) {
              return disk_bytes - 100 * std::ssize(ListBlobs());
            }};
  }

  absl::Status UploadJob(BlobCache& cache, std::string_view letters) {
    for (const char letter : letters) {
      Chunk chunk;
      chunk.set_data(MakeBlob(letter));
      chunk.set_sha256(Sha256(chunk.data()));
      chunk.set_total_bytes(100);
      chunk.set_begins_job(letter == letters[0]);
      if (const auto held = cache.Receive(chunk); !held.ok())
        return held.status();
      // The file system's clock is too coarse to order the uploads.
      last_write_time(TestFolder() / chunk.sha256(),
                      now_ += std::chrono::seconds(1));
    }
    return absl::OkStatus();
  }

  std::string ListBlobs() const {
    std::string letters;
    for (char letter = 'a'; letter <= 'j'; ++letter) {
      if (blobs_.GetSize(Sha256(MakeBlob(letter))) > 0) letters += letter;
    }
    return letters;
  }

  static constexpr int64_t kLargeSize = int64_t{1} << 40;
  Blobs blobs_{TestFolder()};
  std::filesystem::file_time_type now_ =
      std::filesystem::file_time_type::clock::now();
};

TEST_F(BlobCacheTest, KeepsEverythingThatFits) {
  BlobCache cache = CreateCache(600, kLargeSize);
  for (const char* job : {"abc", "def", "abc"})
    ASSERT_THAT(UploadJob(cache, job), IsOk());
  cache.Trim();
  EXPECT_EQ(ListBlobs(), "abcdef");
}

// No Trim comes between the jobs, as when each is cancelled.
TEST_F(BlobCacheTest, EvictsLeastRecentlyUsedBeforeAnUpload) {
  BlobCache cache = CreateCache(400, kLargeSize);
  for (const char* job : {"ab", "cd", "a", "ef"})
    ASSERT_THAT(UploadJob(cache, job), IsOk());
  EXPECT_EQ(ListBlobs(), "adef");
}

TEST_F(BlobCacheTest, JobMayExceedTheCapacityUntilTrim) {
  BlobCache cache = CreateCache(200, kLargeSize);
  ASSERT_THAT(UploadJob(cache, "ab"), IsOk());
  ASSERT_THAT(UploadJob(cache, "acde"), IsOk());
  EXPECT_EQ(ListBlobs(), "acde");
  cache.Trim();
  EXPECT_EQ(ListBlobs(), "de");
}

TEST_F(BlobCacheTest, EvictsToKeepHeadroomOnTheDisk) {
  BlobCache cache = CreateCache(kLargeSize, BlobCache::kHeadroomBytes + 400);
  for (const char* job : {"abc", "def"})
    ASSERT_THAT(UploadJob(cache, job), IsOk());
  EXPECT_EQ(ListBlobs(), "cdef");
}

TEST_F(BlobCacheTest, JobLargerThanTheDiskIsNotTheBoardsFault) {
  BlobCache cache = CreateCache(kLargeSize, 400);
  ASSERT_THAT(UploadJob(cache, "abcd"), IsOk());
  ASSERT_THAT(blobs_.Switch(Sha256(MakeBlob('a'))), IsOk());
  const absl::Status status = UploadJob(cache, "efgh");
  EXPECT_TRUE(absl::IsInvalidArgument(status));
  EXPECT_THAT(status, FailsWith("does not fit the board's disk"));
  ASSERT_THAT(UploadJob(cache, "hij"), IsOk());
  EXPECT_EQ(ListBlobs(), "ahij");
}

}  // namespace
}  // namespace kiln::farm
