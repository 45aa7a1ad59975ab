#include "farm/store/database.h"

#include "absl/strings/numbers.h"
#include "base/status.h"

namespace kiln::farm {

absl::StatusOr<std::vector<SqlRow>> Database::Query(std::string_view sql,
                                                    const SqlValues& values) {
  const std::lock_guard lock(mutex_);
  return About(name(), Run(sql, values));
}

absl::StatusOr<int64_t> Database::Number(std::string_view sql,
                                         const SqlValues& values) {
  KILN_ASSIGN_OR_RETURN(const auto rows, Query(sql, values));
  int64_t number = 0;
  return !rows.empty() && absl::SimpleAtoi(rows[0][0], &number) ? number : 0;
}

absl::Status Database::Transact(bool alone,
                                absl::FunctionRef<absl::Status()> body) {
  const std::lock_guard lock(mutex_);
  absl::Status status = Begin(alone);
  in_transaction_ = true;
  if (status.ok()) status = body();
  if (status.ok()) status = Execute("COMMIT");
  if (!status.ok()) Execute("ROLLBACK").IgnoreError();
  in_transaction_ = false;
  return status;
}

}  // namespace kiln::farm
