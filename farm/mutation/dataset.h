#ifndef KILN_FARM_MUTATION_DATASET_H_
#define KILN_FARM_MUTATION_DATASET_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/mutation/network.h"
#include "farm/mutation/random.h"

// Generated images. A cell holds clutter and at most one rectangle, whose class
// is the pair of the hues of its upper and lower halves.
namespace kiln::mutation {

inline constexpr int kNoObject = -1;

struct Cell {
  // Red, green and blue planes.
  std::array<uint8_t, kInputCount> pixels = {};
  int label = kNoObject;
  Box box = {};
};

// Such as "red_cyan". No name contains another.
std::string GetClassName(int label);

// The cells of `image_count` images, in row-major order within each. Every
// classifier's cell has an object.
std::vector<Cell> DrawCells(Task task, int image_count, Random& random);

// Writes one PPM file for each image into `directory`.
absl::Status WriteImages(Task task, std::span<const Cell> cells,
                         const std::filesystem::path& directory);

// Writes a COCO set or class directories, and returns the value for --data.
// With `has_unique_bytes`, even files with equal pixels differ.
absl::StatusOr<std::filesystem::path> WriteDataset(
    Task task, std::span<const Cell> cells,
    const std::filesystem::path& directory, bool has_unique_bytes);

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_DATASET_H_
