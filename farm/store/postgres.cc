#include "farm/store/postgres.h"

#include <libpq-fe.h>

#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "farm/protocol/text.h"

namespace kiln::farm {
namespace {

class Postgres : public Database {
 public:
  explicit Postgres(std::string uri) : uri_(std::move(uri)) {}
  ~Postgres() override { PQfinish(connection_); }

  std::string name() const override { return "PostgreSQL"; }

  absl::Status ReclaimSpace() override {
    return Execute("VACUUM chunks, records");
  }

 private:
  absl::Status Error() const {
    return absl::AbortedError(
        Printable(absl::StripAsciiWhitespace(PQerrorMessage(connection_))));
  }

  absl::Status Connect() {
    if (PQstatus(connection_) == CONNECTION_OK) return absl::OkStatus();
    // The rest of a transaction must not run outside it.
    if (in_transaction()) return absl::AbortedError("the connection was lost");
    PQfinish(connection_);
    // The URI comes last, and so overrides these. A controller that freezes
    // must not keep the others' lock, and a commit must be on the disk.
    const char* keys[] = {"connect_timeout", "tcp_user_timeout",
                          "keepalives_idle", "options",
                          "dbname",          nullptr};
    constexpr char kOptions[] =
        "-c idle_in_transaction_session_timeout=20s "
        "-c synchronous_commit=on "
        "-c client_min_messages=error";
    const char* values[] = {"10", "30000", "10", kOptions, uri_.c_str()};
    connection_ = PQconnectdbParams(keys, values, /*expand_dbname=*/1);
    return PQstatus(connection_) == CONNECTION_OK ? absl::OkStatus() : Error();
  }

  absl::Status Begin(bool alone) override {
    KILN_RETURN_IF_ERROR(Execute("BEGIN"));
    // The number is "KILN".
    return alone ? Execute("SELECT pg_advisory_xact_lock(1263094862)")
                 : absl::OkStatus();
  }

  absl::StatusOr<std::vector<SqlRow>> Run(std::string_view sql,
                                          const SqlValues& values) override {
    KILN_RETURN_IF_ERROR(Connect());
    std::vector<std::string> texts;
    texts.reserve(values.size());
    std::vector<const char*> starts;
    std::vector<int> sizes, binary;
    for (const auto& value : values) {
      binary.push_back(std::holds_alternative<SqlBytes>(value));
      const std::string_view bytes = std::visit(
          absl::Overload{[](SqlBytes bytes) { return bytes.data; },
                         [&](auto plain) -> std::string_view {
                           return texts.emplace_back(absl::StrCat(plain));
                         }},
          value);
      starts.push_back(bytes.data());
      sizes.push_back(bytes.size());
    }
    const std::unique_ptr<PGresult, decltype(&PQclear)> result(
        PQexecParams(connection_,
                     absl::StrReplaceAll(sql, {{" BLOB", " BYTEA"}}).c_str(),
                     values.size(), nullptr, starts.data(), sizes.data(),
                     binary.data(), /*resultFormat=*/1),
        PQclear);
    const ExecStatusType status = PQresultStatus(result.get());
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) return Error();
    std::vector<SqlRow> rows(PQntuples(result.get()));
    for (int row = 0; row < rows.size(); ++row) {
      for (int column = 0; column < PQnfields(result.get()); ++column)
        rows[row].push_back(Cell(result.get(), row, column));
    }
    return rows;
  }

  static std::string Cell(const PGresult* result, int row, int column) {
    const std::string_view bytes(PQgetvalue(result, row, column),
                                 PQgetlength(result, row, column));
    if (bytes.empty() || PQfsize(result, column) < 0) return std::string(bytes);
    // All that has a fixed size here is an integer, most significant byte
    // first.
    int64_t number = static_cast<int8_t>(bytes[0]);
    for (const uint8_t byte : bytes.substr(1)) number = number << 8 | byte;
    return absl::StrCat(number);
  }

  const std::string uri_;
  PGconn* connection_ = nullptr;
};

}  // namespace

std::shared_ptr<Database> OpenPostgres(std::string uri) {
  return std::make_shared<Postgres>(std::move(uri));
}

}  // namespace kiln::farm
