#include "verify/metrics/output_error.h"

#include <algorithm>
#include <cmath>

namespace kiln {

void OutputError::Add(const TensorView& actual, const TensorView& reference) {
  OutputError sums;
  const auto add = [&](double value, double wanted) {
    const double error = value - wanted;
    sums.error_squares_ += error * error;
    sums.reference_squares_ += wanted * wanted;
    sums.max_abs_ = std::max(sums.max_abs_, std::abs(error));
  };
  if (actual.type == DType::kFloat32 && reference.type == DType::kFloat32) {
    const auto values = actual.values<float>();
    const auto wanted = reference.values<float>();
    for (size_t i = 0; i < values.size(); ++i) add(values[i], wanted[i]);
  } else {
    const Tensor values(actual);
    const Tensor wanted(reference);
    for (int64_t i = 0; i < values.size(); ++i)
      add(values.Get(i), wanted.Get(i));
  }
  Add(sums);
}

void OutputError::Add(const OutputError& other) {
  error_squares_ += other.error_squares_;
  reference_squares_ += other.reference_squares_;
  max_abs_ = std::max(max_abs_, other.max_abs_);
}

double OutputError::relative_rms() const {
  return error_squares_ == 0 ? 0
                             : std::sqrt(error_squares_ / reference_squares_);
}

}  // namespace kiln
