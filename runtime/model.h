#ifndef KILN_RUNTIME_MODEL_H_
#define KILN_RUNTIME_MODEL_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/metadata.pb.h"
#include "runtime/format/tensor.h"

namespace kiln {

class Backend;
struct Graph;
struct Node;

// Creates the backend of one Delegate node, for one Session. The graph outlives
// it. It receives what a runner would: float32, or an image's encoded pixels.
using SubgraphFactory = std::function<absl::StatusOr<std::unique_ptr<Backend>>(
    const Graph&, const Node&)>;

struct TensorInfo {
  std::string name;
  DType type = DType::kFloat32;
  Shape shape;
  // An element q stands for (q - zero_point) * scale. These differ from 1 and 0
  // only for a uint8 output.
  float scale = 1;
  int32_t zero_point = 0;
  // If an output's size depends on the data, `shape` is its bound. Then the
  // int64 output at `count_output` says how much of `counted_axis` is filled.
  int count_output = -1;
  int counted_axis = 0;
};

struct ModelOptions {
  // One of AvailableIsas(). Empty means the fastest. All give the same bytes.
  std::string isa;
  // Chooses among the models of a file that `kiln pack` made.
  std::string name;
  // If set, it replaces the runner plug-ins, as a vendor's simulator does on a
  // host. Sessions may call it from several threads at once.
  SubgraphFactory subgraph_factory = {};
};

// The instruction sets that this machine can run, fastest first. The last is
// "reference", the plain interpreter.
std::vector<std::string> AvailableIsas();

// How one node is computed here, and how fast this machine could at best.
struct NodeLimits {
  // Such as "winograd". Empty for an op that has one kernel.
  std::string kernel;
  int64_t multiplies = 0;
  // Read and written. Both are zero if the plan leaves the node nothing to do.
  int64_t bytes = 0;
  // On one thread: the multiplies at the inner loop's measured rate, or the
  // bytes at the measured rate of copying, whichever takes longer.
  double least_seconds = 0;
};

// A loaded .kiln file: checked, with its weights packed for this machine.
// Immutable, so any number of threads and Sessions may share it.
class Model {
 public:
  static absl::StatusOr<std::shared_ptr<const Model>> Load(
      const std::filesystem::path& path, const ModelOptions& options = {});
  static absl::StatusOr<std::shared_ptr<const Model>> FromBytes(
      std::string_view bytes, const ModelOptions& options = {});
  ~Model();

  // In the source model's order, shape and type. Counts follow the outputs.
  std::span<const TensorInfo> inputs() const;
  std::span<const TensorInfo> outputs() const;
  const format::Metadata& metadata() const;
  std::string_view isa() const;
  // Whether ModelOptions::subgraph_factory was set.
  bool has_subgraph_factory() const;
  // The memory that each Session needs for tensors.
  int64_t arena_bytes() const;
  // The program, for tools that describe it. Include runtime/format/graph.h.
  const Graph& graph() const;
  // One for each node, or none for the reference. Measures for about 0.1 s.
  std::vector<NodeLimits> MeasureLimits() const;

 private:
  friend class Session;
  struct State;

  explicit Model(std::unique_ptr<const State> state);

  std::unique_ptr<const State> state_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_MODEL_H_
