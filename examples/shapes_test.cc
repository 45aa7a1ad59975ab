#include "examples/shapes.h"

#include "base/file.h"
#include "base/testing.h"

namespace kiln {
namespace {

TEST(ShapesTest, TheSeedDecidesThePicturesAndLabels) {
  const auto folder = TestFolder();
  ASSERT_THAT(WriteShapes(folder / "a", 3, 7), IsOk());
  ASSERT_THAT(WriteShapes(folder / "b", 3, 7), IsOk());
  ASSERT_THAT(WriteShapes(folder / "c", 3, 8), IsOk());
  for (const char* name : {"instances.json", "images/0000003.png"}) {
    const std::string first = Must(ReadFile(folder / "a" / name));
    EXPECT_EQ(first, Must(ReadFile(folder / "b" / name)));
    EXPECT_NE(first, Must(ReadFile(folder / "c" / name)));
  }
}

TEST(ShapesTest, RefusesAnEmptySet) {
  EXPECT_THAT(WriteShapes(TestFolder(), 0, 1), FailsWith("number of pictures"));
}

}  // namespace
}  // namespace kiln
