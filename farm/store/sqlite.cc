#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "farm/store/database.h"

namespace kiln::farm {
namespace {

// SQLite gives new -wal and -shm files the mode of the database. A file system
// without modes, such as FAT, refuses chmod, which must not stop a soak.
void MakeDatabasePrivate(const std::filesystem::path& path) {
  // Closing a descriptor would release the locks of any other connection in
  // this process, so an existing file is not opened.
  const int file =
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0) close(file);
  std::error_code ignored;
  const std::string target = std::filesystem::weakly_canonical(path, ignored);
  for (const char* suffix : {"", "-wal", "-shm"})
    chmod((target + suffix).c_str(), 0600);
}

class Sqlite : public Database {
 public:
  Sqlite(std::filesystem::path path, SqliteUse use)
      : path_(std::move(path)), use_(use) {}
  ~Sqlite() override { sqlite3_close(database_); }

  absl::Status Open() {
    // The leading "./" keeps a relative name from being read as a file: URI.
    if (sqlite3_open_v2(("." / path_).c_str(), &database_,
                        use_ == SqliteUse::kReadEvidence
                            ? SQLITE_OPEN_READONLY
                            : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                        nullptr) != SQLITE_OK) {
      return About(name(), Error());
    }
    // Someone may be looking at the file while a soak writes to it.
    sqlite3_busy_timeout(database_, 60'000);
    // Evidence comes from other people, and needs no code of its own.
    sqlite3_db_config(database_, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    if (use_ != SqliteUse::kLab) return absl::OkStatus();
    // It takes effect in a new file only. Older ones reuse their free pages.
    KILN_RETURN_IF_ERROR(Execute("PRAGMA auto_vacuum=INCREMENTAL"));
    KILN_RETURN_IF_ERROR(Execute("PRAGMA journal_mode=WAL"));
    KILN_RETURN_IF_ERROR(Execute("PRAGMA journal_size_limit=8388608"));
    return Execute("PRAGMA synchronous=FULL");
  }

  std::string name() const override { return path_.string(); }

  absl::Status ReclaimSpace() override {
    // In steps, which bound the log's size and let other threads in.
    for (int64_t previous_bytes = INT64_MAX;;) {
      KILN_ASSIGN_OR_RETURN(const int64_t bytes, CountReusableBytes());
      if (bytes == 0 || bytes >= std::exchange(previous_bytes, bytes)) break;
      KILN_RETURN_IF_ERROR(Execute("PRAGMA incremental_vacuum(1024)"));
    }
    // Only a checkpoint truncates the file.
    return Execute("PRAGMA wal_checkpoint(PASSIVE)");
  }

  absl::StatusOr<int64_t> CountReusableBytes() override {
    KILN_ASSIGN_OR_RETURN(const int64_t page_count,
                          Number("PRAGMA freelist_count"));
    KILN_ASSIGN_OR_RETURN(const int64_t page_bytes, Number("PRAGMA page_size"));
    return page_count * page_bytes;
  }

 private:
  absl::Status Error() const {
    return {use_ == SqliteUse::kLab ? absl::StatusCode::kAborted
                                    : absl::StatusCode::kInvalidArgument,
            sqlite3_errmsg(database_)};
  }

  absl::Status Begin(bool) override { return Execute("BEGIN IMMEDIATE"); }

  absl::StatusOr<std::vector<SqlRow>> Run(std::string_view sql,
                                          const SqlValues& values) override {
    // Here $2 would be a name, and ?2 is a position.
    const std::string text = absl::StrReplaceAll(sql, {{"$", "?"}});
    sqlite3_stmt* query = nullptr;
    if (sqlite3_prepare_v2(database_, text.c_str(), -1, &query, nullptr) !=
        SQLITE_OK) {
      return Error();
    }
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> owner(
        query, sqlite3_finalize);
    int place = 0;
    const absl::Overload bind{
        [&](int64_t number) { sqlite3_bind_int64(query, ++place, number); },
        [&](std::string_view word) {
          sqlite3_bind_text(query, ++place, word.data(), word.size(), nullptr);
        },
        [&](SqlBytes bytes) {
          sqlite3_bind_blob(query, ++place, bytes.data.data(),
                            bytes.data.size(), nullptr);
        }};
    for (const auto& value : values) std::visit(bind, value);
    std::vector<SqlRow> rows;
    int result;
    while ((result = sqlite3_step(query)) == SQLITE_ROW) {
      SqlRow& row = rows.emplace_back(sqlite3_column_count(query));
      for (int i = 0; i < row.size(); ++i) {
        if (const void* data = sqlite3_column_blob(query, i)) {
          row[i].assign(static_cast<const char*>(data),
                        sqlite3_column_bytes(query, i));
        }
      }
    }
    if (result != SQLITE_DONE) return Error();
    return rows;
  }

  const std::filesystem::path path_;
  const SqliteUse use_;
  sqlite3* database_ = nullptr;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Database>> OpenSqlite(
    const std::filesystem::path& path, SqliteUse use) {
  if (use == SqliteUse::kLab) MakeDatabasePrivate(path);
  auto database = std::make_shared<Sqlite>(path, use);
  KILN_RETURN_IF_ERROR(database->Open());
  return database;
}

}  // namespace kiln::farm
