#ifndef KILN_WORKFLOW_EVALUATE_H_
#define KILN_WORKFLOW_EVALUATE_H_

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "verify/evaluation/evaluation.h"
#include "verify/models/open_model.h"
#include "workflow/callbacks.h"

namespace kiln {

struct EvaluateRequest {
  // Exactly one of these two: a model, or a COCO results file.
  ModelRequest model;
  std::filesystem::path detections;
  std::filesystem::path data;
  Geometry geometry = Geometry::kBoxes;
  // A model or a COCO results file to compare with. May be empty.
  std::filesystem::path reference;
  // Where to write the detections as a COCO results file. May be empty.
  std::filesystem::path output_detections;
  // Whether the text lists each class. The result always does.
  bool per_class = false;
  std::string isa;
  int threads = 0;
};

struct EvaluateResult {
  Evaluation evaluation;
  // Of each label in the evaluation's classes and confusion matrix.
  std::map<int, std::string> class_names;
  // Of the model's outputs.
  std::vector<std::string> output_names;
  // Whether NPU subgraphs ran in a vendor's simulator.
  bool simulated = false;
};

// `kiln eval`.
absl::StatusOr<EvaluateResult> Evaluate(const EvaluateRequest& request,
                                        const Callbacks& callbacks = {});

void DeclareParameters(EvaluateRequest& request, Parameters& parameters);
std::string ToJson(const EvaluateResult& result);

}  // namespace kiln

#endif  // KILN_WORKFLOW_EVALUATE_H_
