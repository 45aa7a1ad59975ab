// ONNX Runtime as a runner, for .onnx and .ort files. It uses nothing of Kiln
// but runner_api.h, so it builds against a vendor's own ONNX Runtime.
//
// Its settings are lines of KEY=VALUE. `provider` names an execution provider,
// such as QNN, CUDA or TensorRT, and the other lines are its options.

#include <onnxruntime_cxx_api.h>
#include <stdlib.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <unordered_map>
#include <vector>

#include "farm/runners/runner_api.h"

namespace {

using Settings = std::unordered_map<std::string, std::string>;

std::string Trim(const std::string& text) {
  const size_t first = text.find_first_not_of(" \t\r");
  if (first == std::string::npos) return "";
  return text.substr(first, text.find_last_not_of(" \t\r") + 1 - first);
}

Settings ReadSettings(const char* text) {
  Settings settings;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    line = Trim(line);
    if (line.empty() || line[0] == '#') continue;
    const size_t equals = line.find('=');
    if (equals == std::string::npos) {
      throw std::runtime_error("the setting '" + line + "' is not KEY=VALUE");
    }
    settings[Trim(line.substr(0, equals))] = Trim(line.substr(equals + 1));
  }
  return settings;
}

// Such as "tensorrt", for both TensorRT and TensorrtExecutionProvider.
std::string NormalizeProviderName(std::string name) {
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return name.substr(0, name.find("executionprovider"));
}

void AppendProvider(const std::string& name, const Settings& settings,
                    Ort::SessionOptions& options) {
  const std::string normalized = NormalizeProviderName(name);
  if (normalized == "cpu") {
    // ONNX Runtime always appends it.
    if (!settings.empty())
      throw std::runtime_error("the CPU provider takes no options");
    return;
  }
  if (normalized != "cuda" && normalized != "tensorrt") {
    options.AppendExecutionProvider(name, settings);
    return;
  }
  Settings cuda_settings = settings;
  if (normalized == "tensorrt") {
    Ort::TensorRTProviderOptions tensorrt;
    tensorrt.Update(settings);
    options.AppendExecutionProvider_TensorRT_V2(*tensorrt);
    // CUDA runs the nodes that TensorRT does not, on the same device.
    cuda_settings.clear();
    if (const auto device = settings.find("device_id");
        device != settings.end()) {
      cuda_settings.insert(*device);
    }
  }
  Ort::CUDAProviderOptions cuda;
  if (!cuda_settings.empty()) cuda.Update(cuda_settings);
  options.AppendExecutionProvider_CUDA_V2(*cuda);
}

// A provider that fails to start, such as QNN without its backend library,
// claims no node, and ONNX Runtime then runs the model on the CPU without an
// error. The profile of the first run names each kernel's provider. It is the
// one record of that which covers .ort files: disable_cpu_ep_fallback and
// GetEpGraphAssignmentInfo apply only to .onnx.
class ProviderProfile {
 public:
  ProviderProfile()
      : directory_(std::filesystem::temp_directory_path() / "kiln-ort-XXXXXX") {
    if (mkdtemp(directory_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), directory_);
  }
  ProviderProfile(const ProviderProfile&) = delete;
  ProviderProfile& operator=(const ProviderProfile&) = delete;
  ~ProviderProfile() {
    std::error_code ignored;
    std::filesystem::remove_all(directory_, ignored);
  }

  void Enable(Ort::SessionOptions& options) const {
    options.EnableProfiling((directory_ + "/profile").c_str());
  }

  // Ends profiling, and returns the provider of each kernel that has run.
  static std::vector<std::string> ReadProviders(Ort::Session& session) {
    const Ort::AllocatorWithDefaultOptions allocator;
    std::ifstream file(session.EndProfilingAllocated(allocator).get());
    std::vector<std::string> providers;
    // Finds each `"provider" : "NAME"`.
    std::string piece, previous;
    while (std::getline(file, piece, '"')) {
      if (previous == "provider" && std::getline(file, piece, '"'))
        providers.push_back(NormalizeProviderName(piece));
      previous = piece;
    }
    return providers;
  }

 private:
  std::string directory_;
};

class Session {
 public:
  explicit Session(const KilnOpenOptions& given) {
    environment_.DisableTelemetryEvents();
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(given.threads);
    // A model could name files of weights. Nothing can lie under this folder.
    options.AddConfigEntry(
        "session.model_external_initializers_file_folder_path", "/dev/null");
    Settings settings = ReadSettings(given.settings);
    if (const auto named = settings.extract("provider")) {
      provider_ = named.mapped();
      AppendProvider(provider_, settings, options);
      profile_ = std::make_unique<ProviderProfile>();
      profile_->Enable(options);
    } else if (!settings.empty()) {
      throw std::runtime_error("its settings need a line provider=NAME");
    }
    description_ = "ONNX Runtime " + Ort::GetVersionString() + ", " + provider_;
    session_ =
        Ort::Session(environment_, given.model, given.model_bytes, options);
    input_names_ = session_.GetInputNames();
    output_names_ = session_.GetOutputNames();
    if (input_names_.size() != 1) {
      throw std::runtime_error("the model must have one input");
    }
    for (const std::string& name : output_names_) {
      wanted_.push_back(name.c_str());
    }
  }

  const char* description() const { return description_.c_str(); }

  const std::vector<KilnTensor>& Run(const KilnTensor& input) {
    size_t count = 1;
    for (int axis = 0; axis < input.rank; ++axis) count *= input.shape[axis];
    const Ort::Value value = Ort::Value::CreateTensor(
        memory_, static_cast<float*>(const_cast<void*>(input.data)), count,
        input.shape, input.rank);
    const char* name = input_names_[0].c_str();
    values_ = session_.Run(Ort::RunOptions(nullptr), &name, &value, 1,
                           wanted_.data(), wanted_.size());
    if (profile_ != nullptr) CheckProvider();
    shapes_.resize(values_.size());
    outputs_.clear();
    for (size_t i = 0; i < values_.size(); ++i) {
      const auto info = values_[i].GetTensorTypeAndShapeInfo();
      if (info.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) {
        throw std::runtime_error("'" + output_names_[i] + "' is not float32");
      }
      shapes_[i] = info.GetShape();
      outputs_.push_back({KILN_FLOAT32, static_cast<int32_t>(shapes_[i].size()),
                          shapes_[i].data(), values_[i].GetTensorRawData()});
    }
    return outputs_;
  }

 private:
  // After a failure, every run fails.
  void CheckProvider() {
    if (kernel_providers_.empty())
      kernel_providers_ = ProviderProfile::ReadProviders(session_);
    const auto kernel_count =
        std::count(kernel_providers_.begin(), kernel_providers_.end(),
                   NormalizeProviderName(provider_));
    const std::string total_count = std::to_string(kernel_providers_.size());
    if (kernel_count == 0) {
      throw std::runtime_error(
          "the execution provider " + provider_ + " ran none of the " +
          total_count +
          " profiled kernels: it failed to start or supports none of the "
          "model's nodes; check its options and libraries");
    }
    description_ += ", which ran " + std::to_string(kernel_count) + " of " +
                    total_count + " kernels";
    profile_.reset();
  }

  std::string provider_ = "CPU";
  // Until a named provider is known to have run.
  std::unique_ptr<ProviderProfile> profile_;
  std::vector<std::string> kernel_providers_;
  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR, "kiln"};
  Ort::MemoryInfo memory_ =
      Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::Session session_{nullptr};
  std::string description_;
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  std::vector<const char*> wanted_;
  std::vector<Ort::Value> values_;
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<KilnTensor> outputs_;
};

// No exception may cross the C interface.
template <typename Body>
auto Guard(char* error, Body body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& exception) {
    std::snprintf(error, KILN_RUNNER_ERROR_BYTES, "%s", exception.what());
    return {};
  }
}

void* Open(const KilnOpenOptions* options, char* error) {
  return Guard(error, [&] { return new Session(*options); });
}

const char* Describe(void* session) {
  return static_cast<Session*>(session)->description();
}

size_t Run(void* session, const KilnTensor* input, const KilnTensor** outputs,
           char* error) {
  return Guard(error, [&] {
    const auto& tensors = static_cast<Session*>(session)->Run(*input);
    *outputs = tensors.data();
    return tensors.size();
  });
}

void Close(void* session) { delete static_cast<Session*>(session); }

}  // namespace

const KilnRunner* KilnGetRunner() {
  static constexpr KilnRunner kRunner = {
      KILN_RUNNER_VERSION, Open, Describe, Run, nullptr, Close};
  return &kRunner;
}
