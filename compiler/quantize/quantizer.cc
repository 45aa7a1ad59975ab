#include "compiler/quantize/quantizer.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "base/status.h"
#include "compiler/quantize/fit_weights.h"
#include "compiler/quantize/histograms.h"
#include "compiler/quantize/sensitivity.h"

namespace kiln {
namespace {

absl::Status CheckBits(const Domains& domains, const Target& target) {
  for (const Precision precision : domains.precisions) {
    if (precision == Precision::kFloat) continue;
    const int activations = precision == Precision::kInt16 ? 16 : 8;
    const int weights = precision == Precision::kW4A8 ? 4 : activations;
    KILN_REQUIRE(
        std::ranges::contains(target.weight_bits(), weights) &&
            std::ranges::contains(target.activation_bits(), activations),
        "target ", target.name(), " has no layers with ", weights,
        "-bit weights; change --precision or --node-precision");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Quantizer>> Quantizer::Calibrate(
    Graph graph, const Calibration& calibration,
    const CompileOptions& options) {
  KILN_REQUIRE(calibration.count > 0,
               "integer precision needs calibration data; give --calib DIR, or "
               "use --precision float");
  auto quantizer = absl::WrapUnique(new Quantizer(calibration, options));
  ThreadPool& pool = quantizer->pool_;
  Measurements& measured = quantizer->measured_;
  KILN_ASSIGN_OR_RETURN(measured.target, FindTarget(options.target));
  KILN_ASSIGN_OR_RETURN(measured.domains,
                        FindDomains(std::move(graph), options));
  KILN_RETURN_IF_ERROR(CheckBits(measured.domains, measured.target));
  KILN_ASSIGN_OR_RETURN(
      quantizer->exact_,
      Stepper::Create(measured.domains.graph, pool.threads()));
  Stepper& exact = *quantizer->exact_;
  KILN_RETURN_IF_ERROR(exact.PrepareAll());
  {
    KILN_ASSIGN_OR_RETURN(
        const std::vector<Histogram> histograms,
        CollectHistograms(measured.domains, exact, calibration, pool,
                          options.progress));
    measured.facts = ChooseRanges(measured.domains, histograms, measured.target,
                                  options, pool);
  }
  measured.tie_breaker = TieBreaker(options.pixels);
  KILN_ASSIGN_OR_RETURN(
      measured.sensitivity,
      MeasureSensitivity(measured.domains, measured.facts, measured.target,
                         exact, calibration, pool, options.progress));
  return quantizer;
}

absl::StatusOr<Graph> Quantizer::Quantize(double caution) {
  const Mixer mixer(measured_, caution);
  return FitWeights(measured_.domains, *exact_, mixer.TypedGraph(),
                    std::bind_front(&Mixer::ChooseGrid, &mixer), calibration_,
                    pool_, options_.progress);
}

}  // namespace kiln
