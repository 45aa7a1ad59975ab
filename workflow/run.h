#ifndef KILN_WORKFLOW_RUN_H_
#define KILN_WORKFLOW_RUN_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/flags/parameters.h"
#include "runtime/model.h"
#include "verify/models/open_model.h"
#include "vision/core/results.h"
#include "vision/io/picture_feed.h"
#include "workflow/callbacks.h"

namespace kiln {

// One run of the model.
struct RunRecord {
  // Has the class names and the decoder.
  std::shared_ptr<const Model> model;
  std::filesystem::path input;
  // Within a video.
  std::optional<int64_t> frame;
  double seconds = 0;
  // Both zero for a tensor.
  int width = 0;
  int height = 0;
  // Absent for a tensor, or if the model has no decoder.
  std::optional<Results> results;
  // If there are no results: the source model's outputs, with their filled
  // shapes.
  std::vector<TensorInfo> outputs;
  // Of the raw outputs, if the request asks for it.
  std::optional<uint32_t> digest;
};

struct RunRequest {
  ModelRequest model;
  // Empty selects the fastest.
  std::string isa;
  // Images, videos, cameras, directories of images, or .npy tensors. A model
  // with several inputs takes one tensor for each, in order.
  std::vector<std::filesystem::path> inputs;
  // Replaces the decoder's own.
  std::optional<double> score_threshold;
  // Gets 0.npy, 1.npy and so on; with several runs, a directory for each.
  std::filesystem::path save_outputs;
  // Gets each image with its results drawn.
  std::filesystem::path draw;
  // Gets the one video or camera among the inputs, with its results drawn.
  std::filesystem::path save_video;
  // The model runs on `feed.threads` threads too.
  FeedOptions feed;
  // A digest needs every output, so it rules out sparse box evaluation.
  bool compute_digests = false;
  // Receives each run in order, so that memory does not grow with a video. Its
  // error ends the command. May be empty.
  std::function<absl::Status(const RunRecord&)> on_record;
};

struct RunResult {
  std::string isa;
  // Whether NPU subgraphs ran in a vendor's simulator.
  bool simulated = false;
};

// `kiln run`. Drawing goes on in the background, and is complete on return.
absl::StatusOr<RunResult> RunModel(const RunRequest& request,
                                   const Callbacks& callbacks = {});

void DeclareParameters(RunRequest& request, Parameters& parameters);
std::string ToJson(const RunRecord& record);

}  // namespace kiln

#endif  // KILN_WORKFLOW_RUN_H_
