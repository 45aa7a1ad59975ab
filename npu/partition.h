#ifndef KILN_NPU_PARTITION_H_
#define KILN_NPU_PARTITION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/targets/target.h"
#include "runtime/format/graph.h"
#include "runtime/format/metadata.pb.h"

namespace kiln::npu {

// One call of the NPU. Its nodes are Partition::graph.nodes[begin, end).
struct Subgraph {
  int begin = 0;
  int end = 0;
  // Float values. Inside, a conversion reads each input and writes each output,
  // and no other node touches them.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  int64_t mac_count = 0;
};

struct Partition {
  // A float graph that computes what the source does.
  Graph graph;
  std::vector<Subgraph> subgraphs;
  // The nodes outside the subgraphs, once for each name and reason.
  std::vector<format::CpuNode> cpu_nodes;
};

// Divides an optimized float graph between the CPU and the target's NPU, with
// the fewest subgraphs that the dependencies allow. There may be none.
Partition PartitionGraph(Graph graph, const Target& target);

// The subgraph alone, with the values of `graph`, which is Partition::graph or
// its quantized form. Tensors are named input0, ... and output0, ...
Graph ExtractSubgraph(const Graph& graph, const Subgraph& subgraph);

}  // namespace kiln::npu

#endif  // KILN_NPU_PARTITION_H_
