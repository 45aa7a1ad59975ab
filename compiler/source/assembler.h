#ifndef KILN_COMPILER_SOURCE_ASSEMBLER_H_
#define KILN_COMPILER_SOURCE_ASSEMBLER_H_

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/ops/call.h"
#include "compiler/source/source.h"

namespace kiln {

// A source's names may hold any bytes; a message and a .kiln file hold UTF-8.
std::string Printable(const std::string& name);

// A node as a reader finds it. Tensors are named, and an input named "" is
// absent.
struct SourceOp {
  std::string name, type, onnx_type;
  std::vector<std::string> inputs, outputs;
  // Tensors that it reads without listing them, as a branch does.
  std::vector<std::string> captures;
  // Null if the operator is not supported.
  std::function<absl::StatusOr<std::vector<ValueId>>(Call&)> lower;
};

struct SourceOutput {
  std::string name;
  // Without one, the tensor decides.
  std::optional<DType> type;
};

// Builds a graph from any format's nodes, and gathers all that is wrong with
// them.
class Assembler {
 public:
  Assembler(const ImportOptions& options, int opset)
      : options_(options), builder_(model_.graph), opset_(opset) {}

  SourceFacts& facts() { return facts_; }
  std::optional<ValueId> Find(const std::string& name) const;

  ValueId AddConstant(const std::string& name, Tensor tensor);
  // A size below 1 is open.
  absl::StatusOr<ValueId> AddInput(const std::string& name,
                                   const std::optional<Shape>& declared);
  // A failure is noted, and Finish reports it.
  void Add(const SourceOp& op);
  // Adds those of `ops` that the outputs need.
  absl::StatusOr<SourceModel> Finish(const std::vector<SourceOp>& ops,
                                     std::vector<SourceOutput> outputs);

 private:
  absl::Status Lower(const SourceOp& op, SourceNode& record);
  absl::Status AddOutput(const std::string& name, ValueId id,
                         std::optional<DType> type);
  absl::Status AddOutputs(const std::vector<SourceOutput>& outputs);
  absl::Status Problems() const;

  const ImportOptions& options_;
  SourceModel model_;
  Builder builder_;
  SourceFacts facts_;
  int opset_;
  absl::flat_hash_map<std::string, ValueId> ids_;
  absl::flat_hash_map<std::string, int> node_names_;
  // The outputs of nodes that were not imported, and those that none computes.
  std::set<std::string> lost_, spare_outputs_;
  // What the nodes that were not imported read.
  std::set<ValueId> loose_ends_;
};

}  // namespace kiln

#endif  // KILN_COMPILER_SOURCE_ASSEMBLER_H_
