#include "farm/qualification/golden_selection.h"

#include "base/testing.h"

namespace kiln::farm {
namespace {

using ::testing::ElementsAre;

TEST(GoldenSelectionTest, CoversEachClassBeforeRepeatingOne) {
  Predictions reference(6);
  reference.boxes[1] = {{.label = 0, .score = 0.1}};
  reference.boxes[2] = {{.label = 0, .score = 0.8}};
  reference.boxes[3] = {{.label = 0, .score = 0.9}};
  reference.boxes[4] = {{.label = 1, .score = 0.4}};
  reference.boxes[5] = {{.label = 2, .score = 1}};
  EXPECT_THAT(SelectGoldenImages(reference, {0, 1, 2, 3, 4}, 3),
              ElementsAre(3, 4, 2));
  EXPECT_THAT(SelectGoldenImages(reference, {0, 1, 2}, 16),
              ElementsAre(2, 0, 1));
}

}  // namespace
}  // namespace kiln::farm
