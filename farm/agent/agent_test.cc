#include <fstream>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/testing.h"
#include "farm/agent/journal.h"
#include "farm/agent/offline_timer.h"
#include "farm/soak/blob_cache.h"
#include "farm/soak/blobs.h"

namespace kiln::farm {
namespace {

using std::filesystem::path;
using ::testing::HasSubstr;

Chunk Part(std::string_view whole, int offset, std::string_view data) {
  Chunk chunk;
  chunk.set_sha256(Sha256(whole));
  chunk.set_total_bytes(whole.size());
  chunk.set_offset(offset);
  chunk.set_data(data);
  return chunk;
}

TEST(Blobs, KeepsTheCurrentModelThroughACutAtAnyByte) {
  const std::string model = "the new model";
  for (int cut = 0; cut < model.size(); ++cut) {
    Blobs blobs(TestFolder() / absl::StrCat(cut));
    ASSERT_THAT(blobs.Switch(Must(blobs.Put("old"))), IsOk());
    EXPECT_EQ(Must(blobs.Append(Part(model, 0, model.substr(0, cut)))), cut);
    Blobs after(blobs.folder());
    EXPECT_EQ(Must(ReadFile(after.folder() / "current")), "old");
    EXPECT_FALSE(after.Read(Sha256(model)).ok());
    EXPECT_EQ(Must(after.Append(Part(model, 0, ""))), cut);
    EXPECT_EQ(Must(after.Append(Part(model, cut, model.substr(cut)))), 13);
    ASSERT_THAT(after.Switch(Sha256(model)), IsOk());
    const std::string other = Must(after.Put("other"));
    BlobCache(after, 0).Trim();
    EXPECT_FALSE(after.Read(other).ok());
    EXPECT_EQ(Must(ReadFile(after.folder() / "current")), model);
    EXPECT_EQ(Must(ReadFile(after.folder() / "previous")), "old");
  }
}

TEST(Blobs, TakesOnlyWhatHasItsHash) {
  Blobs blobs(TestFolder());
  EXPECT_THAT(blobs.Append(Part("abc", 1, "bcd")), FailsWith("outside"));
  EXPECT_THAT(blobs.Append(Part("abc", 0, "abC")),
              FailsWith("another SHA-256"));
  EXPECT_EQ(Must(blobs.Append(Part("abc", 0, "abc"))), 3);
  ASSERT_THAT(WriteFile(TestFolder() / Sha256("abc"), "abd"), IsOk());
  EXPECT_THAT(blobs.Read(Sha256("abc")), FailsWith("another SHA-256"));
  EXPECT_EQ(Must(blobs.Append(Part("abc", 0, ""))), 0);
}

TEST(Journal, KeepsEveryWholeRecordThroughACutAtAnyByte) {
  const path file = TestFolder() / "journal";
  Record record;
  record.mutable_window()->set_checked(7);
  std::vector<size_t> ends;
  for (const auto journal = Must(Journal::Create(file, {})); ends.size() < 3;) {
    ends.push_back(file_size(file));
    ASSERT_THAT(journal->Append(record, journal->progress()), IsOk());
  }
  const std::string bytes = Must(ReadFile(file));
  for (size_t cut = ends[0]; cut < bytes.size(); ++cut) {
    ASSERT_THAT(WriteFile(file, bytes.substr(0, cut)), IsOk());
    const int whole = std::ranges::upper_bound(ends, cut) - ends.begin() - 1;
    auto journal = Must(Journal::Open(file));
    ASSERT_THAT(journal->Append(record, journal->progress()), IsOk());
    journal = Must(Journal::Open(file));
    EXPECT_EQ(journal->progress().frames(), 7 * (whole + 1));
    EXPECT_EQ(Must(journal->Pull(whole, {})).records(0).sequence(), whole + 1);
    EXPECT_EQ(Must(journal->Pull(0, {})).records_size(), whole + 1);
    EXPECT_EQ(Must(journal->Pull(0, {})).journal_error(), "");
    EXPECT_THAT(Must(journal->Pull(whole + 2, {})).journal_error(),
                HasSubstr("damaged"));
  }
}

// A journal of three records.
class JournalDamageTest : public testing::Test {
 protected:
  explicit JournalDamageTest(int detail_length = 0) {
    Record record;
    record.mutable_window()->set_mismatches(1);
    record.mutable_window()->mutable_first_mismatch()->set_detail(
        std::string(detail_length, 'x'));
    const auto journal = Must(Journal::Create(file_, {}));
    for (int i = 0; i < 3; ++i) {
      offsets_.push_back(file_size(file_));
      CHECK_OK(journal->Append(record, journal->progress()));
    }
    bytes_ = Must(ReadFile(file_));
  }

  // In place, so that an open journal sees it.
  void Overwrite(std::string_view bytes) const {
    std::ofstream(file_, std::ios::binary) << bytes;
  }

  PullReply OpenAndPull(std::string_view bytes) const {
    Overwrite(bytes);
    return Must(Must(Journal::Open(file_))->Pull(0, {}));
  }

  const path file_ = TestFolder() / "journal";
  std::vector<size_t> offsets_;
  std::string bytes_;
};

TEST_F(JournalDamageTest, ReportsEveryFlippedBit) {
  const auto open_journal = Must(Journal::Open(file_));
  for (size_t bit = 0; bit < 8 * bytes_.size(); ++bit) {
    SCOPED_TRACE(bit);
    std::string bytes = bytes_;
    bytes[bit / 8] ^= static_cast<char>(1 << bit % 8);
    if (bit / 8 < offsets_[0]) {
      Overwrite(bytes);
      ASSERT_THAT(Journal::Open(file_), FailsWith("damaged"));
      continue;
    }
    const int intact_count =
        std::ranges::upper_bound(offsets_, bit / 8) - offsets_.begin() - 1;
    for (const PullReply& reply :
         {OpenAndPull(bytes), Must(open_journal->Pull(0, {}))}) {
      ASSERT_EQ(reply.records_size(), intact_count);
      ASSERT_THAT(reply.journal_error(),
                  HasSubstr(absl::StrCat("record ", intact_count + 1)));
    }
  }
  EXPECT_EQ(OpenAndPull(bytes_).journal_error(), "");
}

TEST_F(JournalDamageTest, ReportsDroppedRepeatedAndReorderedRecords) {
  const std::string head = bytes_.substr(0, offsets_[1]);
  const std::string second =
      bytes_.substr(offsets_[1], offsets_[2] - offsets_[1]);
  const std::string third = bytes_.substr(offsets_[2]);
  for (const std::string& tail : {third, second + second, third + second,
                                  std::string(second.size(), '\0') + third})
    EXPECT_THAT(OpenAndPull(head + tail).journal_error(), HasSubstr("damaged"));
}

class LargeJournalDamageTest : public JournalDamageTest {
 protected:
  LargeJournalDamageTest() : JournalDamageTest(/*detail_length=*/1500) {}
};

TEST_F(LargeJournalDamageTest, AcceptsUnwrittenSectorsOnlyInTheLastRecord) {
  const auto zero_from = [&](size_t offset) {
    return OpenAndPull(bytes_.substr(0, offset) +
                       std::string(bytes_.size() - offset, '\0'));
  };
  for (const size_t offset : {offsets_[2], offsets_[2] / 512 * 512 + 1024}) {
    const PullReply reply = zero_from(offset);
    EXPECT_EQ(reply.records_size(), 2);
    EXPECT_EQ(reply.journal_error(), "");
  }
  EXPECT_THAT(zero_from(offsets_[1] / 512 * 512 + 1024).journal_error(),
              HasSubstr("record 2"));
}

TEST(OfflineTimer, StoresOnlyTheTimeSinceTheLastPoll) {
  const path file = TestFolder() / "offline";
  const auto run = [&](bool in_poll, bool polled_again) {
    OfflineTimer timer(file);
    if (in_poll) timer.BeginPoll();
    absl::SleepFor(absl::Milliseconds(300));
    timer.Update();
    if (polled_again) timer.BeginPoll();
    return OfflineTimer(file).previous_offline_us();
  };
  EXPECT_GE(run(/*in_poll=*/false, /*polled_again=*/false), 250'000);
  EXPECT_EQ(run(/*in_poll=*/true, /*polled_again=*/false), 0);
  EXPECT_EQ(run(/*in_poll=*/false, /*polled_again=*/true), 0);
}

}  // namespace
}  // namespace kiln::farm
