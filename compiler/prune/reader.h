#ifndef KILN_COMPILER_PRUNE_READER_H_
#define KILN_COMPILER_PRUNE_READER_H_

#include "Eigen/Core"
#include "runtime/format/tensor.h"

namespace kiln {

// A dense Conv, seen as a reader of channels: what its sums lose with each
// input channel, once the others stand in for it as best they can. This is the
// Optimal Brain Surgeon's rule, applied to every tap alike.
class Reader {
 public:
  // `covariance` is that of the input's channels; its lower triangle is read.
  Reader(const Tensor& weights, const Eigen::MatrixXf& covariance);

  // The squared error that losing `channel` adds to one pixel's sums.
  double Loss(int channel) const {
    return norms_[channel] / precision_(channel, channel);
  }

  // Zeroes the channel's weights and hands its work to the others.
  void Remove(int channel);

  // A row for each input channel; columns run over filters and their taps.
  Eigen::MatrixXf weights() const { return weights_.transpose(); }

 private:
  // A column for each input channel.
  Eigen::MatrixXf weights_;
  // Each column's sum of squares.
  Eigen::VectorXf norms_;
  // The inverse covariance of the channels that are left.
  Eigen::MatrixXf precision_;
};

}  // namespace kiln

#endif  // KILN_COMPILER_PRUNE_READER_H_
