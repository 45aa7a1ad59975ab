#ifndef KILN_COMPILER_QUANTIZE_MATRIX_H_
#define KILN_COMPILER_QUANTIZE_MATRIX_H_

#include <cstdint>

#include "base/thread_pool.h"
#include "hwy/aligned_allocator.h"

// The little dense linear algebra that the quantizer needs, over Eigen. Results
// depend on neither the number of threads nor the machine's caches.
namespace kiln {

// Part of a row-major matrix.
struct Block {
  float* data;
  int64_t rows, cols, stride;

  Block Rows(int64_t first, int64_t count) const {
    return {data + first * stride, count, cols, stride};
  }
  Block Cols(int64_t first, int64_t count) const {
    return {data + first, rows, count, stride};
  }
};

class Matrix {
 public:
  Matrix() : Matrix(0, 0) {}
  Matrix(int64_t rows, int64_t cols)
      : rows_(rows), cols_(cols), values_(rows * cols) {}

  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  float* operator[](int64_t row) { return values_.data() + row * cols_; }
  const float* operator[](int64_t row) const {
    return values_.data() + row * cols_;
  }
  // The functions below write only to the blocks that they say they do.
  Block all() const {
    return {const_cast<float*>(values_.data()), rows_, cols_, cols_};
  }

 private:
  int64_t rows_, cols_;
  // Eigen's order of operations follows alignment.
  hwy::AlignedVector<float> values_;
};

// result = a b.
void Multiply(Block a, Block b, Block result, ThreadPool& pool);
// result = a' b.
void MultiplyTransposed(Block a, Block b, Block result, ThreadPool& pool);
// The lower triangle of result = a' a.
void Gram(Block a, Block result, ThreadPool& pool);
// Replaces a lower triangle with its Cholesky factor. False if there is none.
bool Factor(Block lower);
// Replaces b with the x that solves (factor factor') x = b.
void Solve(Block factor, Block b, ThreadPool& pool);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_MATRIX_H_
