// torchvision is the oracle, in tools/oracles/vision_test.py.

#include "vision/ops/ops.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/testing.h"
#include "runtime/arithmetic/overlap.h"

namespace kiln::ops {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatEq;

Tensor Filled(const Shape& shape, float value) {
  return Tensor::Floats(shape, std::vector<float>(ElementCount(shape), value));
}

TEST(NmsTest, EqualsComparingEveryPair) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const int count = random() % 90;
    std::vector<Corners> boxes(count);
    std::vector<float> scores(count);
    for (int i = 0; i < count; ++i) {
      for (int k = 0; k < 4; ++k)
        boxes[i][k] = random() % 8 + (k < 2 ? 0 : boxes[i][k - 2] - 1);
      scores[i] = random() % 9 - 4.0;
    }
    const double threshold = trial % 9 / 8.0;
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int64_t i) { return -scores[i]; });
    std::vector<int64_t> kept;
    for (const int64_t i : order) {
      if (std::ranges::none_of(kept, [&](int64_t k) {
            return CornersOverlap(boxes[k], boxes[i]) > threshold;
          }))
        kept.push_back(i);
    }
    ASSERT_EQ(Must(Nms({DType::kFloat32, Shape{count, 4}, boxes.data()}, scores,
                       threshold)),
              kept)
        << trial;
  }
}

TEST(RoiTest, AConstantMapGivesThatConstant) {
  const Tensor map = Filled({2, 4, 300, 9}, 3);
  const Tensor rois =
      Tensor::Floats({2, 5}, {{1, 1, 2, 7, 290, 0, 2, 2, 4, 4}});
  for (const auto op : {RoiAlign, RoiPool, PsRoiAlign, PsRoiPool}) {
    EXPECT_THAT(Must(op(map.view(), rois.view(), {{2, 2}})).values<float>(),
                Each(testing::FloatNear(3, 1e-3)));
  }
}

TEST(RoiTest, RefusesBoxesThatWouldReadElsewhere) {
  const Tensor map = Filled({1, 1, 4, 4}, 0);
  const auto align = [&](const std::vector<float>& roi) {
    return RoiAlign(map.view(), Tensor::Floats({1, 5}, roi).view(), {{1, 1}});
  };
  EXPECT_THAT(align({1, 0, 0, 1, 1}), FailsWith("batch of 1"));
  EXPECT_THAT(align({0, 0, 0, NAN, 1}), FailsWith("not finite"));
  EXPECT_THAT(align({0, 0, 0, 1e6, 1e6}), FailsWith("spatial_scale"));
}

TEST(DeformConvTest, FollowsItsOffsets) {
  const Tensor input = Tensor::Floats({1, 1, 1, 3}, {{10, 20, 40}});
  const Tensor offset = Tensor::Floats({1, 2, 1, 3}, {{0, 0, 0, 0.5, 1, 0.75}});
  const Tensor weight = Filled({1, 1, 1, 1}, 2);
  EXPECT_THAT(Must(DeformConv2d(input.view(), offset.view(), weight.view()))
                  .values<float>(),
              ElementsAre(FloatEq(30), 80, 20));
  EXPECT_THAT(DeformConv2d(input.view(), input.view(), weight.view()),
              FailsWith("offset must have 2"));
}

}  // namespace
}  // namespace kiln::ops
