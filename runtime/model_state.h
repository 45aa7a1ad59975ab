#ifndef KILN_RUNTIME_MODEL_STATE_H_
#define KILN_RUNTIME_MODEL_STATE_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/arithmetic/float_mode.h"
#include "runtime/backends/backend.h"
#include "runtime/executor/executor.h"
#include "runtime/format/file.h"
#include "runtime/format/sparse_boxes.h"
#include "runtime/model.h"

namespace kiln {

struct Model::State {
  // The backend that `isa` names. `subgraphs` must outlive it.
  absl::StatusOr<std::unique_ptr<Backend>> CreateBackend(
      const SubgraphBackends& subgraphs, int thread_count,
      std::span<const int> cpus) const;

  ModelFile file;
  SparseSchedule sparse_schedule;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::string isa;
  SubgraphFactory subgraph_factory;
  // The packed weights that CPU backends share, unless `isa` is "reference".
  std::optional<Program> program;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_MODEL_STATE_H_
