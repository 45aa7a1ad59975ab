#ifndef KILN_COMPILER_PASSES_PASSES_H_
#define KILN_COMPILER_PASSES_PASSES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/graph.h"

namespace kiln {

// Runs the passes, checking the graph after each one that changes it.
absl::StatusOr<Graph> Optimize(Graph graph);

// A graph under rewriting. Rules change nodes in place, so the order holds;
// what they orphan is swept up after the pass.
class Rewriter {
 public:
  explicit Rewriter(Graph& graph);

  Graph& graph() { return graph_; }
  const Value& value(ValueId id) const { return graph_.values[id]; }

  // Null for inputs and constants.
  const Node* Producer(ValueId id) const;
  // The same, but null unless `reader` is all that reads the value.
  const Node* SoleProducer(ValueId id, const Node& reader) const;

  // Gives `node` a new op and inputs. Its output stays.
  void Become(Node& node, format::Op op, std::vector<ValueId> inputs);
  // Makes the readers of the node's result read `id`. Outputs keep their nodes.
  bool Bypass(Node& node, ValueId id);

 private:
  void AddReads(ValueId id, int count);

  Graph& graph_;
  std::vector<int> producers_;
  std::vector<int> reads_;
};

// Each rule looks at one node and says whether it changed anything.
bool SimplifyView(Rewriter& rewriter, Node& node);
bool FindChannelShuffle(Rewriter& rewriter, Node& node);
bool FoldSpaceToDepth(Rewriter& rewriter, Node& node);
bool FoldPadding(Rewriter& rewriter, Node& node);
bool FoldAffineIntoConv(Rewriter& rewriter, Node& node);
bool FuseUnaryMaps(Rewriter& rewriter, Node& node);
bool FuseMaps(Rewriter& rewriter, Node& node);
bool NameActivation(Rewriter& rewriter, Node& node);
bool FuseEpilogue(Rewriter& rewriter, Node& node);
bool AbsorbConversion(Rewriter& rewriter, Node& node);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_PASSES_H_
