#include "npu/toolchain/toolchain.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status.h"
#include "nlohmann/json.hpp"
#include "runtime/format/npy.h"

namespace kiln::npu {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view kDriverScript =
#include "npu/toolchain/driver.py.inc"
    ;
constexpr std::string_view kQdqScript =
#include "npu/toolchain/qdq.py.inc"
    ;

struct Vendor {
  std::string_view target;
  std::string_view script;
  // One shell line that installs the toolchain in the directory PREFIX.
  std::string_view install_command;
};
constexpr Vendor kVendors[] = {
#include "npu/vendors/scripts.inc"
};

constexpr absl::Duration kStartTimeout = absl::Minutes(10);
// Loading may repeat the vendor's build, with its calibration.
constexpr absl::Duration kLoadTimeout = absl::Hours(1);
constexpr absl::Duration kRunTimeout = absl::Minutes(10);

json DescribeTensors(const format::Delegate& delegate) {
  json description = {{"inputs", json::array()}, {"outputs", json::array()}};
  for (const format::Delegate::Input& input : delegate.inputs()) {
    const format::ImageInput& image = input.image();
    json& entry = description["inputs"].emplace_back(json::object());
    entry["name"] = input.name();
    if (!input.has_image()) continue;
    entry["image"] = {
        {"encoding", format::ImageInput::Encoding_Name(image.encoding())},
        {"mean", image.mean()},
        {"std", image.std()},
        {"bgr", image.bgr()}};
  }
  for (const format::Delegate::Output& output : delegate.outputs())
    description["outputs"].push_back(output.name());
  return description;
}

absl::Status AttachFile(const fs::path& path, format::Delegate& delegate) {
  format::Delegate::File& file = *delegate.add_files();
  file.set_name(path.filename().string());
  KILN_ASSIGN_OR_RETURN(*file.mutable_data(), ReadFile(path));
  return absl::OkStatus();
}

}  // namespace

const std::string& GetFileContents(const format::Delegate& delegate,
                                   const format::Delegate::File& file) {
  return file.data().empty() ? delegate.model() : file.data();
}

std::vector<std::string> ListToolchainTargets() {
  std::vector<std::string> names;
  for (const Vendor& vendor : kVendors) names.emplace_back(vendor.target);
  return names;
}

// Closing the link makes the driver kill its process group.
void Toolchain::ChildDeleter::operator()(Child* child) const {
  std::unique_ptr<Child>(child)->End(absl::Seconds(10));
}

Toolchain::Toolchain(format::Delegate::Toolchain record,
                     StagingDirectory scratch, Progress progress)
    : record_(std::move(record)),
      scratch_(std::move(scratch)),
      progress_(std::move(progress)) {}

absl::StatusOr<std::unique_ptr<Toolchain>> Toolchain::Start(
    const fs::path& prefix, const format::Delegate::Toolchain& record,
    Progress progress) {
  const Vendor* vendor =
      std::ranges::find(kVendors, record.target(), &Vendor::target);
  KILN_REQUIRE(vendor != std::end(kVendors),
               "--toolchain does not support the target '", record.target(),
               "'");
  const auto reject_installation = [&](std::string_view problem) {
    return Invalid(
        "--toolchain ", prefix.string(), ": ", problem, "; install ",
        record.name(), " ", record.version(),
        " in a new directory PREFIX with: ", vendor->install_command);
  };
  std::error_code error;
  const fs::path temporary = fs::temp_directory_path(error);
  KILN_REQUIRE(!error, "TMPDIR: ", error.message());
  KILN_ASSIGN_OR_RETURN(
      StagingDirectory scratch,
      StagingDirectory::CreateHidden(fs::absolute(temporary, error)));
  const fs::path directory = scratch.path();
  auto toolchain = absl::WrapUnique(
      new Toolchain(record, std::move(scratch), std::move(progress)));
  KILN_RETURN_IF_ERROR(WriteFile(directory / "driver.py", kDriverScript));
  KILN_RETURN_IF_ERROR(WriteFile(directory / "qdq.py", kQdqScript));
  KILN_RETURN_IF_ERROR(WriteFile(directory / "vendor.py", vendor->script));
  // -E and -s keep the user's own Python packages out.
  absl::StatusOr<std::unique_ptr<Child>> child =
      Child::Start({fs::absolute(prefix, error) / "bin/python", "-EsB",
                    directory / "driver.py"});
  if (!child.ok())
    return reject_installation("it has no executable bin/python");
  toolchain->child_.reset(child->release());
  const absl::StatusOr<json> reply =
      toolchain->Call({{"command", "get_version"}}, kStartTimeout,
                      absl::StrCat("Starting ", record.name()));
  if (absl::IsCancelled(reply.status())) return reply.status();
  if (!reply.ok()) return reject_installation(reply.status().message());
  if (reply->contains("import_error"))
    return reject_installation(reply->value("import_error", ""));
  const std::string version = reply->value("version", "");
  if (version != record.version())
    return reject_installation(absl::StrCat("it holds version ", version));
  return toolchain;
}

fs::path Toolchain::GetSubgraphDirectory(int index) const {
  return scratch_.path() / absl::StrCat("npu", index);
}

fs::path Toolchain::GetCalibrationDirectory(int index) const {
  return GetSubgraphDirectory(index) / "calibration";
}

absl::Status Toolchain::Abort(std::string_view message) {
  // Without this file, the driver removes the directory.
  WriteFile(scratch_.path() / "keep", "").IgnoreError();
  child_.reset();
  scratch_.Keep();
  return Invalid(record_.name(), ": ", message,
                 " (log: ", (scratch_.path() / "toolchain.log").string(), ")");
}

absl::StatusOr<json> Toolchain::Call(const json& request,
                                     absl::Duration timeout,
                                     std::string_view stage, int64_t done,
                                     int64_t total) {
  // If the process has ended, Receive reports it.
  child_->link()
      .Send(request.dump(-1, ' ', false, json::error_handler_t::replace))
      .IgnoreError();
  const absl::Time deadline = absl::Now() + timeout;
  while (true) {
    KILN_RETURN_IF_ERROR(ReportProgress(progress_, stage, done, total));
    const absl::StatusOr<std::string> message =
        child_->link().Receive(absl::Milliseconds(200));
    if (absl::IsDeadlineExceeded(message.status())) {
      if (absl::Now() < deadline) continue;
      return Abort(
          absl::StrCat("timed out after ", absl::FormatDuration(timeout)));
    }
    if (!message.ok())
      return Abort(absl::StrCat("bin/python ", child_->End(absl::Seconds(10))));
    json reply = json::parse(*message, nullptr, /*allow_exceptions=*/false);
    if (!reply.is_object()) return Abort("its reply is not a JSON object");
    if (reply.contains("error")) return Abort(reply.value("error", ""));
    KILN_RETURN_IF_ERROR(ReportProgress(progress_, stage, done + 1, total));
    return reply;
  }
}

absl::Status Toolchain::CompileSubgraph(const SubgraphRequest& request,
                                        format::Delegate& delegate) {
  const fs::path directory = GetSubgraphDirectory(request.index);
  const std::string stem = directory.filename();
  KILN_RETURN_IF_ERROR(
      WriteFile(directory / (stem + "_kiln.onnx"), request.onnx));
  json call = DescribeTensors(delegate);
  call.update({{"command", "compile"},
               {"index", request.index},
               {"chip", record_.chip()},
               {"vendor_quantizes", request.vendor_quantizes},
               {"optimization_level", request.optimization_level}});
  KILN_ASSIGN_OR_RETURN(const json reply,
                        Call(call, request.timeout,
                             absl::StrCat("Compiling with ", record_.name()),
                             request.index, request.count));
  const auto misplaced =
      reply.value("misplaced_layers", std::vector<std::string>());
  if (!misplaced.empty() && !request.vendor_quantizes) {
    const size_t shown = std::min<size_t>(misplaced.size(), 3);
    return Abort(absl::StrCat(
        misplaced.size(), " of its layers did not stay in int8 on the NPU: ",
        absl::StrJoin(std::span(misplaced).first(shown), ", "),
        shown < misplaced.size() ? ", ..." : "",
        "; cut the model before them with --output-nodes"));
  }
  delegate.set_runner(record_.target());
  *delegate.mutable_toolchain() = record_;
  delegate.mutable_estimate()->set_seconds(reply.value("seconds", 0.0));
  delegate.mutable_estimate()->set_cycles(reply.value("cycles", int64_t{0}));
  const std::string model_name = reply.value("model", "");
  KILN_ASSIGN_OR_RETURN(*delegate.mutable_model(),
                        ReadFile(directory / model_name));
  delegate.add_files()->set_name(model_name);
  for (const auto& name : reply.value("files", std::vector<std::string>()))
    KILN_RETURN_IF_ERROR(AttachFile(directory / name, delegate));
  return AttachFile(directory / (stem + ".log"), delegate);
}

absl::Status Toolchain::LoadSubgraph(int index,
                                     const format::Delegate& delegate) {
  if (!loaded_.insert(index).second) return absl::OkStatus();
  for (const format::Delegate::File& file : delegate.files()) {
    KILN_RETURN_IF_ERROR(WriteFile(GetSubgraphDirectory(index) / file.name(),
                                   GetFileContents(delegate, file)));
  }
  json call = DescribeTensors(delegate);
  call.update({{"command", "load"}, {"index", index}});
  return Call(call, kLoadTimeout).status();
}

absl::Status Toolchain::SimulateSubgraph(int index,
                                         std::span<const TensorView> inputs,
                                         std::span<Tensor> outputs) {
  const fs::path directory = scratch_.path() / "tensors";
  for (size_t i = 0; i < inputs.size(); ++i) {
    KILN_RETURN_IF_ERROR(WriteFile(directory / absl::StrCat("input", i, ".npy"),
                                   NpyBytes(inputs[i])));
  }
  KILN_RETURN_IF_ERROR(
      Call({{"command", "run"}, {"index", index}}, kRunTimeout).status());
  for (size_t i = 0; i < outputs.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(
        const Tensor tensor,
        ReadNpy(directory / absl::StrCat("output", i, ".npy")));
    if (tensor.type() != DType::kFloat32 ||
        tensor.shape() != outputs[i].shape()) {
      return Abort(absl::StrCat("its simulator returned ",
                                ShapeText(tensor.shape()), " for output ", i,
                                ", not ", ShapeText(outputs[i].shape())));
    }
    std::ranges::copy(tensor.values<float>(),
                      outputs[i].values<float>().begin());
  }
  return absl::OkStatus();
}

}  // namespace kiln::npu
