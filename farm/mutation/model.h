#ifndef KILN_FARM_MUTATION_MODEL_H_
#define KILN_FARM_MUTATION_MODEL_H_

#include <array>
#include <filesystem>

#include "absl/status/status.h"
#include "farm/mutation/dataset.h"
#include "farm/mutation/network.h"

namespace kiln::mutation {

// The defaults are what the network was trained with.
struct Preprocessing {
  bool is_bgr = false;
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> deviation = {255, 255, 255};
};

CellInput PreprocessCell(const Cell& cell, const Preprocessing& preprocessing);

// Trains from a fixed seed, in about a second.
Network TrainNetwork();

// Rounds each layer's weights to signed integers of `bit_count` bits, with one
// scale for each hidden unit and for each output.
void RoundWeights(int bit_count, Network& network);

// With `has_metadata`, the file states its task and class names as an
// Ultralytics export does.
absl::Status WriteOnnxModel(const Network& network, Task task,
                            bool has_metadata,
                            const std::filesystem::path& path);

// The model file of the suite's runner, with weights of 8 bits.
absl::Status WriteRunnerModel(Network network, Task task,
                              const std::filesystem::path& path);

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_MODEL_H_
