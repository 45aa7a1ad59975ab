#ifndef KILN_COMPILER_TESTING_H_
#define KILN_COMPILER_TESTING_H_

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "base/testing.h"
#include "compiler/ir/text.h"
#include "runtime/session.h"

namespace kiln {

// A Conv line of the text form, with "same" padding.
inline std::string ConvText(int size, int stride = 1, int groups = 1) {
  const std::string window = absl::StrCat("{ size: ", size, " stride: ", stride,
                                          " dilation: 1 pad_before: ", size / 2,
                                          " pad_after: ", size / 2, " }");
  return absl::StrCat(" conv { rows ", window, " cols ", window,
                      " groups: ", groups, " }\n");
}

// A Map line that applies `function` to its inputs in order.
inline std::string MapText(std::string_view function, int inputs = 1) {
  std::string text =
      absl::StrCat(" map { formula { steps { function: ", function);
  for (int i = 0; i < inputs; ++i)
    absl::StrAppend(&text, " operands { reg: ", i, " }");
  return text + " } } }\n";
}

inline std::vector<Tensor> RandomInputs(const Graph& graph, uint32_t seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<Tensor> inputs;
  for (const ValueId id : graph.inputs) {
    for (float& x : inputs.emplace_back(DType::kFloat32, graph.values[id].shape)
                        .values<float>())
      x = normal(random);
  }
  return inputs;
}

inline std::vector<Tensor> RunFile(const std::string& bytes,
                                   std::span<const Tensor> inputs,
                                   const std::string& isa = "",
                                   int threads = 1) {
  const auto session =
      Must(Session::Create(Must(Model::FromBytes(bytes, {isa})), {threads}));
  CHECK_OK(session->Run(Views(inputs)));
  return {session->outputs().begin(), session->outputs().end()};
}

// The root-mean-square error, relative to the expected values' own.
inline double RelativeError(const Tensor& actual, const Tensor& expected) {
  CHECK(actual.shape() == expected.shape());
  double error = 0;
  double signal = 1e-30;
  for (int64_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual.Get(i) - expected.Get(i), 2);
    signal += std::pow(expected.Get(i), 2);
  }
  return std::sqrt(error / signal);
}

inline std::vector<std::string> OpNames(const Graph& graph) {
  std::vector<std::string> names(graph.nodes.size());
  std::ranges::transform(graph.nodes, names.begin(), OpName, &Node::op);
  return names;
}

}  // namespace kiln

#endif  // KILN_COMPILER_TESTING_H_
