#ifndef KILN_VERIFY_DIAGNOSE_VERIFICATION_H_
#define KILN_VERIFY_DIAGNOSE_VERIFICATION_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "verify/accuracy/accuracy.h"
#include "verify/accuracy/checks.h"
#include "verify/diagnose/layer_errors.h"

namespace kiln {

// One step from the float source to what is deployed.
struct Stage {
  // Its JSON name, such as "weight_rounding".
  std::string name;
  // What the step changes, or why it was not measured.
  std::string change;
  // From the previous step. Absent if it was not measured.
  std::optional<Drop> drop;
};

// A recognized cause of loss.
struct Cause {
  // Its stable name in JSON, such as "shared_scale".
  std::string kind;
  // One line, with the fix.
  std::string message;
  // Empty unless the cause is in one node.
  std::string node;
};

// An image on which the two models disagree.
struct Disagreement {
  // One model's confident predictions.
  struct Side {
    std::vector<LabelledBox> boxes;
    // For each box, whether the other model has no similar one.
    std::vector<bool> disputed;
    std::vector<ClassScore> classes;
  };

  std::filesystem::path path;
  // The sum of squares of the confidence that only one model has.
  double difference = 0;
  Side source, model;
};

struct Verification {
  std::string model_name, source_name, data_name;
  // If false, the float model's predictions were the ground truth.
  bool labelled = true;
  // For display, if the source scored better with other preprocessing than the
  // flags or its metadata give, and so was run with that.
  std::string replaced_reference_preprocess;
  // Whether NPU subgraphs ran in a vendor's simulator.
  bool simulated = false;
  // If asked for: what the vendor's own PTQ loses on the same images.
  std::optional<Drop> vendor_ptq;
  double budget = 0;
  AccuracyMeasurement accuracy;
  std::vector<AccuracyCheck> checks;
  // The verdict and reason of the deciding check, and the headline's allowance.
  AccuracyDecision decision;
  // Of each label in `accuracy.parts` and `disagreements`.
  std::map<int, std::string> class_names;
  // Images that are not counted: those that the model was calibrated or tuned
  // on, copies of others, and those for which the device saved nothing.
  std::vector<std::filesystem::path> calibrated_on;
  std::vector<std::filesystem::path> duplicates;
  std::vector<std::filesystem::path> missing_outputs;
  std::vector<Cause> findings;
  // The worst first.
  std::vector<Disagreement> disagreements;

  // LocateLoss fills the rest. The stages' drops add up to the whole.
  std::vector<Stage> stages;
  // In execution order.
  std::vector<LayerError> layers;
  // For the layer with the largest isolated error.
  std::string cure;
};

}  // namespace kiln

#endif  // KILN_VERIFY_DIAGNOSE_VERIFICATION_H_
