#include "workflow/model_parameters.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "compiler/targets/target.h"

namespace kiln {
namespace {

void DeclareThreads(int& threads, Parameters& parameters) {
  parameters
      .Add("--threads", &threads,
           "How many threads to use (default: one for each CPU)")
      .Within(0, kMaxThreads);
}

void DeclareContract(ContractRequest& contract, Parameters& parameters) {
  parameters
      .Add("--preset", &contract.preset, "A family's preprocessing and decoder")
      .OneOf(PresetNames());
  parameters.Add("--color", &contract.color, "The input's channels")
      .OneOf(ColorNames());
  parameters.Add("--mean", &contract.mean,
                 "Subtracted from each channel, in 0..255 units");
  parameters.Add("--std", &contract.std,
                 "Then divides each channel, in 0..255 units");
  parameters.Add("--resize", &contract.resize, "How an image fits the input")
      .OneOf(ResizeNames());
  parameters
      .Add("--filter", &contract.filter,
           "Whose resize the model was trained with")
      .OneOf(FilterNames());
  parameters
      .Add("--camera", &contract.camera,
           "The frames that the model will be fed")
      .OneOf(CameraNames());
  parameters.Add("--yuv", &contract.yuv, "For --camera: their matrix and range")
      .OneOf(YuvNames());
  parameters.Add(
      "--short-side", &contract.short_side,
      "For --resize center: the short side before cropping (default 256 "
      "for 224)");
  parameters
      .Add("--pad", &contract.pad, "The value of border pixels (default 114)")
      .Within(0, 255);
  parameters.Add("--decoder", &contract.decoder, "How outputs become results")
      .OneOf(DecoderNames());
  parameters
      .Add("--iou", &contract.iou,
           "The overlap above which the weaker box is suppressed")
      .Within(0, 1);
  parameters.Add("--names", &contract.names,
                 "A file with one class name a line");
}

absl::Status AddPrecisionOverride(const std::string& rule,
                                  CompileOptions& options) {
  const size_t equals = rule.rfind('=');
  const auto* const name =
      std::ranges::find(kPrecisionNames, rule.substr(equals + 1));
  KILN_REQUIRE(equals != std::string::npos && name != kPrecisionNames.end(),
               "must be a pattern, '=' and one of ",
               absl::StrJoin(kPrecisionNames, ", "));
  options.overrides.push_back(
      {rule.substr(0, equals),
       static_cast<Precision>(name - kPrecisionNames.begin())});
  return absl::OkStatus();
}

void DeclareToolchainParameters(CompileRequest& request,
                                Parameters& parameters) {
  parameters.Add("--toolchain", &request.model.toolchain,
                 "The environment that holds the tools of --target's vendor: "
                 "compile for its NPU");
  parameters
      .Add("--toolchain-level", &request.npu.optimization_level,
           "The vendor's optimization level")
      .Within(0, 3);
  parameters
      .Add("--toolchain-timeout", &request.npu.timeout_seconds,
           "The seconds that the vendor's compiler may take for each subgraph")
      .Within(0.001, 1e6);
  parameters.AddEnum("--quantizer", &request.npu.quantizer,
                     npu::kQuantizerNames,
                     "With --toolchain, who chooses the scales");
}

}  // namespace

void DeclareSimulatorParameter(ModelRequest& request, Parameters& parameters) {
  parameters.Add("--toolchain", &request.toolchain,
                 "The environment that holds an NPU vendor's tools: run the "
                 "file's subgraphs in its simulator");
}

Parameter& DeclareModelParameters(ModelRequest& request,
                                  Parameters& parameters) {
  Parameter& model =
      parameters.Add("model", &request.path, "The model file").Required();
  parameters.Add(
      "--weights", &request.import.weights,
      "A Caffe model's caffemodel (default: the one beside the prototxt)");
  const auto add_output_nodes = [&request](const std::string& names) {
    for (const auto name : absl::StrSplit(names, ',', absl::SkipEmpty()))
      request.import.output_nodes.emplace_back(name);
    return absl::OkStatus();
  };
  parameters.Add(
      "--output-nodes", TextParser{.parse = add_output_nodes, .repeated = true},
      "Cut the model after these nodes or tensors, separated by commas");
  parameters.Add("--model-name", &request.name,
                 "One of the models in a packed file");
  parameters.Add(
      "--input-shape", &request.import.input_shapes,
      "Such as 1x3x640x640, for a model with open sizes; once for each input");
  DeclareContract(request.contract, parameters);
  return model;
}

Parameter& DeclareCompileParameters(CompileRequest& request,
                                    Parameters& parameters) {
  CompileOptions& options = request.options;
  parameters.Add(
      "--calib", &request.calibration,
      "A directory of about 100 typical images, or of .npy input tensors");
  parameters
      .Add("--calib-count", &request.calibration_count,
           "Take this many of them, evenly spread (default: all)")
      .Within(1, 1e9);
  const auto set_raw_type = [&request](const std::string& type) {
    request.raw_calibration = type == "uint8" ? DType::kUint8 : DType::kFloat32;
    request.model.contract.may_lack_resize = true;
    return absl::OkStatus();
  };
  parameters
      .Add("--calib-raw", TextParser{set_raw_type},
           "The directory holds tensors with no header, before --mean and "
           "--std, of")
      .OneOf({"float32", "uint8"});
  parameters.AddEnum("--precision", &options.precision, kPrecisionNames,
                     "The arithmetic");
  const auto add_override = [&options](const std::string& rule) {
    return AddPrecisionOverride(rule, options);
  };
  parameters.Add("--node-precision",
                 TextParser{.parse = add_override, .repeated = true},
                 "PATTERN=PRECISION for the layers whose names match, such as "
                 "'/model.0/*=int16'; may be repeated");
  DeclareTargetParameter(
      options.target,
      "Whose bounds and scale rules apply (default: this host's)", parameters);
  parameters.AddEnum("--ranges", &options.ranges, kRangeMethodNames,
                     "How activations' ranges are searched");
  parameters
      .Add("--caution", &options.caution,
           "What accuracy is worth against speed: 4 gives more layers more "
           "bits, 0.25 fewer")
      .Within(1e-3, 1e9);
  parameters.AddPercent("--max-drop", &request.max_drop,
                        "Find the fastest mix that loses at most this share of "
                        "the float score, such as 0.5%");
  parameters.Add("--tune-data", &request.tuning_set,
                 "The set that --max-drop is measured on; no verdict will "
                 "count its images");
  DeclareToolchainParameters(request, parameters);
  DeclareThreads(options.threads, parameters);
  Parameter& model = DeclareModelParameters(request.model, parameters);
  model.help = "An ONNX file or a Caffe prototxt";
  return model;
}

void DeclareRuntimeParameters(std::string& isa, int& threads,
                              Parameters& parameters) {
  parameters.Add("--isa", &isa, "The instruction set, by default the first of")
      .OneOf(AvailableIsas());
  DeclareThreads(threads, parameters);
}

void DeclareTargetParameter(std::string& target, std::string_view help,
                            Parameters& parameters) {
  // A configuration file prepends its directory to a target's name too.
  const auto set_target = [&target](const std::filesystem::path& path) {
    target = path.extension() == ".textproto" ? path : path.filename();
    return absl::OkStatus();
  };
  parameters.Add("--target", TextParser{.parse = set_target, .is_path = true},
                 absl::StrCat(help, ": ", absl::StrJoin(TargetNames(), ", "),
                              ", or a .textproto file"));
}

}  // namespace kiln
