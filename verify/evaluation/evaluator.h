#ifndef KILN_VERIFY_EVALUATION_EVALUATOR_H_
#define KILN_VERIFY_EVALUATION_EVALUATOR_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/progress.h"
#include "runtime/model.h"
#include "verify/accuracy/predictions.h"
#include "verify/datasets/dataset.h"
#include "verify/evaluation/image_selection.h"
#include "vision/core/image.h"

// Runs any number of models over a dataset in one pass, through Pipeline.
namespace kiln {

struct SavedOutputs;

struct EvaluatorOptions {
  // Images in flight. Zero means one for each available CPU.
  int threads = 0;
  Progress progress;
  // Whether to fill Predictions::output_errors. That needs the complete
  // outputs, so it turns off sparse box evaluation.
  bool measure_output_errors = false;
  std::string_view stage_name = "Evaluating";
  // Whether detections get the model's masks or keypoints even if the dataset
  // has only boxes.
  bool decode_outlines = false;
  // Whether to fill Predictions::embeddings from the first output.
  bool keep_embeddings = false;
  // What CompareWithReference matches objects by, if not the dataset's
  // geometry.
  std::optional<Geometry> match_geometry;
  // If not empty, only these samples are run.
  std::span<const int> image_indices;
};

// A model, or else a COCO results file from another tool.
struct EvaluationCandidate {
  bool IsGiven() const { return model != nullptr || !detections.empty(); }
  const format::Preprocess& GetPreprocess() const {
    return preprocess ? *preprocess : model->metadata().preprocess();
  }
  // The kind of labels that can score it.
  Dataset::Labels GetLabelKind() const;

  std::shared_ptr<const Model> model;
  std::filesystem::path detections;
  // Overrides the model's own.
  std::optional<format::Preprocess> preprocess;
  // Replaces inference. It must outlive the candidate.
  const SavedOutputs* saved_outputs = nullptr;
  // Whether its images go through DecodeScaledImage.
  bool scaled_decode = false;
};

struct DatasetPredictions {
  Predictions truth;
  // By candidate.
  std::vector<Predictions> predictions;
  // By sample.
  std::vector<ImageIdentity> images;
};

// The candidates' outputs must have the same shapes. The result does not depend
// on the thread count.
absl::StatusOr<DatasetPredictions> RunCandidates(
    std::span<const EvaluationCandidate> candidates, const Dataset& dataset,
    const EvaluatorOptions& options);

// Decodes a sample's image and sets `sha256` to its file's hash. A size that
// differs from the labels' is an error.
absl::StatusOr<Image> ReadSample(const Sample& sample, std::string& sha256);

// Of an image that ReadSample decoded.
ImageIdentity IdentifyImage(const Image& image, std::string sha256);

// What the model's detections carry beside their boxes.
Geometry GetModelGeometry(const format::Metadata& metadata);

// Fails if the dataset's labels cannot score the candidate.
absl::Status CheckLabels(const EvaluationCandidate& candidate,
                         const Dataset& dataset);

}  // namespace kiln

#endif  // KILN_VERIFY_EVALUATION_EVALUATOR_H_
