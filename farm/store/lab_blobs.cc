// LabStore's blobs. A row of `blobs` means that `chunks` holds all its bytes.

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "base/sha256.h"
#include "base/status.h"
#include "farm/protocol/checks.h"
#include "farm/protocol/limits.h"
#include "farm/store/database.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {
namespace {

// The size in `blobs` of one that was discarded for having the wrong hash.
constexpr int64_t kDamagedSize = -1;

absl::Status MakeDamagedBlobError(std::string_view sha256) {
  return absl::NotFoundError(absl::StrCat(
      "the lab's copy of ", sha256.substr(0, 12),
      " was damaged in its database; submit the job again to replace it"));
}

// Spares the chunks of a blob that another sender has just completed.
absl::Status DeleteIncompleteChunks(Database& database,
                                    std::string_view sha256) {
  return database.Execute(
      "DELETE FROM chunks WHERE sha256 = $1 AND NOT EXISTS (SELECT 1 FROM "
      "blobs WHERE sha256 = $1 AND bytes > 0)",
      {sha256});
}

}  // namespace

absl::Status LabStore::RecordUpload(std::string_view sha256) {
  return database_->Transact(/*alone=*/true, [&] {
    return database_->Execute(
        "INSERT INTO uploads VALUES ($1, $2) ON CONFLICT (sha256) DO UPDATE "
        "SET unix_seconds = excluded.unix_seconds",
        {sha256, absl::ToUnixSeconds(absl::Now())});
  });
}

absl::StatusOr<int64_t> LabStore::AppendBlob(const Chunk& chunk) {
  KILN_RETURN_IF_ERROR(CheckChunk(chunk));
  const std::string& sha256 = chunk.sha256();
  if (chunk.data().empty()) {
    KILN_RETURN_IF_ERROR(RecordUpload(sha256));
    // The sender has the content, so a damaged copy can be replaced now.
    const absl::Status verified = ReadBlob(sha256).status();
    if (!absl::IsNotFound(verified)) KILN_RETURN_IF_ERROR(verified);
  }
  absl::StatusOr<int64_t> whole = BlobBytes(sha256);
  if (!absl::IsNotFound(whole.status())) return whole;
  KILN_ASSIGN_OR_RETURN(
      const int64_t held,
      database_->Number("SELECT start + length(data) FROM chunks WHERE sha256 "
                        "= $1 ORDER BY start DESC LIMIT 1",
                        {sha256}));
  const bool stale = held >= chunk.total_bytes();
  if (!stale && (held != chunk.offset() || chunk.data().empty())) return held;
  const int64_t now_held = held + std::ssize(chunk.data());
  if (now_held >= chunk.total_bytes()) {
    KILN_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(sha256, held));
    if (stale || Sha256(bytes.append(chunk.data())) != sha256) {
      KILN_RETURN_IF_ERROR(DeleteIncompleteChunks(*database_, sha256));
      return absl::AbortedError("what arrived has another SHA-256");
    }
  }
  KILN_RETURN_IF_ERROR(database_->Transact(/*alone=*/false, [&] {
    KILN_RETURN_IF_ERROR(database_->Execute(
        "INSERT INTO chunks VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        {sha256, held, SqlBytes{chunk.data()}}));
    if (now_held < chunk.total_bytes()) return absl::OkStatus();
    return database_->Execute(
        "INSERT INTO blobs VALUES ($1, $2) ON CONFLICT (sha256) DO UPDATE SET "
        "bytes = excluded.bytes",
        {sha256, now_held});
  }));
  return now_held;
}

absl::StatusOr<std::string> LabStore::WriteBlob(std::string_view bytes) {
  Chunk chunk;
  chunk.set_sha256(Sha256(bytes));
  chunk.set_total_bytes(std::ssize(bytes));
  while (true) {
    KILN_ASSIGN_OR_RETURN(const int64_t held, AppendBlob(chunk));
    if (held >= chunk.total_bytes()) return chunk.sha256();
    chunk.set_offset(held);
    chunk.set_data(bytes.substr(held, kChunkBytes));
  }
}

absl::StatusOr<int64_t> LabStore::BlobBytes(std::string_view sha256) const {
  KILN_RETURN_IF_ERROR(CheckHash(sha256));
  KILN_ASSIGN_OR_RETURN(
      const int64_t bytes,
      database_->Number("SELECT bytes FROM blobs WHERE sha256 = $1", {sha256}));
  if (bytes > 0) return bytes;
  if (bytes == kDamagedSize) return MakeDamagedBlobError(sha256);
  return absl::NotFoundError(
      absl::StrCat("the lab was never sent ", sha256.substr(0, 12)));
}

absl::StatusOr<std::string> LabStore::ReadChunk(std::string_view sha256,
                                                int64_t offset) const {
  KILN_ASSIGN_OR_RETURN(
      const auto rows,
      database_->Query("SELECT $2 - start, data FROM chunks WHERE sha256 = $1 "
                       "AND start <= $2 ORDER BY start DESC LIMIT 1",
                       {sha256, offset}));
  size_t index = 0;
  KILN_REQUIRE(!rows.empty() && absl::SimpleAtoi(rows[0][0], &index) &&
                   index < rows[0][1].size(),
               "the lab's copy of ", sha256.substr(0, 12), " has no byte ",
               offset);
  return rows[0][1].substr(index);
}

absl::StatusOr<std::string> LabStore::ReadBytes(std::string_view sha256,
                                                int64_t bytes) const {
  std::string content;
  while (std::ssize(content) < bytes) {
    const absl::StatusOr<std::string> chunk =
        ReadChunk(sha256, std::ssize(content));
    if (absl::IsInvalidArgument(chunk.status())) break;
    KILN_RETURN_IF_ERROR(chunk.status());
    content += *chunk;
  }
  return content;
}

absl::StatusOr<std::string> LabStore::ReadBlob(std::string_view sha256) const {
  KILN_ASSIGN_OR_RETURN(const int64_t bytes, BlobBytes(sha256));
  KILN_ASSIGN_OR_RETURN(std::string content, ReadBytes(sha256, bytes));
  if (std::ssize(content) == bytes && Sha256(content) == sha256) return content;
  // No transaction, since the caller may be in one. AppendBlob deletes any
  // chunks that a crash leaves.
  KILN_RETURN_IF_ERROR(database_->Execute(
      "UPDATE blobs SET bytes = $2 WHERE sha256 = $1", {sha256, kDamagedSize}));
  KILN_RETURN_IF_ERROR(DeleteIncompleteChunks(*database_, sha256));
  return MakeDamagedBlobError(sha256);
}

absl::StatusOr<std::vector<std::string>> LabStore::ListBlobs() const {
  KILN_ASSIGN_OR_RETURN(
      auto rows,
      database_->Query("SELECT sha256 FROM blobs UNION SELECT sha256 FROM "
                       "uploads UNION SELECT sha256 FROM chunks"));
  std::vector<std::string> hashes;
  hashes.reserve(rows.size());
  for (SqlRow& row : rows) hashes.push_back(std::move(row[0]));
  return hashes;
}

absl::StatusOr<int64_t> LabStore::DeleteBlob(std::string_view sha256,
                                             absl::Time uploaded_by) {
  int64_t freed_bytes = 0;
  KILN_RETURN_IF_ERROR(
      database_->Transact(/*alone=*/true, [&]() -> absl::Status {
        KILN_ASSIGN_OR_RETURN(
            const int64_t uploaded,
            database_->Number(
                "SELECT unix_seconds FROM uploads WHERE sha256 = $1",
                {sha256}));
        if (absl::FromUnixSeconds(uploaded) > uploaded_by)
          return absl::OkStatus();
        KILN_ASSIGN_OR_RETURN(
            freed_bytes,
            database_->Number(
                "SELECT sum(length(data)) FROM chunks WHERE sha256 = $1",
                {sha256}));
        for (const char* table : {"blobs", "chunks", "uploads"}) {
          KILN_RETURN_IF_ERROR(database_->Execute(
              absl::StrCat("DELETE FROM ", table, " WHERE sha256 = $1"),
              {sha256}));
        }
        return absl::OkStatus();
      }));
  return freed_bytes;
}

}  // namespace kiln::farm
