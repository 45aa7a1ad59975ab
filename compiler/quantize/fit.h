#ifndef KILN_COMPILER_QUANTIZE_FIT_H_
#define KILN_COMPILER_QUANTIZE_FIT_H_

#include <cstdint>
#include <vector>

#include "compiler/quantize/matrix.h"

namespace kiln {

// A layer's weights, refitted by least squares to the inputs it will really
// get.
struct Fit {
  // Inputs by outputs.
  Matrix weights;
  // Final weights w take the bias b + offset - mean' w.
  std::vector<float> mean;
  std::vector<double> offset;
  // The inputs from least to most variance, and the Cholesky factor of their
  // covariance in that order. The factor is empty for layers that are too deep.
  std::vector<int> order;
  Matrix factor;
  // The factor's diagonal: the spread of each input that earlier ones cannot
  // explain.
  std::vector<float> spread;
};

// Each row of `x` is what the layer sees at one pixel, and the same row of
// `shortfall` is what x * weights lacks of the true output. The last fifth of
// the rows is held out, to decide how much of the correction to believe.
// `noise` is a floor under each input's variance.
Fit FitLayer(Matrix x, Matrix shortfall, Matrix weights, float noise,
             ThreadPool& pool);

}  // namespace kiln

#endif  // KILN_COMPILER_QUANTIZE_FIT_H_
