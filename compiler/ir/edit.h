#ifndef KILN_COMPILER_IR_EDIT_H_
#define KILN_COMPILER_IR_EDIT_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/format/graph.h"

namespace kiln {

format::Op MapOp(const format::Formula& formula = {});
format::Op ReshapeOp(const Shape& shape);
format::Op TransposeOp(const std::vector<int>& perm);
format::Op SliceOp(int axis, int64_t start, int64_t count, int64_t step = 1);
format::Op GatherOp(int axis, const std::vector<int>& indices);
format::Op ConcatOp(int axis);
format::Window MakeWindow(int size, int stride = 1, int dilation = 1,
                          int pad_before = 0, int pad_after = 0);

// A Map with no steps, which only changes type, scale or layout.
bool IsConversion(const Node& node);

ValueId AddValue(Graph& graph, Value value);
ValueId AddConstant(Graph& graph, std::string name, Tensor tensor,
                    Quantization quantization = {});

// Puts a conversion of `id` right after the node that makes it, and gives the
// new value, which has the same type and no readers yet.
ValueId InsertConversion(Graph& graph, ValueId id);

// Makes every node and output read `to` in place of `from`.
void ReplaceUses(Graph& graph, ValueId from, ValueId to);

// Drops the nodes and values that no output needs, and renumbers the rest.
void RemoveUnused(Graph& graph);

// A channel (an index on axis 1) of one of a node's inputs.
struct ChannelSource {
  int input;
  int64_t channel;
};

// For an op that KeepsScale: where each output channel comes from, or nothing
// if the op mixes channels with other axes.
std::optional<std::vector<ChannelSource>> ChannelSources(const Graph& graph,
                                                         const Node& node);

// The scales that such an op's result inherits, if it can.
std::optional<Quantization> InheritedQuantization(const Graph& graph,
                                                  const Node& node);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_EDIT_H_
