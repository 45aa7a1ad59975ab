#include "compiler/prune/reader.h"

#include <cstdint>

#include "Eigen/Cholesky"

namespace kiln {

Reader::Reader(const Tensor& weights, const Eigen::MatrixXf& covariance) {
  const int64_t channels = covariance.rows();
  weights_ = Eigen::MatrixXf::Map(weights.values<float>().data(), channels,
                                  weights.size() / channels)
                 .transpose();
  norms_ = weights_.colwise().squaredNorm();
  precision_ =
      covariance.llt().solve(Eigen::MatrixXf::Identity(channels, channels));
}

void Reader::Remove(int channel) {
  const Eigen::VectorXf lost = weights_.col(channel);
  const Eigen::VectorXf column = precision_.col(channel);
  for (int c = 0; c < column.size(); ++c) {
    const float share = column[c] / column[channel];
    if (share == 0) continue;
    weights_.col(c) -= share * lost;
    norms_[c] = weights_.col(c).squaredNorm();
    precision_.col(c) -= share * column;
  }
  precision_.row(channel).setZero();
}

}  // namespace kiln
