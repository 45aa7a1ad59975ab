#include "farm/store/store.h"

#include <sqlite3.h>

#include <vector>

#include "base/file.h"
#include "base/testing.h"

namespace kiln::farm {
namespace {

google::protobuf::RepeatedPtrField<Record> Records(
    const std::vector<int>& sequences) {
  google::protobuf::RepeatedPtrField<Record> records;
  for (const int sequence : sequences) {
    Record& record = *records.Add();
    record.set_sequence(sequence);
    record.mutable_window()->set_end_us(sequence * 10);
  }
  return records;
}

void Tamper(const std::filesystem::path& path, const char* sql) {
  sqlite3* database = nullptr;
  ASSERT_EQ(sqlite3_open(path.c_str(), &database), SQLITE_OK);
  EXPECT_EQ(sqlite3_exec(database, sql, nullptr, nullptr, nullptr), SQLITE_OK);
  sqlite3_close(database);
}

TEST(Store, NeitherLosesNorDoublesRecords) {
  const auto path = TestFolder() / "soak.db";
  const std::string id = "'); DROP TABLE records; --";
  ASSERT_THAT(Must(Store::OpenForWriting(path)).Append(id, Records({1, 2})),
              IsOk());
  Store store = Must(Store::OpenForWriting(path));
  ASSERT_THAT(store.Append(id, Records({2, 3})), IsOk());
  EXPECT_THAT(store.Append(id, Records({4, 6})), FailsWith("record 5"));
  ASSERT_THAT(store.Append("other", Records({1})), IsOk());
  EXPECT_EQ(Must(store.ReadTail(id)).time_us, 30);

  std::vector<int> seen;
  const auto collect = [&](const Record& record) {
    seen.push_back(record.sequence());
    return absl::OkStatus();
  };
  ASSERT_THAT(store.ForEach(id, collect), IsOk());
  EXPECT_THAT(seen, testing::ElementsAre(1, 2, 3));
  Tamper(path, "DELETE FROM records WHERE sequence = 2");
  EXPECT_THAT(store.ForEach(id, collect), FailsWith("record 2 is missing"));
}

TEST(Store, RefusesNewerAndForeignFiles) {
  const auto path = TestFolder() / "soak.db";
  EXPECT_THAT(Store::OpenForReading(path), FailsWith("soak.db"));
  ASSERT_THAT(Store::OpenForWriting(path), IsOk());
  Tamper(path, "PRAGMA user_version = 2");
  EXPECT_THAT(Store::OpenForReading(path), FailsWith("newer Kiln"));
  Tamper(path, "PRAGMA application_id = 7");
  EXPECT_THAT(Store::OpenForWriting(path), FailsWith("not a Kiln database"));
  ASSERT_THAT(WriteFile(path, std::string(4096, 'x')), IsOk());
  EXPECT_THAT(Store::OpenForReading(path), FailsWith("not a database"));
}

}  // namespace
}  // namespace kiln::farm
