#ifndef KILN_WORKFLOW_INSPECT_H_
#define KILN_WORKFLOW_INSPECT_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "runtime/format/metadata.pb.h"
#include "verify/models/open_model.h"
#include "workflow/callbacks.h"

namespace kiln {

struct InspectRequest {
  ModelRequest model;
  bool include_program = false;
};

struct SubgraphSummary {
  std::string name;
  std::string runner;
  // Such as "hb_mapper 1.24.3". Empty if no toolchain is recorded.
  std::string toolchain;
  int64_t mac_count = 0;
  // The vendor's. Zero if it gave none.
  double estimated_ms = 0;
};

struct InspectResult {
  // If the file holds several models and the request names none, their names.
  // Nothing else is set then.
  std::vector<std::string> model_names;
  format::Metadata metadata;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  // The number of nodes of each operator.
  std::map<std::string, int> op_counts;
  int64_t mac_count = 0;
  int64_t integer_mac_count = 0;
  double delegated_mac_fraction = 0;
  std::vector<SubgraphSummary> subgraphs;
  int64_t weight_bytes = 0;
  int64_t arena_bytes = 0;
  // With include_program: a node a line.
  std::string program;
};

// What `model` holds, without its program.
InspectResult DescribeModel(const Model& model);

// `kiln inspect`.
absl::StatusOr<InspectResult> InspectModel(const InspectRequest& request,
                                           const Callbacks& callbacks = {});

void DeclareParameters(InspectRequest& request, Parameters& parameters);
std::string ToJson(const InspectResult& result);

}  // namespace kiln

#endif  // KILN_WORKFLOW_INSPECT_H_
