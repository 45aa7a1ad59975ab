#include "verify/calibration/compile_model.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/status.h"
#include "compiler/compile.h"
#include "compiler/targets/target.h"
#include "npu/compile.h"
#include "verify/calibration/calibration_set.h"
#include "verify/evaluation/image_selection.h"
#include "verify/tuning/tune.h"

namespace kiln {
namespace {

absl::Status RecordOptions(const CompileRequest& request,
                           format::Provenance& provenance) {
  const CompileOptions& options = request.options;
  auto& recorded = *provenance.mutable_options();
  KILN_ASSIGN_OR_RETURN(const Target target, FindTarget(options.target));
  recorded["target"] = target.name();
  recorded["precision"] = kPrecisionNames[static_cast<int>(options.precision)];
  recorded["ranges"] = kRangeMethodNames[static_cast<int>(options.ranges)];
  if (request.max_drop) {
    recorded["max-drop"] = absl::StrCat(100 * *request.max_drop, "%");
  } else {
    recorded["caution"] = absl::StrCat(options.caution);
  }
  if (!request.model.toolchain.empty()) {
    recorded["quantizer"] =
        npu::kQuantizerNames[static_cast<int>(request.npu.quantizer)];
    recorded["toolchain-level"] = absl::StrCat(request.npu.optimization_level);
  }
  for (const auto& [pattern, precision] : options.overrides) {
    std::string& list = recorded["node-precision"];
    absl::StrAppend(&list, list.empty() ? "" : " ", EscapeNonUtf8(pattern), "=",
                    kPrecisionNames[static_cast<int>(precision)]);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Dataset>> LoadIfGiven(
    const std::filesystem::path& path) {
  if (path.empty()) return std::nullopt;
  return LoadDataset(path);
}

PixelGrid GridOf(const format::Preprocess& contract) {
  return {{contract.mean().begin(), contract.mean().end()},
          {contract.std().begin(), contract.std().end()}};
}

std::optional<RawSamples> RawSamplesOf(const CompileRequest& request,
                                       const format::Metadata& metadata) {
  if (!request.raw_calibration) return std::nullopt;
  const ContractRequest& flags = request.model.contract;
  if (!metadata.has_preprocess())
    return RawSamples{*request.raw_calibration, {flags.mean, flags.std}};
  return RawSamples{*request.raw_calibration, GridOf(metadata.preprocess())};
}

absl::StatusOr<CompiledModel> Quantize(const CompileRequest& request,
                                       const Source& source) {
  KILN_REQUIRE(!request.calibration.empty(),
               "quantizing needs --calib DIR with about 100 typical images; "
               "--precision float needs none");
  const Graph& graph = source.model.graph;
  CompiledModel compiled = {.metadata = source.metadata};
  format::Provenance& provenance = *compiled.metadata.mutable_provenance();
  KILN_RETURN_IF_ERROR(RecordOptions(request, provenance));
  KILN_ASSIGN_OR_RETURN(const auto evaluation,
                        LoadIfGiven(request.evaluation_set));
  KILN_ASSIGN_OR_RETURN(const auto tuning, LoadIfGiven(request.tuning_set));
  CompileOptions options = request.options;
  KILN_ASSIGN_OR_RETURN(
      const CalibrationSet set,
      CalibrationSet::Open(request.calibration, request.calibration_count,
                           DescribeTensors(graph, graph.inputs),
                           source.metadata, options,
                           RawSamplesOf(request, source.metadata)));
  for (const CalibrationSample& sample : set.samples) {
    provenance.add_calibration_sha256(sample.sha256);
    if (set.images) AddFingerprint(sample.thumbnail, provenance);
  }
  std::shared_ptr<const Model> float_model;
  if (source.metadata.has_decoder()) {
    KILN_ASSIGN_OR_RETURN(float_model, CompileFloatModel(source));
  }
  KILN_ASSIGN_OR_RETURN(
      compiled.findings,
      ReviewCalibration(set, set.images ? float_model : nullptr,
                        evaluation ? &*evaluation : nullptr, options));
  // Tensors that the user made need not lie on the contract's grid.
  if (set.images || set.raw) options.pixels = GridOf(set.contract);

  const std::string subject = request.model.path.string();
  if (!request.model.toolchain.empty()) {
    KILN_ASSIGN_OR_RETURN(
        compiled.bytes,
        About(subject, npu::CompileForNpu(
                           graph, compiled.metadata, set.AsCalibration(),
                           options, request.model.toolchain, request.npu)));
    return compiled;
  }
  if (tuning) {
    KILN_REQUIRE(
        float_model, subject,
        ": --max-drop needs results to score; give --preset or --decoder");
    KILN_ASSIGN_OR_RETURN(
        TunedModel tuned,
        About(subject,
              CompileWithinBudget(
                  graph, compiled.metadata, set.AsCalibration(), options,
                  {request.max_drop.value_or(0), *tuning, float_model})));
    compiled.bytes = std::move(tuned.bytes);
    compiled.tuning = std::move(tuned.summary);
  } else {
    float_model.reset();
    KILN_ASSIGN_OR_RETURN(
        compiled.bytes, About(subject, Compile(graph, compiled.metadata,
                                               set.AsCalibration(), options)));
  }
  if (evaluation && set.images) {
    KILN_ASSIGN_OR_RETURN(const auto model, Model::FromBytes(compiled.bytes));
    KILN_RETURN_IF_ERROR(ReviewRanges(*model, set, *evaluation, options.threads,
                                      compiled.findings));
  }
  return compiled;
}

absl::StatusOr<CompiledModel> CompileAsItIs(const CompileRequest& request,
                                            const Source& source) {
  KILN_REQUIRE(!request.max_drop && request.options.overrides.empty(),
               request.model.path.string(),
               ": --max-drop and --node-precision need a float model and an "
               "integer --precision");
  CompiledModel compiled = {.metadata = source.metadata};
  const bool has_scales =
      std::ranges::any_of(source.model.graph.values, &Value::quantized);
  (*compiled.metadata.mutable_provenance()->mutable_options())["precision"] =
      has_scales ? "as trained" : "float";
  KILN_ASSIGN_OR_RETURN(compiled.bytes,
                        About(request.model.path.string(),
                              Compile(source.model.graph, compiled.metadata, {},
                                      request.options)));
  return compiled;
}

}  // namespace

absl::StatusOr<CompiledModel> CompileModel(const CompileRequest& request) {
  KILN_REQUIRE(request.max_drop.has_value() != request.tuning_set.empty(),
               "--max-drop and --tune-data go together; give both");
  KILN_ASSIGN_OR_RETURN(const Source source, ImportSource(request.model));
  KILN_ASSIGN_OR_RETURN(const Target target,
                        FindTarget(request.options.target));
  if (request.model.toolchain.empty()) {
    KILN_REQUIRE(request.npu == npu::Options(),
                 "--quantizer, --toolchain-level and --toolchain-timeout need "
                 "--toolchain");
  } else {
    KILN_REQUIRE(!request.max_drop, "--max-drop does not apply to --toolchain");
    KILN_RETURN_IF_ERROR(
        About(request.model.path.string(),
              npu::CheckCompilable(source.model.graph, request.options)));
  }
  KILN_ASSIGN_OR_RETURN(CompiledModel compiled,
                        NeedsCalibration(source.model.graph, request.options)
                            ? Quantize(request, source)
                            : CompileAsItIs(request, source));
  if (target.memory_bytes() == 0) return compiled;
  KILN_ASSIGN_OR_RETURN(const auto model,
                        Model::FromBytes(compiled.bytes, {.isa = "reference"}));
  KILN_RETURN_IF_ERROR(About(
      request.model.path.string(),
      CheckMemory(target, WeightBytes(model->graph()) + model->arena_bytes())));
  return compiled;
}

}  // namespace kiln
