#include "runtime/backends/delegate/delegate_backend.h"

#include <utility>
#include <vector>

#include "base/status.h"
#include "base/thread_pool.h"
#include "runtime/backends/delegate/image_encoder.h"
#include "runtime/format/image_input.h"

namespace kiln {
namespace {

static_assert(static_cast<int>(DType::kFloat32) == KILN_FLOAT32);
static_assert(static_cast<int>(DType::kUint8) == KILN_UINT8);

// A KilnEncoding is an ImageInput::Encoding plus this.
constexpr int kEncodingOffset = KILN_ENCODING_PIXELS;
static_assert(format::ImageInput::NV12_LIMITED_RANGE + kEncodingOffset ==
              KILN_ENCODING_NV12_LIMITED_RANGE);

struct ErrorBuffer {
  absl::Status ToStatus() const {
    return Invalid(text[0] != '\0' ? text
                                   : "the runner failed with no message");
  }

  // The last byte stays zero whatever a runner writes.
  char text[KILN_RUNNER_ERROR_BYTES + 1] = {};
};

absl::StatusOr<TensorView> ToTensorView(const KilnTensor& tensor) {
  KILN_REQUIRE(tensor.type >= 0 &&
                   tensor.type <= static_cast<int>(DType::kLast) &&
                   tensor.rank >= 0 && tensor.rank <= kMaxRank,
               "the runner returned a tensor of unknown type or rank (type ",
               tensor.type, ", rank ", tensor.rank, ")");
  KILN_REQUIRE(tensor.shape != nullptr || tensor.rank == 0,
               "the runner returned a tensor whose shape is NULL");
  const TensorView view = {static_cast<DType>(tensor.type),
                           {tensor.shape, static_cast<size_t>(tensor.rank)},
                           tensor.data};
  KILN_RETURN_IF_ERROR(CheckShape(view.shape));
  KILN_REQUIRE(view.data != nullptr || ElementCount(view.shape) == 0,
               "the runner returned a tensor whose data is NULL");
  return view;
}

class DelegateBackend final : public Backend {
 public:
  DelegateBackend(const KilnRunner& api, void* session)
      : api_(api), session_(session) {}
  DelegateBackend(const DelegateBackend&) = delete;
  DelegateBackend& operator=(const DelegateBackend&) = delete;
  ~DelegateBackend() override { api_.close(session_); }

  std::string GetDescription() const override {
    constexpr size_t kMaxLength = 200;
    return std::string(absl::NullSafeStringView(api_.describe(session_))
                           .substr(0, kMaxLength));
  }

  absl::Status Run(std::span<const TensorView> inputs) override {
    outputs_.clear();
    KILN_REQUIRE(api_.run_inputs != nullptr || inputs.size() == 1,
                 "the runner takes exactly one input, not ", inputs.size());
    inputs_.clear();
    for (const TensorView& input : inputs) {
      KILN_REQUIRE(
          input.type == DType::kFloat32 || (input.type == DType::kUint8 &&
                                            api_.get_input_encoding != nullptr),
          "the runner takes float32, not ", TypeName(input.type));
      inputs_.push_back({static_cast<int32_t>(input.type),
                         static_cast<int32_t>(input.shape.size()),
                         input.shape.data(), input.data});
    }
    const KilnTensor* tensors = nullptr;
    ErrorBuffer error;
    const size_t count =
        api_.run_inputs != nullptr
            ? api_.run_inputs(session_, inputs_.data(), inputs_.size(),
                              &tensors, error.text)
            : api_.run(session_, inputs_.data(), &tensors, error.text);
    if (count == 0) return error.ToStatus();
    KILN_REQUIRE(tensors != nullptr, "the runner returned ", count,
                 " outputs but left `outputs` NULL");
    for (const KilnTensor& tensor : std::span(tensors, count)) {
      KILN_ASSIGN_OR_RETURN(const TensorView view, ToTensorView(tensor));
      outputs_.push_back(view);
    }
    return absl::OkStatus();
  }

  std::span<const TensorView> outputs() const override { return outputs_; }

  absl::Status SelfTest() override {
    ErrorBuffer error;
    if (api_.self_test != nullptr && api_.self_test(session_, error.text) == 0)
      return error.ToStatus();
    return absl::OkStatus();
  }

 private:
  const KilnRunner api_;
  void* const session_;
  std::vector<KilnTensor> inputs_;
  std::vector<TensorView> outputs_;
};

class ImageEncodingBackend final : public Backend {
 public:
  ImageEncodingBackend(std::unique_ptr<Backend> backend,
                       std::span<const TensorSpec> inputs)
      : backend_(std::move(backend)), encoded_(inputs.size()) {
    for (const TensorSpec& input : inputs) {
      encoders_.push_back(input.image ? std::make_unique<ImageEncoder>(
                                            *input.image, input.shape)
                                      : nullptr);
    }
  }

  std::string GetDescription() const override {
    return backend_->GetDescription();
  }

  absl::Status Run(std::span<const TensorView> inputs) override {
    KILN_REQUIRE(inputs.size() == encoders_.size(), "the runner takes ",
                 encoders_.size(), " inputs, not ", inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      encoded_[i] = inputs[i];
      if (encoders_[i] == nullptr) continue;
      KILN_ASSIGN_OR_RETURN(encoded_[i], encoders_[i]->Encode(inputs[i]));
    }
    return backend_->Run(encoded_);
  }

  std::span<const TensorView> outputs() const override {
    return backend_->outputs();
  }

  const format::ImageInput* GetImageInput() const override {
    return encoders_.size() == 1 ? &encoders_[0]->image() : nullptr;
  }

  absl::Status SelfTest() override { return backend_->SelfTest(); }

 private:
  std::unique_ptr<Backend> backend_;
  // For each input. Null unless it is an image.
  std::vector<std::unique_ptr<ImageEncoder>> encoders_;
  std::vector<TensorView> encoded_;
};

std::vector<KilnTensorSpec> ToApiSpecs(std::span<const TensorSpec> tensors,
                                       bool runner_chooses_encoding) {
  std::vector<KilnTensorSpec> specs;
  for (const TensorSpec& tensor : tensors) {
    KilnTensorSpec& spec = specs.emplace_back();
    spec.name = tensor.name.c_str();
    spec.rank = static_cast<int32_t>(tensor.shape.size());
    spec.shape = tensor.shape.data();
    if (!tensor.image) continue;
    spec.encoding = runner_chooses_encoding
                        ? KILN_ENCODING_ANY
                        : tensor.image->encoding() + kEncodingOffset;
    spec.channels_last = tensor.image->channels_last() ? 1 : 0;
    spec.bgr = tensor.image->bgr() ? 1 : 0;
  }
  return specs;
}

// Applies the runner's `encoding` to `input`, if `spec` allows it.
absl::Status ApplyEncoding(int32_t encoding, const KilnTensorSpec& spec,
                           TensorSpec& input) {
  KILN_REQUIRE(spec.encoding == KILN_ENCODING_ANY || encoding == spec.encoding,
               "the runner takes KilnEncoding ", encoding,
               ", but the file needs ", spec.encoding, "; upgrade the runner");
  if (encoding == KILN_ENCODING_FLOAT || !input.image) {
    input.image.reset();
    return absl::OkStatus();
  }
  KILN_REQUIRE(encoding >= KILN_ENCODING_PIXELS &&
                   encoding <= KILN_ENCODING_NV12_LIMITED_RANGE,
               "the runner takes the unknown KilnEncoding ", encoding);
  input.image->set_encoding(
      static_cast<format::ImageInput::Encoding>(encoding - kEncodingOffset));
  return CheckImageInput(*input.image, input.shape);
}

}  // namespace

RunnerSignature MakeImageSignature(const format::Preprocess& contract) {
  format::ImageInput image;
  *image.mutable_mean() = contract.mean();
  *image.mutable_std() = contract.std();
  image.set_bgr(contract.color() == format::Preprocess::BGR);
  image.set_channels_last(contract.layout() == format::Preprocess::NHWC);
  const int64_t channel_count = contract.mean_size();
  const Shape shape =
      image.channels_last()
          ? Shape{1, contract.height(), contract.width(), channel_count}
          : Shape{1, channel_count, contract.height(), contract.width()};
  return {.inputs = {{.shape = shape, .image = image}},
          .runner_chooses_encoding = true};
}

absl::StatusOr<std::unique_ptr<Backend>> CreateDelegateBackend(
    const Plugin& plugin, std::string_view model, int thread_count,
    RunnerSignature signature) {
  const KilnRunner& api = plugin.api;
  KILN_REQUIRE(api.run_inputs != nullptr || signature.inputs.size() <= 1,
               "it has ", signature.inputs.size(),
               " inputs, but the runner has no run_inputs; upgrade the runner");
  const std::vector<KilnTensorSpec> inputs =
      ToApiSpecs(signature.inputs, signature.runner_chooses_encoding);
  const std::vector<KilnTensorSpec> outputs =
      ToApiSpecs(signature.outputs, /*runner_chooses_encoding=*/false);
  const KilnOpenOptions options = {
      .model = model.data(),
      .model_bytes = model.size(),
      .threads = thread_count == 0 ? AvailableCpus() : thread_count,
      .settings = plugin.settings.c_str(),
      .chip = signature.toolchain.chip().c_str(),
      .toolchain_version = signature.toolchain.version().c_str(),
      .inputs = inputs.data(),
      .input_count = inputs.size(),
      .outputs = outputs.data(),
      .output_count = outputs.size()};
  ErrorBuffer error;
  void* session = api.open(&options, error.text);
  if (session == nullptr) return error.ToStatus();
  auto backend = std::make_unique<DelegateBackend>(api, session);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int32_t encoding = api.get_input_encoding != nullptr
                                 ? api.get_input_encoding(session, i)
                                 : KILN_ENCODING_FLOAT;
    KILN_RETURN_IF_ERROR(
        About(absl::StrCat("input ", i),
              ApplyEncoding(encoding, inputs[i], signature.inputs[i])));
  }
  return AddImageEncoding(std::move(backend), signature.inputs);
}

std::unique_ptr<Backend> AddImageEncoding(std::unique_ptr<Backend> backend,
                                          std::span<const TensorSpec> inputs) {
  for (const TensorSpec& input : inputs) {
    if (input.image)
      return std::make_unique<ImageEncodingBackend>(std::move(backend), inputs);
  }
  return backend;
}

}  // namespace kiln
