#include "farm/mutation/model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "base/file.h"
#include "base/status.h"
#include "farm/mutation/random.h"
#include "onnx/defs/parser.h"

namespace kiln::mutation {
namespace {

// Training sees inputs and boxes less these means, which are then folded into
// the biases.
constexpr float kInputMean = 0.33f;
constexpr Box kBoxMean = {8, 8, 11, 11};

// One step of gradient descent on the squared error of the box and the binary
// cross-entropy of each class.
void TrainOnCell(const Cell& cell, float learning_rate, Network& network) {
  CellInput input = PreprocessCell(cell, {});
  for (float& value : input) value -= kInputMean;
  const HiddenValues hidden = ComputeHidden(network, input);
  const OutputValues outputs = ComputeOutputs(network, hidden);
  HiddenValues hidden_step = {};
  for (int o = 0; o < kOutputCount; ++o) {
    float error = 0;
    if (o >= kBoxValueCount) {
      error = ComputeSigmoid(outputs[o]) -
              (o - kBoxValueCount == cell.label ? 1.0f : 0.0f);
    } else if (cell.label != kNoObject) {
      error = 0.1f * (outputs[o] + kBoxMean[o] - cell.box[o]);
    }
    const float step = learning_rate * error;
    network.output_bias[o] -= step;
    for (int h = 0; h < kHiddenCount; ++h) {
      hidden_step[h] += step * network.output_weights[o][h];
      network.output_weights[o][h] -= step * hidden[h];
    }
  }
  for (int h = 0; h < kHiddenCount; ++h) {
    if (hidden[h] == 0) hidden_step[h] = 0;
    network.hidden_bias[h] -= hidden_step[h];
  }
  for (int i = 0; i < kInputCount; ++i) {
    for (int h = 0; h < kHiddenCount; ++h)
      network.hidden_weights[i][h] -= input[i] * hidden_step[h];
  }
}

void RoundValues(int bit_count, std::span<float* const> values) {
  float max_magnitude = 0;
  for (const float* value : values)
    max_magnitude = std::max(max_magnitude, std::abs(*value));
  if (max_magnitude == 0) return;
  const float scale =
      max_magnitude / static_cast<float>((1 << (bit_count - 1)) - 1);
  for (float* value : values) *value = std::round(*value / scale) * scale;
}

constexpr char kDetectorGraph[] = R"(
  <ir_version: 8, opset_import: ["" : 17]>
  detector (float[1, 3, $0, $0] images) => (float[1, $1, $2] output0)
  <int64[3] flat_shape = {1, -1, $2}> {
    sums = Conv<strides = [$3, $3]>(images, hidden_weights, hidden_bias)
    hidden = Relu(sums)
    box_grid = Conv(hidden, box_weights, box_bias)
    logit_grid = Conv(hidden, class_weights, class_bias)
    cell_boxes = Reshape(box_grid, flat_shape)
    logits = Reshape(logit_grid, flat_shape)
    boxes = Add(cell_boxes, cell_origins)
    scores = Sigmoid(logits)
    output0 = Concat<axis = 1>(boxes, scores)
  })";

constexpr char kClassifierGraph[] = R"(
  <ir_version: 8, opset_import: ["" : 17]>
  classifier (float[1, 3, $0, $0] images) => (float[1, $1] output0) {
    sums = Conv(images, hidden_weights, hidden_bias)
    hidden = Relu(sums)
    logit_grid = Conv(hidden, class_weights, class_bias)
    logits = Flatten(logit_grid)
    output0 = Softmax(logits)
  })";

void AddInitializer(const std::string& name, const std::vector<int64_t>& shape,
                    std::span<const float> values, onnx::ModelProto& model) {
  onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(onnx::TensorProto::FLOAT);
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  tensor.mutable_float_data()->Assign(values.begin(), values.end());
}

// Adds `prefix`_weights and `prefix`_bias, for `count` outputs from `first`.
void AddHead(const Network& network, const std::string& prefix, int first,
             int count, onnx::ModelProto& model) {
  std::vector<float> weights;
  for (int o = first; o < first + count; ++o)
    weights.append_range(network.output_weights[o]);
  AddInitializer(prefix + "_weights", {count, kHiddenCount, 1, 1}, weights,
                 model);
  AddInitializer(prefix + "_bias", {count},
                 std::span(network.output_bias).subspan(first, count), model);
}

void AddMetadata(Task task, onnx::ModelProto& model) {
  const auto add_property = [&](const char* key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  };
  std::vector<std::string> names(kClassCount);
  for (int label = 0; label < kClassCount; ++label)
    names[label] = absl::StrCat(label, ": '", GetClassName(label), "'");
  add_property("task", task == Task::kDetector ? "detect" : "classify");
  add_property("stride", absl::StrCat(kCellSide));
  add_property("names", absl::StrCat("{", absl::StrJoin(names, ", "), "}"));
}

}  // namespace

CellInput PreprocessCell(const Cell& cell, const Preprocessing& preprocessing) {
  CellInput input;
  for (int c = 0; c < 3; ++c) {
    const int plane = preprocessing.is_bgr ? 2 - c : c;
    for (int i = 0; i < kCellArea; ++i) {
      const float level = cell.pixels[plane * kCellArea + i];
      input[c * kCellArea + i] =
          (level - preprocessing.mean[c]) / preprocessing.deviation[c];
    }
  }
  return input;
}

Network TrainNetwork() {
  constexpr int kImageCount = 1000;
  constexpr int kStepCount = 45'000;
  Random random(0);
  Network network = {};
  for (HiddenValues& weights : network.hidden_weights) {
    for (float& weight : weights) weight = random.DrawNormal(0.02f);
  }
  for (HiddenValues& weights : network.output_weights) {
    for (float& weight : weights) weight = random.DrawNormal(0.1f);
  }
  std::ranges::fill(std::span(network.output_bias).subspan(kBoxValueCount), -4);

  const std::vector<Cell> cells =
      DrawCells(Task::kDetector, kImageCount, random);
  for (int step = 0; step < kStepCount; ++step) {
    const float remaining = 1 - static_cast<float>(step) / kStepCount;
    TrainOnCell(cells[step % cells.size()], 0.03f * remaining, network);
  }

  for (const HiddenValues& weights : network.hidden_weights) {
    for (int h = 0; h < kHiddenCount; ++h)
      network.hidden_bias[h] -= kInputMean * weights[h];
  }
  for (int o = 0; o < kBoxValueCount; ++o)
    network.output_bias[o] += kBoxMean[o];
  return network;
}

void RoundWeights(int bit_count, Network& network) {
  std::vector<float*> values;
  for (int h = 0; h < kHiddenCount; ++h) {
    values.clear();
    for (HiddenValues& weights : network.hidden_weights)
      values.push_back(&weights[h]);
    RoundValues(bit_count, values);
  }
  for (HiddenValues& weights : network.output_weights) {
    values.clear();
    for (float& weight : weights) values.push_back(&weight);
    RoundValues(bit_count, values);
  }
}

absl::Status WriteOnnxModel(const Network& network, Task task,
                            bool has_metadata,
                            const std::filesystem::path& path) {
  const int grid_side = GetGridSide(task);
  const int cell_count = GetCellCount(task);
  const std::string text =
      task == Task::kDetector
          ? absl::Substitute(kDetectorGraph, grid_side * kCellSide,
                             kOutputCount, cell_count, kCellSide)
          : absl::Substitute(kClassifierGraph, kCellSide, kClassCount);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  KILN_REQUIRE(status.IsOK(), status.ErrorMessage());

  std::vector<float> values;
  for (int h = 0; h < kHiddenCount; ++h) {
    for (const HiddenValues& weights : network.hidden_weights)
      values.push_back(weights[h]);
  }
  AddInitializer("hidden_weights", {kHiddenCount, 3, kCellSide, kCellSide},
                 values, model);
  AddInitializer("hidden_bias", {kHiddenCount}, network.hidden_bias, model);
  AddHead(network, "class", kBoxValueCount, kClassCount, model);
  if (task == Task::kDetector) {
    AddHead(network, "box", 0, kBoxValueCount, model);
    values.clear();
    for (int i = 0; i < kBoxValueCount; ++i) {
      for (int cell = 0; cell < cell_count; ++cell)
        values.push_back(GetCellOrigin(cell, grid_side)[i]);
    }
    AddInitializer("cell_origins", {1, kBoxValueCount, cell_count}, values,
                   model);
  }
  if (has_metadata) AddMetadata(task, model);
  return WriteFile(path, model.SerializeAsString());
}

absl::Status WriteRunnerModel(Network network, Task task,
                              const std::filesystem::path& path) {
  RoundWeights(/*bit_count=*/8, network);
  std::string bytes(reinterpret_cast<const char*>(&network), sizeof(network));
  bytes += static_cast<char>(task);
  return WriteFile(path, bytes);
}

}  // namespace kiln::mutation
