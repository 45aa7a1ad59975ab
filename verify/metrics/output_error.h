#ifndef KILN_VERIFY_METRICS_OUTPUT_ERROR_H_
#define KILN_VERIFY_METRICS_OUTPUT_ERROR_H_

#include "runtime/format/tensor.h"

namespace kiln {

// How far one output lies from the float model's, summed over any number of
// runs.
class OutputError {
 public:
  // The tensors have one shape.
  void Add(const TensorView& actual, const TensorView& reference);
  void Add(const OutputError& other);

  // The error's root mean square over the reference's.
  double relative_rms() const;
  double max_abs() const { return max_abs_; }

 private:
  double error_squares_ = 0;
  double reference_squares_ = 0;
  double max_abs_ = 0;
};

}  // namespace kiln

#endif  // KILN_VERIFY_METRICS_OUTPUT_ERROR_H_
