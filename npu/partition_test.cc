#include "npu/partition.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "base/testing.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/edit.h"
#include "compiler/passes/passes.h"
#include "compiler/testing.h"
#include "npu/inline_subgraphs.h"
#include "npu/operators.h"
#include "npu/quantize.h"
#include "npu/ranges.h"
#include "runtime/backends/reference/reference.h"
#include "runtime/format/check.h"

namespace kiln::npu {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Appends nodes on 1x16x8x8 tensors to a graph's text. x0 is the input.
class GraphWriter {
 public:
  // Returns the index of the result.
  int Add(const std::string& op, const std::vector<int>& operands,
          const std::string& constants = "") {
    absl::StrAppend(&text_, "x", ++count_, " = (");
    for (size_t i = 0; i < operands.size(); ++i)
      absl::StrAppend(&text_, i > 0 ? ", x" : "x", operands[i]);
    absl::StrAppend(&text_, constants, ")", op);
    return count_;
  }

  int AddConv(int data, int size = 3, int groups = 1) {
    absl::StrAppend(&text_, "const w", count_, ": float32 16x", size, "x", size,
                    "x", 16 / groups, "\nconst b", count_, ": float32 16\n");
    return Add(ConvText(size, 1, groups), {data},
               absl::StrCat(", w", count_, ", b", count_));
  }

  int AddRelu(int data) {
    return Add(
        " map { formula { steps { function: MAX operands { reg: 0 } operands { "
        "constant: 0 } } } }\n",
        {data});
  }

  // The last result is the output.
  Graph Finish() const {
    return Must(Optimize(
        Must(ParseGraphText(absl::StrCat(text_, "output x", count_)))));
  }

 private:
  std::string text_ = "input x0: float32 1x16x8x8\n";
  int count_ = 0;
};

Partition PartitionFor(const GraphWriter& writer, const char* target) {
  return PartitionGraph(writer.Finish(), Must(FindTarget(target)));
}

Graph QuantizeFor(const Partition& partition, const char* target) {
  const Calibration calibration = {8, [&](int64_t sample) {
                                     return RandomInputs(partition.graph,
                                                         sample + 1);
                                   }};
  return Must(QuantizeSubgraphs(partition, Must(FindTarget(target)),
                                calibration, {.threads = 1}));
}

// Each node's operator, with a `*` if its result is rounded.
std::vector<std::string> ListRoundingPoints(const Graph& graph) {
  const OperatorIndex index(graph);
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    names.push_back(index.GetName(node) +
                    (graph.output(node).quantized() ? "*" : ""));
  }
  return names;
}

TEST(PartitionTest, UnsupportedOperatorSplitsTheGraph) {
  GraphWriter writer;
  writer.AddConv(writer.Add(" softmax { axis: 3 }\n", {writer.AddConv(0)}));
  const Partition split = PartitionFor(writer, "rdk-x5");
  EXPECT_EQ(split.subgraphs.size(), 2);
  ASSERT_EQ(split.cpu_nodes.size(), 1);
  EXPECT_THAT(split.cpu_nodes[0].reason(), HasSubstr("no int8 Softmax"));
  const Partition whole = PartitionFor(writer, "rk3588");
  ASSERT_EQ(whole.subgraphs.size(), 1);
  EXPECT_EQ(whole.subgraphs[0].mac_count, 2 * 16 * 64 * 9 * 16);
  EXPECT_TRUE(whole.cpu_nodes.empty());
}

TEST(PartitionTest, ParallelBranchesShareTheirCrossings) {
  GraphWriter writer;
  const int left =
      writer.AddConv(writer.Add(MapText("ERF"), {writer.AddConv(0)}));
  const int right =
      writer.AddConv(writer.Add(MapText("ERF"), {writer.AddConv(0)}));
  writer.AddConv(writer.Add(MapText("MUL", 2), {left, right}));
  const Partition partition = PartitionFor(writer, "rk3588");
  ASSERT_EQ(partition.subgraphs.size(), 2);
  EXPECT_EQ(partition.subgraphs[0].outputs.size(), 2);
  EXPECT_EQ(partition.subgraphs[1].inputs.size(), 2);
}

TEST(PartitionTest, TooLittleWorkStaysOnTheCpu) {
  GraphWriter depthwise;
  depthwise.AddConv(0, 3, 16);
  const Partition partition = PartitionFor(depthwise, "rk3588");
  EXPECT_TRUE(partition.subgraphs.empty());
  ASSERT_EQ(partition.cpu_nodes.size(), 1);
  EXPECT_THAT(partition.cpu_nodes[0].reason(), HasSubstr("fewer than 8 MACs"));
}

TEST(PartitionTest, TargetLimitsApply) {
  GraphWriter writer;
  writer.AddConv(writer.AddConv(0, 5));
  Target target = Must(FindTarget("rdk-x5"));
  EXPECT_TRUE(PartitionGraph(writer.Finish(), target).cpu_nodes.empty());
  target.mutable_operators(0)->set_max_kernel(3);
  const Partition partition = PartitionGraph(writer.Finish(), target);
  ASSERT_EQ(partition.cpu_nodes.size(), 1);
  EXPECT_EQ(partition.cpu_nodes[0].reason(), "its kernel of 5 is over 3");
}

TEST(PartitionTest, RandomGraphsKeepTheirResults) {
  std::mt19937 random(1);
  int multiple_subgraph_count = 0;
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    GraphWriter writer;
    int last = 0;
    for (int step = 0; step < 12; ++step) {
      const int earlier = static_cast<int>(random() % (last + 1));
      const std::string unary[] = {MapText("SILU"), MapText("ERF"),
                                   MapText("TANH"), " softmax { axis: 3 }\n",
                                   " transpose { perm: [0, 1, 3, 2] }\n"};
      const size_t choice = random() % 10;
      last = choice < 5   ? writer.Add(unary[choice], {last})
             : choice < 7 ? writer.Add(MapText("ADD", 2), {last, earlier})
                          : writer.AddConv(last);
    }
    const Graph source = writer.Finish();
    const Partition partition = PartitionFor(writer, "rdk-x5");
    ASSERT_THAT(CheckGraph(partition.graph), IsOk());
    for (const Subgraph& subgraph : partition.subgraphs) {
      EXPECT_THAT(CheckGraph(ExtractSubgraph(partition.graph, subgraph)),
                  IsOk());
    }
    multiple_subgraph_count += partition.subgraphs.size() > 1 ? 1 : 0;
    const std::vector<Tensor> inputs = RandomInputs(source, 1);
    EXPECT_LT(RelativeError(reference::Run(partition.graph, Views(inputs))[0],
                            reference::Run(source, Views(inputs))[0]),
              1e-5);
  }
  EXPECT_GT(multiple_subgraph_count, 10);
}

GraphWriter WriteResidualBlock() {
  GraphWriter writer;
  const int stem = writer.AddRelu(writer.AddConv(0));
  const int branch = writer.Add(MapText("SILU"), {writer.AddConv(stem)});
  const int sum = writer.Add(MapText("ADD", 2), {branch, stem});
  writer.Add(MapText("SIGMOID"), {writer.AddConv(sum)});
  return writer;
}

TEST(QuantizeSubgraphsTest, RoundsWhereTheChipDoes) {
  const GraphWriter writer = WriteResidualBlock();
  const Graph bpu = QuantizeFor(PartitionFor(writer, "rdk-x5"), "rdk-x5");
  EXPECT_THAT(ListRoundingPoints(bpu),
              ElementsAre("Identity*", "Conv", "Relu*", "Conv*", "SiLU*",
                          "Add*", "Conv", "Identity", "Sigmoid"));
  for (const Value& value : bpu.values) {
    if (value.type != DType::kUint8) continue;
    EXPECT_THAT(value.quantization.zero_point, ElementsAre(128));
  }
  const Graph rknpu = QuantizeFor(PartitionFor(writer, "rk3588"), "rk3588");
  EXPECT_THAT(ListRoundingPoints(rknpu),
              ElementsAre("Identity*", "Conv", "Relu*", "Conv*", "SiLU*",
                          "Add*", "Conv*", "Identity", "Sigmoid"));
  // The sums reach the thousands, but a sigmoid saturates long before.
  EXPECT_FLOAT_EQ(rknpu.output(rknpu.nodes[6]).quantization.ScaleAt(0),
                  18.0f / 255);
}

TEST(PartitionTest, ChannelGatherIsFoldedIntoItsConvolution) {
  GraphWriter writer;
  // Channel 3 is read twice, and channel 0 never.
  writer.AddConv(
      writer.Add(" gather { axis: 1 indices: [3, 1, 2, 3, 15, 14, 13, 12, 11, "
                 "10, 9, 8, 7, 6, 5, 4] }\n",
                 {writer.AddRelu(writer.AddConv(0))}));
  const Graph source = writer.Finish();
  const Graph lowered = PartitionFor(writer, "rk3588").graph;
  EXPECT_THAT(ListRoundingPoints(lowered),
              ElementsAre("Identity", "Conv", "Relu", "Conv", "Identity"));
  const std::vector<Tensor> inputs = RandomInputs(source, 1);
  EXPECT_LT(RelativeError(reference::Run(lowered, Views(inputs))[0],
                          reference::Run(source, Views(inputs))[0]),
            1e-5);
}

TEST(SearchSharedRangeTest, IgnoresATailThatTheActivationSuppresses) {
  ObservedTensor tensor = {.histogram = {.extremes = {-30, 2}}};
  std::fill_n(tensor.histogram.folds[0].begin(), Histogram::kBins, 1);
  const Range full = SearchSharedRange({&tensor, 1}, /*symmetric=*/true);
  EXPECT_EQ(full.high, 30);
  EXPECT_EQ(full.low, -30);
  format::Formula relu;
  format::Formula::Step& step = *relu.add_steps();
  step.set_function(format::MAX);
  step.add_operands()->set_reg(0);
  step.add_operands()->set_constant(0);
  tensor.activation = &relu;
  EXPECT_NEAR(SearchSharedRange({&tensor, 1}, /*symmetric=*/true).high, 2,
              0.11);
  const Range asymmetric = SearchSharedRange({&tensor, 1}, /*symmetric=*/false);
  EXPECT_EQ(asymmetric.high, 2);
  EXPECT_GT(asymmetric.low, -2);
}

TEST(InlineSubgraphsTest, ReplacesADelegateWithItsStoredProgram) {
  const Partition partition = PartitionFor(WriteResidualBlock(), "rk3588");
  const Graph quantized = QuantizeFor(partition, "rk3588");
  const Subgraph& subgraph = partition.subgraphs[0];
  Node node = {"npu0", {}, subgraph.inputs, subgraph.outputs[0]};
  format::Delegate& delegate = *node.op.mutable_delegate();
  delegate.set_runner("rk3588");
  delegate.add_inputs();
  format::Delegate::Output& output = *delegate.add_outputs();
  for (const int size : {1, 16, 8, 8}) output.add_shape(size);
  Graph delegated = partition.graph;
  delegated.nodes = {node, partition.graph.nodes.back()};
  RemoveUnused(delegated);
  EXPECT_TRUE(HasDelegate(Must(InlineSubgraphs(delegated))));

  format::Delegate::File& file =
      *delegated.nodes[0].op.mutable_delegate()->add_files();
  file.set_name(absl::StrCat("npu0", kProgramSuffix));
  file.set_data("damaged");
  EXPECT_THAT(InlineSubgraphs(delegated), FailsWith("node 'npu0'"));
  file.set_data(Must(Emit(ExtractSubgraph(quantized, subgraph))));
  const std::vector<Tensor> inputs = RandomInputs(quantized, 99);
  EXPECT_EQ(RelativeError(reference::Run(Must(InlineSubgraphs(delegated)),
                                         Views(inputs))[0],
                          reference::Run(quantized, Views(inputs))[0]),
            0);
}

}  // namespace
}  // namespace kiln::npu
