#include "workflow/run.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <deque>
#include <future>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/staging_directory.h"
#include "base/status.h"
#include "npu/toolchain/simulator.h"
#include "runtime/counted_outputs.h"
#include "runtime/format/graph.h"
#include "runtime/format/npy.h"
#include "verify/calibration/calibration_set.h"
#include "vision/core/pipeline.h"
#include "vision/io/camera.h"
#include "vision/io/draw.h"
#include "vision/io/image_file.h"
#include "vision/io/video.h"
#include "vision/io/video_writer.h"
#include "vision/presets/contract.h"
#include "workflow/model_parameters.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

bool IsTensorName(const fs::path& path) { return Ending(path) == ".npy"; }

absl::StatusOr<std::vector<fs::path>> ExpandInputs(const RunRequest& request) {
  std::vector<fs::path> files;
  for (const fs::path& input : request.inputs) {
    if (!IsFolder(input)) {
      KILN_REQUIRE(IsCameraName(input.native()) || Exists(input),
                   input.string(), ": no such file or folder");
      files.push_back(input);
      continue;
    }
    KILN_ASSIGN_OR_RETURN(const auto images, ListImages(input));
    KILN_REQUIRE(!images.empty(), input.string(),
                 ": the folder holds no images");
    files.append_range(images);
  }
  for (const fs::path& file : files) {
    KILN_REQUIRE(!SameFile(request.draw, file.parent_path() / "."),
                 "--draw would write over the pictures in ",
                 request.draw.string(), "; give another folder");
  }
  if (!request.save_video.empty()) {
    KILN_REQUIRE(
        files.size() == 1 && IsMoving(files[0]),
        "--save-video takes one video or camera; for pictures, use --draw");
    KILN_REQUIRE(!SameFile(request.save_video, files[0]),
                 "--save-video would write over ", files[0].string(),
                 "; give another name");
  }
  const VideoOptions& video = request.feed.video;
  KILN_REQUIRE(
      (video.start == 0 && std::isinf(video.end) && video.samples == 0) ||
          std::ranges::any_of(files,
                              [](const fs::path& file) {
                                return IsMoving(file) && !IsRawFramesName(file);
                              }),
      "--start, --end and --samples go with a video");
  return files;
}

class InputRunner {
 public:
  InputRunner(const std::shared_ptr<const Model>& model,
              const RunRequest& request, bool single)
      : model_(model), request_(request), single_(single) {}

  absl::Status RunTensors(std::span<const fs::path> files) {
    KILN_REQUIRE(request_.draw.empty(), files[0].string(),
                 ": --draw needs pictures, not tensors");
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < files.size(); ++i) {
      KILN_ASSIGN_OR_RETURN(tensors.emplace_back(),
                            ReadInputTensor(files[i], model_->inputs()[i]));
    }
    if (session_ == nullptr) {
      KILN_ASSIGN_OR_RETURN(
          session_,
          Session::Create(model_, {.threads = request_.feed.threads}));
    }
    KILN_RETURN_IF_ERROR(session_->Run(Views(tensors)));
    return Finish({.input = files[0]}, session_->outputs(),
                  UniqueName(files[0]));
  }

  absl::Status RunPictures(std::span<const fs::path> files) {
    const format::Metadata& metadata = model_->metadata();
    KILN_RETURN_IF_ERROR(draws() ? RequireDecoder(metadata)
                                 : RequirePreprocess(metadata));
    KILN_REQUIRE(!draws() || !request_.feed.scaled_decode,
                 "drawing needs whole pictures; drop --scaled-decode");
    KILN_ASSIGN_OR_RETURN(
        Pipeline pipeline,
        Pipeline::Create(model_, {.session = {.threads = request_.feed.threads},
                                  .decode = {request_.score_threshold}}));
    if (!request_.save_video.empty()) {
      KILN_ASSIGN_OR_RETURN(video_, VideoWriter::Create(request_.save_video));
    }
    std::vector<std::string> names;
    for (const fs::path& file : files)
      names.push_back(UniqueName(PublicName(file.native())));
    absl::Status status = FeedPictures(
        files, metadata.preprocess(), request_.feed,
        [&](const FedPicture& picture) {
          return RunPicture(pipeline, picture, files[picture.input],
                            names[picture.input]);
        });
    status.Update(AwaitDrawings(0));
    // What a camera sent before it failed cannot be had again.
    if (video_ && (status.ok() || IsCameraName(files[0].native())))
      status.Update(video_->Finish());
    return status;
  }

 private:
  // Inputs from different folders may share a stem.
  std::string UniqueName(const fs::path& file) {
    std::string name = file.stem().string();
    for (int copy = 2; !names_.insert(name).second; ++copy) {
      name = absl::StrCat(file.stem().string(), "-", copy);
    }
    return name;
  }

  bool draws() const {
    return !request_.draw.empty() || !request_.save_video.empty();
  }

  absl::Status RunPicture(Pipeline& pipeline, const FedPicture& picture,
                          const fs::path& file, std::string name) {
    RunRecord record = {.input = PublicName(file.native()),
                        .seconds = picture.frame.seconds,
                        .width = picture.placement.picture_width,
                        .height = picture.placement.picture_height};
    if (IsMoving(file)) {
      record.frame = picture.frame.number;
      absl::StrAppendFormat(&name, ".%06d", picture.frame.number);
    }
    const bool has_decoder = model_->metadata().has_decoder();
    const bool needs_outputs = !has_decoder || request_.compute_digests ||
                               !request_.save_outputs.empty();
    std::span<const TensorView> outputs;
    KILN_ASSIGN_OR_RETURN(
        Results results,
        pipeline.RunPreprocessed(picture.tensor, picture.placement,
                                 needs_outputs ? &outputs : nullptr));
    if (draws()) {
      // A video takes its frames in order.
      KILN_RETURN_IF_ERROR(
          AwaitDrawings(video_ ? 0 : PicturesAtOnce(request_.feed) - 1));
      drawings_.push_back(std::async(std::launch::async, &InputRunner::Draw,
                                     this, picture.frame, results, name));
    }
    if (has_decoder) record.results = std::move(results);
    return Finish(std::move(record), outputs, name);
  }

  absl::Status Draw(const VideoFrame& frame, const Results& results,
                    const std::string& name) const {
    const Image drawn = DrawResults(frame.view, results, model_->metadata());
    if (video_)
      KILN_RETURN_IF_ERROR(video_->Write(drawn.view(), frame.seconds));
    if (request_.draw.empty()) return absl::OkStatus();
    return WriteImage(request_.draw / (name + ".jpg"), drawn.view());
  }

  // Waits until no more than `left` are under way.
  absl::Status AwaitDrawings(size_t left) {
    absl::Status status;
    for (; drawings_.size() > left; drawings_.pop_front())
      status.Update(drawings_.front().get());
    return status;
  }

  absl::Status SaveOutputs(std::span<const TensorView> outputs,
                           const fs::path& folder) const {
    return WriteTogether(folder, [&](const fs::path& draft) -> absl::Status {
      for (size_t i = 0; i < SourceOutputCount(*model_); ++i) {
        const std::string file = absl::StrCat(i, ".npy");
        for (const fs::path& input : request_.inputs) {
          KILN_REQUIRE(!IsTensorName(input) || !SameFile(folder / file, input),
                       "--save-outputs would write over ", input.string(),
                       "; give another folder");
        }
        const Shape shape = FilledShape(*model_, outputs, i);
        KILN_RETURN_IF_ERROR(WriteFile(
            draft / file, NpyBytes({outputs[i].type, shape, outputs[i].data})));
      }
      return absl::OkStatus();
    });
  }

  absl::Status Finish(RunRecord record, std::span<const TensorView> outputs,
                      const std::string& name) {
    if (!request_.save_outputs.empty()) {
      KILN_RETURN_IF_ERROR(
          SaveOutputs(outputs, single_ ? request_.save_outputs
                                       : request_.save_outputs / name));
    }
    record.model = model_;
    if (request_.compute_digests) record.digest = Digest(outputs);
    for (size_t i = 0; !record.results && i < SourceOutputCount(*model_); ++i) {
      record.outputs.push_back(model_->outputs()[i]);
      record.outputs.back().shape = FilledShape(*model_, outputs, i);
    }
    return request_.on_record ? request_.on_record(record) : absl::OkStatus();
  }

  const std::shared_ptr<const Model>& model_;
  const RunRequest& request_;
  bool single_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<VideoWriter> video_;
  std::set<std::string> names_;
  std::deque<std::future<absl::Status>> drawings_;
};

absl::Status RunInputs(const std::shared_ptr<const Model>& model,
                       const RunRequest& request) {
  KILN_ASSIGN_OR_RETURN(const std::vector<fs::path> files,
                        ExpandInputs(request));
  const size_t inputs = model->inputs().size();
  if (inputs != 1) {
    KILN_REQUIRE(
        files.size() == inputs && std::ranges::all_of(files, IsTensorName),
        "the model has ", inputs,
        " inputs; give one .npy file for each, in order");
    return InputRunner(model, request, true).RunTensors(files);
  }
  const bool single =
      files.size() == 1 && !IsMoving(files[0]) && !IsFolder(request.inputs[0]);
  InputRunner runner(model, request, single);
  for (std::span<const fs::path> rest = files; !rest.empty();) {
    const size_t pictures =
        std::ranges::find_if(rest, IsTensorName) - rest.begin();
    KILN_RETURN_IF_ERROR(pictures > 0 ? runner.RunPictures(rest.first(pictures))
                                      : runner.RunTensors(rest.first(1)));
    rest = rest.subspan(std::max<size_t>(pictures, 1));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RunResult> RunModel(const RunRequest& request,
                                   const Callbacks& /*callbacks*/) {
  KILN_ASSIGN_OR_RETURN(const auto model,
                        OpenModel(request.model, {.isa = request.isa}));
  KILN_RETURN_IF_ERROR(RunInputs(model, request));
  return RunResult{std::string(model->isa()), npu::IsSimulated(*model)};
}

void DeclareParameters(RunRequest& request, Parameters& parameters) {
  FeedOptions& feed = request.feed;
  const auto set_frame_size = [&feed](const std::string& text) {
    const std::optional<std::vector<int64_t>> size = ParseSizes(text);
    KILN_REQUIRE(
        size && size->size() == 2 && std::ranges::max(*size) <= INT_MAX,
        "must be like 1920x1080");
    feed.raw_width = size->front();
    feed.raw_height = size->back();
    return absl::OkStatus();
  };
  parameters.Add("--save-outputs", &request.save_outputs,
                 "A directory for the raw outputs, as 0.npy, 1.npy and so on");
  parameters.Add("--draw", &request.draw,
                 "A directory for images with the results drawn");
  parameters.Add(
      "--save-video", &request.save_video,
      "An .mp4, .mov or .mkv file for the video with the results drawn");
  parameters
      .Add("--start", &feed.video.start, "The second of a video to start at")
      .Within(0, 1e9);
  parameters
      .Add("--end", &feed.video.end,
           "The second of a video or camera to stop at")
      .Within(0, 1e9);
  parameters
      .Add("--samples", &feed.video.samples,
           "Take only this many frames, evenly spread")
      .Within(0, 1e9);
  parameters.Add("--frame-size", TextParser{set_frame_size},
                 "Such as 1920x1080, for files of raw frames");
  parameters.Add(
      "--scaled-decode", &feed.scaled_decode,
      "Decode large JPEGs at a fraction of their size: faster, and not "
      "quite the same");
  parameters
      .Add("--score", &request.score_threshold,
           "The lowest score to report (default 0.25)")
      .Within(0, 1);
  DeclareRuntimeParameters(request.isa, feed.threads, parameters);
  DeclareSimulatorParameter(request.model, parameters);
  DeclareModelParameters(request.model, parameters).help =
      "A .kiln file, or an ONNX file to run in float";
  parameters
      .Add("inputs", &request.inputs,
           "Images, directories, videos, cameras (/dev/video0, rtsp://...) or "
           ".npy tensors")
      .Required();
}

}  // namespace kiln
