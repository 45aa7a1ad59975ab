#ifndef KILN_COMPILER_CAFFE_TEST_LAYERS_H_
#define KILN_COMPILER_CAFFE_TEST_LAYERS_H_

#include <string>
#include <vector>

namespace kiln {

struct TestNet {
  std::string text, weights;
};

// A small net for each kind of layer. The input is 1x4x7x8, and the last output
// is y.
std::vector<TestNet> TestNets();

}  // namespace kiln

#endif  // KILN_COMPILER_CAFFE_TEST_LAYERS_H_
