#ifndef KILN_COMPILER_QUANTIZE_QUANTIZER_H_
#define KILN_COMPILER_QUANTIZE_QUANTIZER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "compiler/quantize/mixer.h"
#include "compiler/quantize/options.h"
#include "compiler/quantize/stepper.h"

namespace kiln {

// Calibrates once, and then quantizes as often as asked.
class Quantizer {
 public:
  // Takes an optimized float graph. The other arguments must outlive the
  // result.
  static absl::StatusOr<std::unique_ptr<Quantizer>> Calibrate(
      Graph graph, const Calibration& calibration,
      const CompileOptions& options);

  // See Mixer for `caution`.
  absl::StatusOr<Graph> Quantize(double caution);

  const Target& target() const { return measured_.target; }

 private:
  Quantizer(const Calibration& calibration, const CompileOptions& options)
      : calibration_(calibration), options_(options), pool_(options.threads) {}

  const Calibration& calibration_;
  const CompileOptions& options_;
  ThreadPool pool_;
  Measurements measured_;
  std::unique_ptr<Stepper> exact_;
};

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_QUANTIZER_H_
