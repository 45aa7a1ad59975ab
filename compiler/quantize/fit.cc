#include "compiler/quantize/fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace kiln {
namespace {

// Past this many inputs, the covariance takes too much memory and time.
constexpr int64_t kDeepest = 6144;

// Subtracts each column's mean, and gives the means.
std::vector<float> Centre(Matrix& matrix) {
  std::vector<double> sums(matrix.cols());
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    for (int64_t col = 0; col < matrix.cols(); ++col)
      sums[col] += matrix[row][col];
  }
  std::vector<float> means(sums.size());
  for (size_t col = 0; col < sums.size(); ++col)
    means[col] = sums[col] / matrix.rows();
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    for (int64_t col = 0; col < matrix.cols(); ++col)
      matrix[row][col] -= means[col];
  }
  return means;
}

// With few rows for its size, a covariance is trusted less against its
// diagonal.
bool FactorCovariance(Block x, float noise, Fit& fit, ThreadPool& pool) {
  const int64_t depth = x.cols;
  Matrix gram(depth, depth);
  Gram(x, gram.all(), pool);
  fit.factor = Matrix(depth, depth);
  for (float damping = 0.002f + 0.1f * depth / x.rows; damping < 1e3f;
       damping *= 10) {
    for (int64_t i = 0; i < depth; ++i) {
      for (int64_t j = 0; j <= i; ++j) {
        const auto [col, row] = std::minmax(fit.order[i], fit.order[j]);
        fit.factor[i][j] = gram[row][col] / x.rows;
      }
      fit.factor[i][i] = fit.factor[i][i] * (1 + damping) + noise;
    }
    if (Factor(fit.factor.all())) return true;
  }
  fit.factor = Matrix();
  return false;
}

void Correct(const Matrix& x, const Matrix& shortfall, int64_t train, Fit& fit,
             ThreadPool& pool) {
  const int64_t depth = x.cols();
  const int64_t outputs = shortfall.cols();
  Matrix change(depth, outputs);
  Matrix ordered(depth, outputs);
  MultiplyTransposed(x.all().Rows(0, train), shortfall.all().Rows(0, train),
                     change.all(), pool);
  for (int64_t i = 0; i < depth; ++i) {
    std::transform(change[fit.order[i]], change[fit.order[i]] + outputs,
                   ordered[i], [&](float sum) { return sum / train; });
  }
  Solve(fit.factor.all(), ordered.all(), pool);
  for (int64_t i = 0; i < depth; ++i)
    std::copy_n(ordered[i], outputs, change[fit.order[i]]);

  Matrix predicted(x.rows() - train, outputs);
  Multiply(x.all().Rows(train, predicted.rows()), change.all(), predicted.all(),
           pool);
  double agreement = 0;
  double power = 0;
  for (int64_t row = 0; row < predicted.rows(); ++row) {
    for (int64_t o = 0; o < outputs; ++o) {
      agreement += predicted[row][o] * shortfall[train + row][o];
      power += predicted[row][o] * predicted[row][o];
    }
  }
  if (!(agreement > 0 && power > 0)) return;
  const float trust = std::min(1.0, agreement / power);
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t o = 0; o < outputs; ++o)
      fit.weights[k][o] += trust * change[k][o];
  }
}

}  // namespace

Fit FitLayer(Matrix x, Matrix shortfall, Matrix weights, float noise,
             ThreadPool& pool) {
  const int64_t depth = x.cols();
  Fit fit{.weights = std::move(weights), .mean = Centre(x)};
  const std::vector<float> mean_shortfall = Centre(shortfall);
  fit.offset.assign(mean_shortfall.begin(), mean_shortfall.end());
  for (int64_t k = 0; k < depth; ++k) {
    for (size_t o = 0; o < fit.offset.size(); ++o)
      fit.offset[o] += static_cast<double>(fit.mean[k]) * fit.weights[k][o];
  }

  std::vector<float> energy(depth);
  for (int64_t row = 0; row < x.rows(); ++row) {
    for (int64_t k = 0; k < depth; ++k) energy[k] += x[row][k] * x[row][k];
  }
  fit.order.resize(depth);
  std::iota(fit.order.begin(), fit.order.end(), 0);
  std::ranges::stable_sort(fit.order, {}, [&](int k) { return energy[k]; });

  const int64_t train = x.rows() - x.rows() / 5;
  const bool factored =
      depth <= kDeepest &&
      FactorCovariance(x.all().Rows(0, train), noise, fit, pool);
  for (int64_t i = 0; i < depth; ++i) {
    fit.spread.push_back(
        factored ? fit.factor[i][i]
                 : std::sqrt(energy[fit.order[i]] / x.rows() + noise));
  }
  if (factored && train < x.rows()) Correct(x, shortfall, train, fit, pool);
  return fit;
}

}  // namespace kiln
