#include "compiler/compile.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "compiler/emit/emit.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/quantizer.h"

namespace kiln {

bool NeedsCalibration(const Graph& source, const CompileOptions& options) {
  return options.precision != Precision::kFloat &&
         std::ranges::none_of(source.values, &Value::quantized);
}

absl::StatusOr<std::string> Compile(const Graph& source,
                                    const format::Metadata& metadata,
                                    const Calibration& calibration,
                                    const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(Graph graph, Optimize(source));
  if (NeedsCalibration(source, options)) {
    KILN_ASSIGN_OR_RETURN(
        const auto quantizer,
        Quantizer::Calibrate(std::move(graph), calibration, options));
    KILN_ASSIGN_OR_RETURN(graph, quantizer->Quantize(options.caution));
  }
  return Emit(std::move(graph), metadata);
}

}  // namespace kiln
