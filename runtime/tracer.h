#ifndef KILN_RUNTIME_TRACER_H_
#define KILN_RUNTIME_TRACER_H_

#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/format/graph.h"
#include "runtime/format/plan.pb.h"

namespace kiln {

// Runs a program a node at a time on one thread, so that a tool can read and
// change what lies between.
class Tracer {
 public:
  // The graph must pass CheckGraph; it and the plan must outlive the result.
  // `isa` is as in ModelOptions.
  static absl::StatusOr<std::unique_ptr<Tracer>> Create(
      const Graph& graph, const format::Plan& plan, std::string_view isa = "");
  virtual ~Tracer() = default;

  virtual std::string_view isa() const = 0;
  // The inputs must have the graph's types and shapes, and outlive the run.
  virtual void Start(std::span<const TensorView> inputs) = 0;
  // Runs the nodes in order.
  virtual void Run(int node) = 0;
  // A value is there from the node that makes it until the last that reads it.
  virtual Tensor Read(ValueId id) const = 0;
  // Not for the result of a view, whose memory is another value's.
  virtual void Write(ValueId id, const Tensor& tensor) = 0;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_TRACER_H_
