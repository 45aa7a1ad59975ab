#include "base/file.h"

#include <iterator>

#include "base/testing.h"

namespace kiln {
namespace {

TEST(FileTest, ReplacesContentsAndLeavesNothingElse) {
  const auto path = TestFolder() / "new" / "a.bin";
  ASSERT_THAT(WriteFile(path, "first"), IsOk());
  ASSERT_THAT(WriteFile(path, std::string("a\0b", 3)), IsOk());
  EXPECT_EQ(Must(ReadFile(path)), std::string("a\0b", 3));
  EXPECT_EQ(std::distance(
                std::filesystem::directory_iterator(path.parent_path()), {}),
            1);
}

TEST(FileTest, ErrorsNameTheFile) {
  EXPECT_THAT(ReadFile(TestFolder() / "absent"), FailsWith("absent"));
  EXPECT_THAT(ReadFile(TestFolder()), FailsWith("found a folder"));
  EXPECT_THAT(WriteFile(TestFolder(), "x"), FailsWith("is a folder"));
  ASSERT_THAT(WriteFile(TestFolder() / "big", "12345"), IsOk());
  EXPECT_THAT(ReadFile(TestFolder() / "big", 4), FailsWith("over the limit"));
}

}  // namespace
}  // namespace kiln
