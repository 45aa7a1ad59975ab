#include "runtime/backends/cpu/box_masks.h"

#include <cstdlib>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace kiln {
namespace {

constexpr int kRows = 5;
constexpr int kCols = 7;
constexpr int kFirstAnchor = 3;
constexpr int kAnchorCount = kFirstAnchor + kRows * kCols;
constexpr int kOutputRowCount = kBoxRowCount + 2;

// Two padded 3x3 convolutions in a row, and a detector's output.
Graph MakeBoxBranch() {
  const Value feature = {.shape = {1, 4, kRows, kCols}};
  Graph graph = {.values = {feature,
                            feature,
                            feature,
                            {.shape = {1, kOutputRowCount, kAnchorCount}}},
                 .nodes = {{.inputs = {0}, .output = 1},
                           {.inputs = {1}, .output = 2},
                           {.inputs = {2}, .output = 3}},
                 .outputs = {3}};
  format::Conv& conv = *graph.nodes[1].op.mutable_conv();
  for (auto* window : {conv.mutable_rows(), conv.mutable_cols()}) {
    window->set_size(3);
    window->set_stride(1);
    window->set_dilation(1);
    window->set_pad_before(1);
    window->set_pad_after(1);
  }
  return graph;
}

TEST(BoxMasksTest, MarksScoredAnchorsAndTheirReceptiveFields) {
  const Graph graph = MakeBoxBranch();
  const SparseSchedule schedule = {
      .convs = {{.node = 1, .first_anchor = kFirstAnchor},
                {.node = 0, .consumer = 0}}};
  BoxMasks masks(graph, schedule);
  EXPECT_TRUE(masks.GetMask(2).empty());
  std::mt19937 random(1);
  for (int frame = 0; frame < 50; ++frame) {
    // Box rows are over the threshold, and scores that equal it do not count.
    std::vector<float> output(kOutputRowCount * kAnchorCount, 0.25f);
    std::fill_n(output.begin(), kBoxRowCount * kAnchorCount, 9.0f);
    const int scored = static_cast<int>(random() % (kRows * kCols));
    output[(kBoxRowCount + frame % 2) * kAnchorCount + kFirstAnchor + scored] =
        0.3f;
    masks.Update(output.data(), 0.25f);
    for (int pixel = 0; pixel < kRows * kCols; ++pixel) {
      const bool is_adjacent = std::abs(pixel / kCols - scored / kCols) <= 1 &&
                               std::abs(pixel % kCols - scored % kCols) <= 1;
      ASSERT_EQ(masks.GetMask(1)[pixel] != 0, pixel == scored) << pixel;
      ASSERT_EQ(masks.GetMask(0)[pixel] != 0, is_adjacent) << pixel;
    }
  }
}

}  // namespace
}  // namespace kiln
