#include "npu/plugins/npu_session.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <exception>
#include <limits>
#include <mutex>
#include <optional>
#include <sstream>
#include <utility>

namespace kiln::plugins {
namespace {

// Trims `text`, and makes it lowercase.
std::string NormalizeWord(std::string text) {
  text.erase(text.find_last_not_of(" \t\r") + 1);
  text.erase(0, text.find_first_not_of(" \t"));
  for (char& c : text)
    c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string JoinWords(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) {
    if (!text.empty()) text += ", ";
    text += word;
  }
  return text;
}

Status ParseSettings(const char* text, const Vendor& vendor,
                     Settings& settings) {
  std::vector<std::string> keys;
  for (const auto& [key, values] : vendor.setting_values) keys.push_back(key);
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    line = NormalizeWord(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    const size_t separator = line.find('=');
    const std::string key = NormalizeWord(line.substr(0, separator));
    const auto entry = vendor.setting_values.find(key);
    PLUGIN_REQUIRE(
        separator != std::string::npos && entry != vendor.setting_values.end(),
        "the runner's .conf file has '", line,
        "'; write KEY = VALUE with one of the keys ", JoinWords(keys));
    const std::string value = NormalizeWord(line.substr(separator + 1));
    const std::vector<std::string>& values = entry->second;
    PLUGIN_REQUIRE(std::ranges::count(values, value) > 0,
                   "the runner's .conf file sets ", key, " to '", value,
                   "'; choose from ", JoinWords(values));
    PLUGIN_REQUIRE(settings.emplace(key, value).second,
                   "the runner's .conf file sets ", key, " twice");
  }
  for (const auto& [key, values] : vendor.setting_values)
    settings.emplace(key, values[0]);
  return {};
}

// The MAJOR.MINOR at the start of `text`.
std::optional<std::pair<int, int>> ParseVersion(std::string_view text) {
  std::pair<int, int> version;
  const char* end = text.data() + text.size();
  const auto major = std::from_chars(text.data(), end, version.first);
  if (major.ec != std::errc() || major.ptr == end || *major.ptr != '.' ||
      std::from_chars(major.ptr + 1, end, version.second).ec != std::errc())
    return std::nullopt;
  return version;
}

// Both vendors' runtimes load a newer toolchain's model with only a warning.
Status CheckRuntimeVersion(const std::string& library_name,
                           std::string_view runtime_version,
                           std::string_view toolchain_version) {
  if (toolchain_version.empty()) return {};
  const auto runtime = ParseVersion(runtime_version);
  const auto toolchain = ParseVersion(toolchain_version);
  PLUGIN_REQUIRE(runtime && toolchain && runtime->first == toolchain->first &&
                     runtime->second >= toolchain->second,
                 "the board has ", library_name, " '", runtime_version,
                 "', but toolchain '", toolchain_version,
                 "' compiled the model; install the ", library_name,
                 " of that release, or compile with the board's toolchain");
  return {};
}

// Sets `indices` to the index in `tensors` of each of `specs`.
Status MatchTensors(std::string_view kind,
                    std::span<const KilnTensorSpec> specs,
                    const std::vector<ModelTensor>& tensors,
                    std::vector<size_t>& indices) {
  PLUGIN_REQUIRE(specs.size() == tensors.size(), "the model has ",
                 tensors.size(), " ", kind, "s, not ", specs.size());
  std::vector<std::string> names(tensors.size());
  std::ranges::transform(tensors, names.begin(), &ModelTensor::name);
  for (const KilnTensorSpec& spec : specs) {
    const std::string name = spec.name;
    const size_t index = name.empty()
                             ? indices.size()
                             : std::ranges::find(names, name) - names.begin();
    PLUGIN_REQUIRE(index < names.size(), "the model has no ", kind, " '", name,
                   "', only ", JoinWords(names));
    PLUGIN_REQUIRE(std::ranges::count(indices, index) == 0, kind, " '",
                   names[index], "' is declared twice");
    indices.push_back(index);
  }
  return {};
}

Shape GetEncodedShape(const KilnTensorSpec& spec, int32_t encoding) {
  if (encoding == KILN_ENCODING_FLOAT)
    return {spec.shape, spec.shape + spec.rank};
  Shape pixels = GetPixelShape(spec);
  if (encoding == KILN_ENCODING_PIXELS ||
      encoding == KILN_ENCODING_REVERSED_PIXELS)
    return pixels;
  return {pixels[0], pixels[1] * 3 / 2, pixels[2]};
}

class NpuSession {
 public:
  Status Open(const KilnOpenOptions& options) {
    const Vendor vendor = GetVendor();
    PLUGIN_REQUIRE(*options.chip == '\0' || options.chip == vendor.chip,
                   "the model is for the chip '", options.chip,
                   "', but this runner is for '", vendor.chip, "'");
    // With a size of zero, rknn_init would read the buffer as a path.
    PLUGIN_REQUIRE(
        options.model_bytes > 0 &&
            options.model_bytes <= std::numeric_limits<int32_t>::max(),
        "the model has ", options.model_bytes,
        " bytes; the limits are 1 byte and 2 GiB");
    Settings settings;
    PLUGIN_RETURN_IF_ERROR(ParseSettings(options.settings, vendor, settings));
    bytes_.assign(static_cast<const char*>(options.model), options.model_bytes);
    model_ = vendor.create_model();
    const Status loaded = model_->Load(bytes_, settings);
    // A runtime that is too old explains a failure to load.
    if (loaded.ok() || !model_->runtime_version.empty()) {
      PLUGIN_RETURN_IF_ERROR(CheckRuntimeVersion(vendor.library_name,
                                                 model_->runtime_version,
                                                 options.toolchain_version));
    }
    PLUGIN_RETURN_IF_ERROR(loaded);
    PLUGIN_RETURN_IF_ERROR(BindInputs({options.inputs, options.input_count}));
    return BindOutputs({options.outputs, options.output_count});
  }

  Status Run(std::span<const KilnTensor> inputs) {
    PLUGIN_REQUIRE(inputs.size() == inputs_.size(), "the model takes ",
                   inputs_.size(), " inputs, not ", inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const BoundInput& expected = inputs_[i];
      const int32_t type =
          expected.encoding == KILN_ENCODING_FLOAT ? KILN_FLOAT32 : KILN_UINT8;
      const std::span<const int64_t> shape(inputs[i].shape, inputs[i].rank);
      PLUGIN_REQUIRE(
          inputs[i].type == type && std::ranges::equal(shape, expected.shape),
          "input ", i, " must have type ", type, " and shape ",
          FormatShape(expected.shape), ", not ", inputs[i].type, " and ",
          FormatShape(shape));
      input_data_[expected.model_index] = inputs[i].data;
    }
    return model_->Run(input_data_, output_data_);
  }

  const std::string& description() const { return model_->description; }
  const std::vector<KilnTensor>& outputs() const { return outputs_; }
  int32_t GetInputEncoding(size_t index) const {
    return inputs_[index].encoding;
  }

 private:
  struct BoundInput {
    size_t model_index = 0;
    int32_t encoding = KILN_ENCODING_FLOAT;
    Shape shape;
  };
  struct OutputStorage {
    Shape shape;
    std::vector<float> values;
  };

  Status BindInputs(std::span<const KilnTensorSpec> specs) {
    std::vector<size_t> indices;
    PLUGIN_RETURN_IF_ERROR(
        MatchTensors("input", specs, model_->inputs, indices));
    for (size_t i = 0; i < specs.size(); ++i) {
      const KilnTensorSpec& spec = specs[i];
      const std::string& name = model_->inputs[indices[i]].name;
      int32_t encoding = KILN_ENCODING_FLOAT;
      const Status status = model_->BindInput(indices[i], spec, encoding);
      PLUGIN_REQUIRE(status.ok(), "input '", name, "': ", status.message);
      PLUGIN_REQUIRE(
          spec.encoding == KILN_ENCODING_ANY || spec.encoding == encoding,
          "input '", name, "' takes KilnEncoding ", encoding, ", not ",
          spec.encoding, "; compile the model again");
      inputs_.push_back(
          {indices[i], encoding, GetEncodedShape(spec, encoding)});
    }
    input_data_.resize(specs.size());
    return {};
  }

  Status BindOutputs(std::span<const KilnTensorSpec> specs) {
    const std::vector<ModelTensor>& tensors = model_->outputs;
    PLUGIN_REQUIRE(!tensors.empty(), "the model has no outputs");
    std::vector<size_t> indices;
    if (!specs.empty())
      PLUGIN_RETURN_IF_ERROR(MatchTensors("output", specs, tensors, indices));
    output_storage_.resize(tensors.size());
    output_data_.resize(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      const size_t index = specs.empty() ? i : indices[i];
      const ModelTensor& tensor = tensors[index];
      const std::span<const int64_t> shape =
          specs.empty() ? tensor.shape : GetShape(specs[i]);
      PLUGIN_REQUIRE(HasSameAxes(shape, tensor.shape), "output '", tensor.name,
                     "' is ", FormatShape(tensor.shape), " in the model, not ",
                     FormatShape(shape));
      PLUGIN_RETURN_IF_ERROR(CheckShape(shape));
      OutputStorage& storage = output_storage_[i];
      storage.shape.assign(shape.begin(), shape.end());
      storage.values.resize(CountElements(shape));
      output_data_[index] = storage.values.data();
      outputs_.push_back({KILN_FLOAT32, static_cast<int32_t>(shape.size()),
                          storage.shape.data(), storage.values.data()});
    }
    return {};
  }

  std::string bytes_;
  std::unique_ptr<NpuModel> model_;
  // In Kiln's order.
  std::vector<BoundInput> inputs_;
  std::vector<OutputStorage> output_storage_;
  std::vector<KilnTensor> outputs_;
  // In the model's order.
  std::vector<const void*> input_data_;
  std::vector<float*> output_data_;
};

// Neither vendor's header says that loading and unloading are thread-safe.
std::mutex load_mutex;

// Returns whether `function` succeeded, and otherwise fills `error`. No
// exception may cross the C interface.
template <typename Function>
bool CallAndReport(char* error, const Function& function) {
  try {
    const Status status = function();
    if (status.ok()) return true;
    std::snprintf(error, KILN_RUNNER_ERROR_BYTES, "%s", status.message.c_str());
  } catch (const std::exception& exception) {
    std::snprintf(error, KILN_RUNNER_ERROR_BYTES, "%s", exception.what());
  }
  return false;
}

void* OpenSession(const KilnOpenOptions* options, char* error) {
  const std::scoped_lock lock(load_mutex);
  std::unique_ptr<NpuSession> session;
  const bool opened = CallAndReport(error, [&] {
    session = std::make_unique<NpuSession>();
    return session->Open(*options);
  });
  return opened ? session.release() : nullptr;
}

const char* DescribeSession(void* session) {
  return static_cast<NpuSession*>(session)->description().c_str();
}

size_t RunSession(void* opaque, const KilnTensor* inputs, size_t input_count,
                  const KilnTensor** outputs, char* error) {
  NpuSession& session = *static_cast<NpuSession*>(opaque);
  if (!CallAndReport(error, [&] { return session.Run({inputs, input_count}); }))
    return 0;
  *outputs = session.outputs().data();
  return session.outputs().size();
}

int32_t GetSessionInputEncoding(void* session, size_t index) {
  return static_cast<NpuSession*>(session)->GetInputEncoding(index);
}

void CloseSession(void* session) {
  const std::scoped_lock lock(load_mutex);
  delete static_cast<NpuSession*>(session);
}

}  // namespace

Shape GetPixelShape(const KilnTensorSpec& spec) {
  const int64_t* shape = spec.shape;
  if (spec.channels_last != 0) return {shape[0], shape[1], shape[2], shape[3]};
  return {shape[0], shape[2], shape[3], shape[1]};
}

}  // namespace kiln::plugins

const KilnRunner* KilnGetRunner() {
  namespace plugins = kiln::plugins;
  static constexpr KilnRunner kRunner = {
      .version = KILN_RUNNER_VERSION,
      .open = plugins::OpenSession,
      .describe = plugins::DescribeSession,
      .run = nullptr,
      .self_test = nullptr,
      .close = plugins::CloseSession,
      .run_inputs = plugins::RunSession,
      .get_input_encoding = plugins::GetSessionInputEncoding};
  return &kRunner;
}
