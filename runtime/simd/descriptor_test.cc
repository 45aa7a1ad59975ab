#include "runtime/simd/descriptor.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <set>
#include <vector>

#include "gtest/gtest.h"

namespace kiln::simd {
namespace {

TEST(InstructionSetTest, IsFoundByNameAndHasUniqueKernelNames) {
  EXPECT_EQ(FindInstructionSet("reference"), nullptr);
  for (const InstructionSet* isa : GetInstructionSets()) {
    EXPECT_EQ(FindInstructionSet(isa->name), isa);
    std::set<std::string_view> names;
    for (const KernelDescriptor& kernel : isa->kernels)
      EXPECT_TRUE(names.insert(kernel.name).second) << kernel.name;
  }
}

TEST(PredicateTest, WinogradNeedsEnoughTilesForItsWeights) {
  const Problem suitable = {.is_dense_3x3 = true,
                            .batch = 1,
                            .input_channels = 64,
                            .output_channels = 64,
                            .output_rows = 8,
                            .output_cols = 8};
  EXPECT_TRUE(SuitsWinograd(suitable));
  Problem problem = suitable;
  problem.is_dense_3x3 = false;
  EXPECT_FALSE(SuitsWinograd(problem));
  problem = suitable;
  problem.output_channels = 512;
  EXPECT_FALSE(SuitsWinograd(problem));
  // Four tiles of 16 outputs would compute only 25.
  problem = suitable;
  problem.output_rows = problem.output_cols = 5;
  EXPECT_FALSE(SuitsWinograd(problem));
}

// Compares a packer with the documented [part][group][filter][depth] layout.
template <typename Packed>
void CheckPackedLayout(Dot dot, bool right_aligned, std::mt19937& random) {
  const auto draw = [&](int limit) {
    return 1 + static_cast<int>(random() % limit);
  };
  const KernelDescriptor kernel = {
      .dot = dot, .tile = {.rows = 1, .cols = draw(8), .depth = draw(4)}};
  const int part_count = draw(3);
  const int part_size = draw(9);
  const int first_filter = draw(3) - 1;
  const int filter_count = draw(kernel.tile.cols);
  Tensor weights(DType::kInt8,
                 {first_filter + filter_count, part_count, part_size});
  for (int8_t& weight : weights.values<int8_t>())
    weight = static_cast<int8_t>(draw(255) - 128);

  const int depth = kernel.tile.depth;
  const int group_count = (part_size + depth - 1) / depth;
  const int padding = right_aligned ? group_count * depth - part_size : 0;
  std::vector<Packed> expected(part_count * group_count * kernel.tile.cols *
                               depth);
  int64_t next = int64_t{first_filter} * part_count * part_size;
  for (int filter = 0; filter < filter_count; ++filter) {
    for (int part = 0; part < part_count; ++part) {
      for (int i = padding; i < padding + part_size; ++i) {
        const int line = part * group_count + i / depth;
        expected[(line * kernel.tile.cols + filter) * depth + i % depth] =
            static_cast<Packed>(weights.Get(next++));
      }
    }
  }
  std::vector<Packed> actual(expected.size());
  ASSERT_EQ(part_count * kernel.GetPackedBytes(part_size),
            actual.size() * sizeof(Packed));
  (right_aligned ? PackInterleavedRightAligned : PackInterleaved)(
      kernel, {weights, first_filter, filter_count, part_count},
      reinterpret_cast<std::byte*>(actual.data()));
  EXPECT_EQ(actual, expected);
}

TEST(PackerTest, WritesTheDocumentedLayoutForRandomShapes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    SCOPED_TRACE(trial);
    CheckPackedLayout<int8_t>(Dot::kInt8, trial % 2 == 0, random);
    CheckPackedLayout<int16_t>(Dot::kInt16, trial % 2 == 0, random);
    CheckPackedLayout<float>(Dot::kFloat, trial % 2 == 0, random);
  }
}

}  // namespace
}  // namespace kiln::simd
