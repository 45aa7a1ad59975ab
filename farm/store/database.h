#ifndef KILN_FARM_STORE_DATABASE_H_
#define KILN_FARM_STORE_DATABASE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace kiln::farm {

struct SqlBytes {
  std::string_view data;
};
using SqlValues =
    std::vector<std::variant<int64_t, std::string_view, SqlBytes>>;
// Numbers are in decimal, and NULL is empty.
using SqlRow = std::vector<std::string>;

// One connection to SQLite or PostgreSQL, for the SQL that both speak. Threads
// take turns.
class Database {
 public:
  virtual ~Database() = default;

  // One statement, in which $1, $2 and so on stand for `values`.
  absl::StatusOr<std::vector<SqlRow>> Query(std::string_view sql,
                                            const SqlValues& values = {});
  absl::Status Execute(std::string_view sql, const SqlValues& values = {}) {
    return Query(sql, values).status();
  }
  // The first column of the first row, or 0 if there is none.
  absl::StatusOr<int64_t> Number(std::string_view sql,
                                 const SqlValues& values = {});

  // Commits all that `body` does durably, or nothing. No two transactions that
  // are `alone` overlap, even from different hosts.
  absl::Status Transact(bool alone, absl::FunctionRef<absl::Status()> body);

  // Makes the space of deleted rows available again. Not in a transaction.
  virtual absl::Status ReclaimSpace() { return absl::OkStatus(); }
  // Free space within a local file, which later rows will fill.
  virtual absl::StatusOr<int64_t> CountReusableBytes() { return 0; }

  // For messages. It holds no password.
  virtual std::string name() const = 0;

 protected:
  virtual absl::StatusOr<std::vector<SqlRow>> Run(std::string_view sql,
                                                  const SqlValues& values) = 0;
  virtual absl::Status Begin(bool alone) = 0;

  bool in_transaction() const { return in_transaction_; }

 private:
  std::recursive_mutex mutex_;
  bool in_transaction_ = false;
};

enum class SqliteUse : uint8_t { kReadEvidence, kWriteEvidence, kLab };

// A lab's database is made accessible to its owner only, new or not.
//
// It fails with Aborted, which tells its faults from a board's or
// a request's. Evidence is input, and fails with InvalidArgument.
absl::StatusOr<std::shared_ptr<Database>> OpenSqlite(
    const std::filesystem::path& path, SqliteUse use);

}  // namespace kiln::farm

#endif  // KILN_FARM_STORE_DATABASE_H_
