#ifndef KILN_RUNTIME_EXECUTOR_MATRIX_PRODUCT_H_
#define KILN_RUNTIME_EXECUTOR_MATRIX_PRODUCT_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace kiln {

// The runtime's float MatMul outside any model, for row-major matrices of fixed
// sizes.
class MatrixProduct {
 public:
  static absl::StatusOr<MatrixProduct> Create(int64_t rows, int64_t depth,
                                              int64_t cols);
  MatrixProduct(MatrixProduct&&) noexcept;
  ~MatrixProduct();

  // The result lasts until the next call.
  const float* Run(const float* left, const float* right);

 private:
  struct State;

  explicit MatrixProduct(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_EXECUTOR_MATRIX_PRODUCT_H_
