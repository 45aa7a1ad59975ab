#ifndef KILN_FARM_MUTATION_NETWORK_H_
#define KILN_FARM_MUTATION_NETWORK_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

// The suite's model: a perceptron with one hidden layer over a square cell of
// pixels. The classifier reads one cell, and the detector a grid of them. This
// implementation shares no code with Kiln's runtime, so it can be the oracle.
namespace kiln::mutation {

enum class Task : uint8_t { kDetector, kClassifier };

inline constexpr int kCellSide = 16;
inline constexpr int kCellArea = kCellSide * kCellSide;
inline constexpr int kInputCount = 3 * kCellArea;
inline constexpr int kHiddenCount = 48;
inline constexpr int kBoxValueCount = 4;
// So many that one class is a small part of the overall score.
inline constexpr int kClassCount = 30;
inline constexpr int kOutputCount = kBoxValueCount + kClassCount;

// The number of cells along each side of an image.
constexpr int GetGridSide(Task task) { return task == Task::kDetector ? 3 : 1; }
constexpr int GetCellCount(Task task) {
  return GetGridSide(task) * GetGridSide(task);
}

// Center x, center y, width and height, in pixels of the cell.
using Box = std::array<float, kBoxValueCount>;
// Three planes.
using CellInput = std::array<float, kInputCount>;
using HiddenValues = std::array<float, kHiddenCount>;
using OutputValues = std::array<float, kOutputCount>;

// What to add to a Box in cell `cell_index` to get pixels of the image.
constexpr Box GetCellOrigin(int cell_index, int grid_side) {
  const int row = cell_index / grid_side;
  return {static_cast<float>(cell_index % grid_side * kCellSide),
          static_cast<float>(row * kCellSide), 0, 0};
}

// Trivially copyable: its bytes are the runner's model file.
struct Network {
  std::array<HiddenValues, kInputCount> hidden_weights;
  HiddenValues hidden_bias;
  // A box, and then the logit of each class.
  std::array<HiddenValues, kOutputCount> output_weights;
  OutputValues output_bias;
};

struct CellResult {
  Box box;
  std::array<float, kClassCount> scores;

  int GetBestClass() const {
    return static_cast<int>(std::ranges::max_element(scores) - scores.begin());
  }
};

inline HiddenValues ComputeHidden(const Network& network,
                                  const CellInput& input) {
  HiddenValues hidden = network.hidden_bias;
  for (int i = 0; i < kInputCount; ++i) {
    for (int h = 0; h < kHiddenCount; ++h)
      hidden[h] += input[i] * network.hidden_weights[i][h];
  }
  for (float& value : hidden) value = std::max(value, 0.0f);
  return hidden;
}

inline OutputValues ComputeOutputs(const Network& network,
                                   const HiddenValues& hidden) {
  OutputValues outputs = network.output_bias;
  for (int o = 0; o < kOutputCount; ++o) {
    for (int h = 0; h < kHiddenCount; ++h)
      outputs[o] += hidden[h] * network.output_weights[o][h];
  }
  return outputs;
}

inline float ComputeSigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

// The detector's scores are sigmoids, and the classifier's a softmax.
inline CellResult RunNetwork(const Network& network, Task task,
                             const CellInput& input) {
  const OutputValues outputs =
      ComputeOutputs(network, ComputeHidden(network, input));
  const auto logits = outputs.begin() + kBoxValueCount;
  CellResult result;
  std::copy(outputs.begin(), logits, result.box.begin());
  if (task == Task::kDetector) {
    std::transform(logits, outputs.end(), result.scores.begin(),
                   ComputeSigmoid);
    return result;
  }
  const float max_logit = *std::max_element(logits, outputs.end());
  float sum = 0;
  for (int c = 0; c < kClassCount; ++c)
    sum += result.scores[c] = std::exp(logits[c] - max_logit);
  for (float& score : result.scores) score /= sum;
  return result;
}

inline float ComputeIou(const Box& a, const Box& b) {
  float intersection = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const float a_half = a[axis + 2] / 2;
    const float b_half = b[axis + 2] / 2;
    intersection *=
        std::max(0.0f, std::min(a[axis] + a_half, b[axis] + b_half) -
                           std::max(a[axis] - a_half, b[axis] - b_half));
  }
  if (intersection == 0) return 0;
  return intersection / (a[2] * a[3] + b[2] * b[3] - intersection);
}

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_NETWORK_H_
