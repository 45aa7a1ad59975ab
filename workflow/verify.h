#ifndef KILN_WORKFLOW_VERIFY_H_
#define KILN_WORKFLOW_VERIFY_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "verify/diagnose/verification.h"
#include "verify/evaluation/saved_outputs.h"
#include "verify/models/open_model.h"
#include "workflow/callbacks.h"

namespace kiln {

struct VerifyRequest {
  // A .kiln file, an ONNX file from any quantizer, or a directory of outputs
  // that a device saved. The contract's flags apply to the source too.
  ModelRequest model;
  // The float model that it came from.
  std::filesystem::path source;
  std::filesystem::path data;
  Geometry geometry = Geometry::kBoxes;
  // The fraction of the float score that may be lost.
  double budget = kDefaultBudget;
  // As in AccuracyLimits.
  std::optional<double> min_score;
  std::map<std::string, double> min_score_by_class;
  std::map<std::string, double> min_score_by_size;
  // Images that another tool calibrated on. A .kiln file records its own.
  std::filesystem::path calibration;
  // If it has a directory, the verdict is on these outputs, which a device
  // saved when it ran the model.
  SavedOutputs device;
  // A .kiln file that `--quantizer vendor` made of the same source, to score
  // beside the model. May be empty.
  std::filesystem::path vendor_ptq;
  // Whether the model is fed JPEGs that DecodeScaledImage made smaller.
  bool scaled_decode = false;
  // Skips locating the loss, which halves the time.
  bool quick = false;
  // Where to write the HTML page. May be empty.
  std::filesystem::path html;
  std::string isa;
  int threads = 0;
};

// `kiln verify`: judges what a model loses against its source, and finds where.
absl::StatusOr<Verification> Verify(const VerifyRequest& request,
                                    const Callbacks& callbacks = {});

void DeclareParameters(VerifyRequest& request, Parameters& parameters);
std::string ToJson(const Verification& result);

}  // namespace kiln

#endif  // KILN_WORKFLOW_VERIFY_H_
