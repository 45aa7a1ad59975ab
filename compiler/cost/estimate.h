#ifndef KILN_COMPILER_COST_ESTIMATE_H_
#define KILN_COMPILER_COST_ESTIMATE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/targets/target.h"
#include "nlohmann/json_fwd.hpp"
#include "runtime/format/op.pb.h"
#include "runtime/model.h"

namespace kiln {

struct LayerEstimate {
  std::string name;
  std::string op;
  int64_t mac_count = 0;
  // Read and written.
  int64_t bytes = 0;
  double milliseconds = 0;
  // For a delegated subgraph, the vendor's tool that estimated its time.
  std::string estimated_by;
};

struct ModelEstimate {
  std::string model;
  std::string target;
  // The core that the target's speed is for.
  std::string estimated_for;
  double total_milliseconds = 0;
  int64_t total_bytes = 0;
  std::vector<LayerEstimate> layers;
};

// Each layer's time on one of the target's cores by the cost model, and the
// bytes that it moves. Nothing is run.
absl::StatusOr<ModelEstimate> EstimateLayers(const Model& model,
                                             const Target& target);

// Such as "hb_mapper 1.24.3".
std::string FormatToolchain(const format::Delegate& delegate);

nlohmann::ordered_json ToJson(const ModelEstimate& estimate);
std::string FormatEstimate(const ModelEstimate& estimate);

}  // namespace kiln

#endif  // KILN_COMPILER_COST_ESTIMATE_H_
