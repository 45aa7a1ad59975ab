#include "farm/store/lab_store.h"

#include <utility>

#include "base/status.h"
#include "farm/protocol/checks.h"
#include "farm/store/database.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace kiln::farm {
namespace {

using absl::StrCat;
using google::protobuf::Message;

constexpr int64_t kLabSchemaVersion = 2;

// Each holds messages by name. Only a job is ever closed.
constexpr const char* kTables[] = {"boards", "jobs", "schedules", "controllers",
                                   "soaks"};

// With maps in order, so that equal messages give equal bytes.
std::string Canonical(const Message& message) {
  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  message.SerializeToCodedStream(&coded);
  coded.Trim();
  return bytes;
}

absl::Status Parse(const std::string& bytes, Message& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return absl::AbortedError(
      StrCat("the lab's database holds a damaged ", message.GetTypeName()));
}

absl::Status Put(Database& database, std::string_view table,
                 std::string_view name, const std::string& body,
                 int64_t closed = 0) {
  return database.Execute(
      StrCat("INSERT INTO ", table,
             " VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET closed = "
             "excluded.closed, body = excluded.body"),
      {name, closed, SqlBytes{body}});
}

// One table's open rows, and their bytes as they were read.
template <typename T>
class Table {
 public:
  Table(Database& database, const char* name, std::map<std::string, T>& entries)
      : database_(database), name_(name), entries_(entries) {}

  absl::Status Load() {
    KILN_ASSIGN_OR_RETURN(
        auto rows, database_.Query(StrCat("SELECT name, body FROM ", name_,
                                          " WHERE closed = 0")));
    for (SqlRow& row : rows) {
      KILN_RETURN_IF_ERROR(Parse(row[1], entries_[row[0]]));
      read_[row[0]] = std::move(row[1]);
    }
    return absl::OkStatus();
  }

  absl::Status Save() {
    for (const auto& [name, entry] : entries_) {
      const std::string body = Canonical(entry);
      const auto before = read_.extract(name);
      if (before && before.mapped() == body) continue;
      bool closed = false;
      if constexpr (std::is_same_v<T, Job>) closed = entry.closed();
      KILN_RETURN_IF_ERROR(Put(database_, name_, name, body, closed));
    }
    for (const auto& [name, body] : read_) {
      KILN_RETURN_IF_ERROR(database_.Execute(
          StrCat("DELETE FROM ", name_, " WHERE name = $1"), {name}));
    }
    return absl::OkStatus();
  }

 private:
  Database& database_;
  const char* name_;
  std::map<std::string, T>& entries_;
  std::map<std::string, std::string> read_;
};

absl::Status Change(Database& database, LabState& state,
                    absl::FunctionRef<absl::Status(LabState&)> change,
                    bool save) {
  const auto run = [&](auto... tables) {
    absl::Status status;
    ((status = status.ok() ? tables.Load() : status), ...);
    if (status.ok()) status = change(state);
    ((status = status.ok() && save ? tables.Save() : status), ...);
    return status;
  };
  return database.Transact(/*alone=*/true, [&] {
    return run(Table(database, "boards", state.boards),
               Table(database, "jobs", state.jobs),
               Table(database, "schedules", state.schedules),
               Table(database, "controllers", state.controllers));
  });
}

// `uploads` holds when each blob was last offered. A Kiln that reads version 1
// would not fill it, and would report a removed job as one with no records.
absl::Status MigrateToVersion2(Database& database) {
  KILN_RETURN_IF_ERROR(
      database.Execute("CREATE TABLE uploads (sha256 TEXT PRIMARY KEY, "
                       "unix_seconds BIGINT NOT NULL)"));
  return database.Execute("UPDATE kiln_lab SET version = 2");
}

}  // namespace

absl::StatusOr<LabStore> LabStore::Open(std::shared_ptr<Database> database) {
  LabStore store(database);
  KILN_RETURN_IF_ERROR(
      database->Transact(/*alone=*/true, [&]() -> absl::Status {
        KILN_RETURN_IF_ERROR(database->Execute(
            "CREATE TABLE IF NOT EXISTS kiln_lab (version BIGINT NOT NULL)"));
        KILN_ASSIGN_OR_RETURN(const int64_t version,
                              database->Number("SELECT version FROM kiln_lab"));
        KILN_REQUIRE(version <= kLabSchemaVersion, database->name(),
                     ": has schema version ", version,
                     " and this Kiln reads up to ", kLabSchemaVersion,
                     "; use a newer Kiln");
        if (version < 1) KILN_RETURN_IF_ERROR(store.MakeTables());
        if (version < 2) KILN_RETURN_IF_ERROR(MigrateToVersion2(*database));
        return absl::OkStatus();
      }));
  return store;
}

absl::Status LabStore::MakeTables() {
  for (const char* table : kTables) {
    KILN_RETURN_IF_ERROR(database_->Execute(
        StrCat("CREATE TABLE ", table,
               " (name TEXT PRIMARY KEY, closed BIGINT NOT NULL, body BLOB NOT "
               "NULL)")));
  }
  for (const char* sql :
       {"CREATE INDEX jobs_by_state ON jobs (closed, name)",
        "CREATE TABLE blobs (sha256 TEXT PRIMARY KEY, bytes BIGINT NOT NULL)",
        "CREATE TABLE chunks (sha256 TEXT NOT NULL, start BIGINT NOT NULL, "
        "data BLOB NOT NULL, PRIMARY KEY (sha256, start))"}) {
    KILN_RETURN_IF_ERROR(database_->Execute(sql));
  }
  KILN_RETURN_IF_ERROR(records_.MakeTable());
  return database_->Execute("INSERT INTO kiln_lab VALUES (1)");
}

absl::StatusOr<LabState> LabStore::ReadState() const {
  LabState state;
  KILN_RETURN_IF_ERROR(Change(
      *database_, state, [](LabState&) { return absl::OkStatus(); },
      /*save=*/false));
  return state;
}

absl::Status LabStore::Update(
    absl::FunctionRef<absl::Status(LabState&)> change) {
  LabState state;
  return Change(*database_, state, change, /*save=*/true);
}

absl::StatusOr<Job> LabStore::ReadJob(std::string_view id) const {
  KILN_RETURN_IF_ERROR(CheckName("job", id));
  KILN_ASSIGN_OR_RETURN(
      const auto rows,
      database_->Query("SELECT body FROM jobs WHERE name = $1", {id}));
  if (rows.empty()) {
    return absl::NotFoundError(
        StrCat("the lab has no job ", id, "; `kiln farm status` lists them"));
  }
  Job job;
  KILN_RETURN_IF_ERROR(Parse(rows[0][0], job));
  return job;
}

absl::StatusOr<std::vector<Job>> LabStore::ReadClosedJobs(int64_t most) const {
  KILN_ASSIGN_OR_RETURN(const auto rows,
                        database_->Query("SELECT body FROM jobs WHERE closed = "
                                         "1 ORDER BY name DESC LIMIT $1",
                                         {most}));
  std::vector<Job> jobs;
  for (const SqlRow& row : rows) {
    KILN_RETURN_IF_ERROR(Parse(row[0], jobs.emplace_back()));
  }
  return jobs;
}

absl::Status LabStore::UpdateClosedJob(
    Job& job, absl::FunctionRef<absl::Status(Job&)> change) {
  return database_->Transact(/*alone=*/true, [&]() -> absl::Status {
    KILN_ASSIGN_OR_RETURN(job, ReadJob(job.id()));
    KILN_REQUIRE(job.closed(), "job ", job.id(),
                 " is still open; cancel it, or wait for its report and "
                 "webhook");
    KILN_RETURN_IF_ERROR(change(job));
    return Put(*database_, "jobs", job.id(), Canonical(job), /*closed=*/1);
  });
}

absl::StatusOr<JobSpec> LabStore::ReadSpec(const Order& order) const {
  KILN_ASSIGN_OR_RETURN(const int64_t size, BlobBytes(order.spec_sha256()));
  KILN_REQUIRE(size <= 16 << 20, "the job's description is over 16 MiB");
  KILN_ASSIGN_OR_RETURN(const std::string bytes, ReadBlob(order.spec_sha256()));
  JobSpec spec;
  KILN_REQUIRE(spec.ParseFromString(bytes), "the job's description is damaged");
  return spec;
}

absl::StatusOr<Soak> LabStore::ReadSoak(std::string_view id) const {
  KILN_ASSIGN_OR_RETURN(
      const auto rows,
      database_->Query("SELECT body FROM soaks WHERE name = $1", {id}));
  Soak soak;
  if (!rows.empty()) KILN_RETURN_IF_ERROR(Parse(rows[0][0], soak));
  return soak;
}

absl::Status LabStore::WriteSoak(std::string_view id, const Soak& soak) {
  return Put(*database_, "soaks", id, Canonical(soak));
}

absl::StatusOr<int64_t> LabStore::DeleteSoak(std::string_view id) {
  KILN_ASSIGN_OR_RETURN(
      const int64_t bytes,
      database_->Number(
          "SELECT sum(length(body)) FROM records WHERE soak_id = $1", {id}));
  KILN_RETURN_IF_ERROR(
      database_->Execute("DELETE FROM records WHERE soak_id = $1", {id}));
  KILN_RETURN_IF_ERROR(
      database_->Execute("DELETE FROM soaks WHERE name = $1", {id}));
  return bytes;
}

absl::StatusOr<int64_t> LabStore::CountStoredBytes() const {
  return database_->Number(
      "SELECT (SELECT coalesce(sum(length(data)), 0) FROM chunks) + (SELECT "
      "coalesce(sum(length(body)), 0) FROM records)");
}

absl::Status LabStore::ReclaimSpace() { return database_->ReclaimSpace(); }

absl::StatusOr<int64_t> LabStore::CountReusableBytes() const {
  return database_->CountReusableBytes();
}

}  // namespace kiln::farm
