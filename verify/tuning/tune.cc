#include "verify/tuning/tune.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "compiler/cost/cost_model.h"
#include "compiler/emit/emit.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/quantizer.h"
#include "verify/evaluation/evaluation.h"

namespace kiln {
namespace {

// Each rung values accuracy more than the one before, and so costs at least as
// much. The last spends 16 bits wherever they help at all.
constexpr double kCautions[] = {1.0 / 16, 1.0 / 4, 1, 4, 16, 64, 1e9};

// The pictures count, since this file has not yet been told that it was tuned
// on them. The reference has the model's own preprocessing: more bits cannot
// recover what other preprocessing loses.
absl::StatusOr<double> MeasureShareLost(const Graph& graph,
                                        const format::Metadata& metadata,
                                        const CompileOptions& options,
                                        const Budget& budget) {
  KILN_ASSIGN_OR_RETURN(const std::string bytes, Emit(graph, metadata));
  KILN_ASSIGN_OR_RETURN(const auto model, Model::FromBytes(bytes));
  KILN_ASSIGN_OR_RETURN(
      const Evaluation result,
      EvaluateCandidate({model}, {{budget.float_model}}, budget.data,
                        {options.threads, options.progress}));
  if (!result.accuracy) {
    KILN_REQUIRE(!result.agreement.empty() && result.agreement[0].value >= 0,
                 budget.data.path.string(),
                 ": the float model finds nothing there to tune on");
    return 1 - result.agreement[0].value;
  }
  const Drop& drop = result.accuracy->drop;
  KILN_REQUIRE(drop.reference > 0, budget.data.path.string(),
               ": the float model scores nothing there; check the labels, and "
               "use pictures that are not in --calib");
  return drop.drop / drop.reference;
}

}  // namespace

absl::StatusOr<TunedModel> CompileWithinBudget(const Graph& source,
                                               format::Metadata& metadata,
                                               const Calibration& calibration,
                                               const CompileOptions& options,
                                               const Budget& budget) {
  KILN_ASSIGN_OR_RETURN(Graph optimized, Optimize(source));
  KILN_ASSIGN_OR_RETURN(
      const auto quantizer,
      Quantizer::Calibrate(std::move(optimized), calibration, options));
  double least = 1;
  double cheapest = 0;
  for (const double caution : kCautions) {
    KILN_ASSIGN_OR_RETURN(Graph graph, quantizer->Quantize(caution));
    const double cycles =
        CostModel(quantizer->target()).EstimateGraphCycles(graph);
    if (cheapest == 0) cheapest = cycles;
    KILN_ASSIGN_OR_RETURN(const double lost,
                          MeasureShareLost(graph, metadata, options, budget));
    least = std::min(least, lost);
    if (lost > budget.max_drop) continue;
    for (const Sample& sample : budget.data.samples) {
      format::Provenance& provenance = *metadata.mutable_provenance();
      KILN_ASSIGN_OR_RETURN(
          const Image image,
          ReadSample(sample, *provenance.add_tuning_sha256()));
      AddFingerprint(MakeThumbnail(image), provenance);
    }
    KILN_ASSIGN_OR_RETURN(std::string bytes, Emit(std::move(graph), metadata));
    return TunedModel{
        std::move(bytes),
        absl::StrFormat(
            "lost %.2f%% of the float score on %d pictures, within %g%%, at an "
            "estimated %.2f times the cheapest mix's time",
            100 * lost, budget.data.samples.size(), 100 * budget.max_drop,
            cycles / cheapest)};
  }
  return absl::OutOfRangeError(absl::StrFormat(
      "no mix of precisions stays within --max-drop %g%% on %s: the best lost "
      "%.2f%%; raise the budget, or use --precision float",
      100 * budget.max_drop, budget.data.path.string(), 100 * least));
}

}  // namespace kiln
