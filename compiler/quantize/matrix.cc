#include "compiler/quantize/matrix.h"

#include "Eigen/Cholesky"
#include "Eigen/Core"

namespace kiln {
namespace {

// Eigen sees a row-major block as its column-major transpose.
using Turned =
    Eigen::Map<Eigen::MatrixXf, Eigen::Unaligned, Eigen::OuterStride<>>;

Turned Turn(Block block) {
  return {block.data, block.cols, block.rows,
          Eigen::OuterStride<>(block.stride)};
}

// Calls body(first, count) for fixed stretches of `size`.
void Split(int64_t size, int64_t stretch, ThreadPool& pool,
           absl::FunctionRef<void(int64_t, int64_t)> body) {
  pool.Run((size + stretch - 1) / stretch, [&](int64_t i, int) {
    body(i * stretch, std::min(stretch, size - i * stretch));
  });
}

}  // namespace

void Multiply(Block a, Block b, Block result, ThreadPool& pool) {
  Split(a.rows, 768, pool, [&](int64_t first, int64_t count) {
    Turn(result.Rows(first, count)).noalias() =
        Turn(b) * Turn(a.Rows(first, count));
  });
}

void MultiplyTransposed(Block a, Block b, Block result, ThreadPool& pool) {
  Split(a.cols, 96, pool, [&](int64_t first, int64_t count) {
    Turn(result.Rows(first, count)).noalias() =
        Turn(b) * Turn(a.Cols(first, count)).transpose();
  });
}

void Gram(Block a, Block result, ThreadPool& pool) {
  Split(a.cols, a.cols > 768 ? 192 : 96, pool,
        [&](int64_t first, int64_t count) {
          Turn(result.Rows(first, count).Cols(0, first + count)).noalias() =
              Turn(a.Cols(0, first + count)) *
              Turn(a.Cols(first, count)).transpose();
        });
}

bool Factor(Block lower) {
  Turned turned = Turn(lower);
  return Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>, Eigen::Upper>(turned).info() ==
         Eigen::Success;
}

void Solve(Block factor, Block b, ThreadPool& pool) {
  const Turned upper = Turn(factor);
  Split(b.cols, 96, pool, [&](int64_t first, int64_t count) {
    Turned part = Turn(b.Cols(first, count));
    upper.triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(part);
    upper.transpose()
        .triangularView<Eigen::Lower>()
        .solveInPlace<Eigen::OnTheRight>(part);
  });
}

}  // namespace kiln
