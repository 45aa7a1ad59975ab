#ifndef KILN_NPU_OPERATORS_H_
#define KILN_NPU_OPERATORS_H_

#include <string>
#include <vector>

#include "compiler/targets/target.h"
#include "runtime/format/graph.h"

namespace kiln::npu {

// Answers which operator of a vendor's toolchain each node is. The graph must
// outlive it, unchanged.
class OperatorIndex {
 public:
  explicit OperatorIndex(const Graph& graph);

  // The ONNX name of what the node computes, or "SiLU". A mean over rows and
  // the mean over columns that follows it are both "GlobalAveragePool".
  std::string GetName(const Node& node) const;

  // Why the target's toolchain cannot run the node on its NPU. Empty if it can.
  std::string FindCpuReason(const Node& node, const Target& target) const;

  // Whether the chip passes the node's result on without rounding it.
  bool IsFusedWithConsumer(const Node& node, const Target& target) const;

  // Null for graph inputs and constants.
  const Node* FindProducer(ValueId id) const;
  // Null unless one node reads the value, once, and it is not a graph output.
  const Node* FindSoleConsumer(ValueId id) const;
  const std::vector<int>& GetConsumers(ValueId id) const {
    return consumers_[id];
  }

 private:
  // Whether `node` and its sole consumer are the means over both image axes.
  bool StartsGlobalAverage(const Node* node) const;
  std::string FindOperandProblem(const Node& node) const;

  const Graph& graph_;
  std::vector<int> producers_;
  std::vector<std::vector<int>> consumers_;
};

// Whether a node of one step multiplies by a constant or adds one.
bool IsConstantArithmetic(const Graph& graph, const Node& node);

}  // namespace kiln::npu

#endif  // KILN_NPU_OPERATORS_H_
