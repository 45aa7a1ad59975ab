#ifndef KILN_WORKFLOW_PERF_H_
#define KILN_WORKFLOW_PERF_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "compiler/cost/estimate.h"
#include "verify/models/open_model.h"
#include "workflow/callbacks.h"

namespace kiln {

struct PerfRequest {
  ModelRequest model;
  // Empty selects the fastest.
  std::string isa;
  // Zero is one for each CPU.
  int threads = 0;
  double seconds = 1;
  // If set, the cost model estimates for this target, and nothing runs.
  std::string target;
  // If set, gets a self-contained page with a chart.
  std::filesystem::path html;
};

// A layer's ceiling is the least time that its MACs or its bytes need on this
// machine.
struct LayerProfile {
  std::string name;
  std::string op;
  // Such as "3x3/2 w8a8" for a convolution.
  std::string detail;
  std::string kernel;
  std::string output_shape;
  int64_t mac_count = 0;
  int64_t bytes = 0;
  double milliseconds = 0;
  // Of the model's total time.
  double time_fraction = 0;
  double ceiling_ms = 0;
  // ceiling_ms over the measured time.
  double ceiling_fraction = 0;
  // For a simulated subgraph, the vendor's tool whose estimate `milliseconds`
  // is.
  std::string estimated_by;
};

struct ModelProfile {
  std::string model_name;
  std::string isa;
  int thread_count = 0;
  double total_ms = 0;
  // The part of total_ms that is a vendor's estimate for simulated subgraphs.
  std::optional<double> vendor_estimate_ms;
  double ceiling_ms = 0;
  double ceiling_fraction = 0;
  std::vector<LayerProfile> layers;
};

struct PerfResult {
  std::variant<ModelProfile, ModelEstimate> report;
};

// `kiln perf`.
absl::StatusOr<PerfResult> ProfileModel(const PerfRequest& request,
                                        const Callbacks& callbacks = {});

void DeclareParameters(PerfRequest& request, Parameters& parameters);
std::string ToJson(const PerfResult& result);

}  // namespace kiln

#endif  // KILN_WORKFLOW_PERF_H_
