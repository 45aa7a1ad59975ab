#include "farm/qualification/warning_log.h"

#include <string>

#include "base/testing.h"
#include "farm/qualification/request.h"

namespace kiln::farm {
namespace {

using ::testing::ElementsAre;

TEST(WarningLog, RecordsWarningsButNotStatusMessages) {
  std::string shown;
  QualificationRequest original;
  original.note = [&](std::string_view line) { shown += line; };
  original.Notify("a");
  const QualificationRequest request = original.CloneWithOwnWarningLog();
  request.Notify("b");
  request.NotifyStatus("c");
  request.Notify("b");
  EXPECT_EQ(shown, "abcb");
  EXPECT_THAT(request.warnings->GetWarnings(), ElementsAre("a", "b"));
  EXPECT_THAT(original.warnings->GetWarnings(), ElementsAre("a"));
}

TEST(WarningLog, AttachedFileOutlivesProcess) {
  const std::filesystem::path file = TestFolder() / "warnings.txt";
  WarningLog first, resumed;
  first.Add("before");
  ASSERT_THAT(first.AttachFile(file), IsOk());
  first.Add("two\nlines \xff");
  resumed.Add("later");
  ASSERT_THAT(resumed.AttachFile(file), IsOk());
  EXPECT_THAT(resumed.GetWarnings(),
              ElementsAre("before", first.GetWarnings()[1], "later"));
}

TEST(WarningLog, StatesItsLimit) {
  WarningLog log;
  for (size_t i = 0; i < WarningLog::kMaxWarningCount + 10; ++i)
    log.Add(std::to_string(i));
  ASSERT_EQ(log.GetWarnings().size(), WarningLog::kMaxWarningCount + 1);
  EXPECT_THAT(log.GetWarnings().back(), testing::HasSubstr("not recorded"));
}

}  // namespace
}  // namespace kiln::farm
