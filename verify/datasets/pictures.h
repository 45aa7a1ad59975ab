#ifndef KILN_VERIFY_DATASETS_PICTURES_H_
#define KILN_VERIFY_DATASETS_PICTURES_H_

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "verify/datasets/dataset.h"

// What the readers of each format share.
namespace kiln {

// No model has more classes; a larger label is a mistake.
inline constexpr int kMaxLabel = 1'000'000;

// A path as labels spell it, perhaps written on Windows.
std::filesystem::path PortablePath(std::string text);

// The first of `folders` that holds `name`, or else the first of all.
std::filesystem::path FolderHolding(
    const std::filesystem::path& name,
    std::span<const std::filesystem::path> folders);

// Samples for pictures that have no ids of their own, in the order of the ids
// they get: as in Ultralytics, the file's stem, as a number if it is one. Where
// stems clash, the path.
std::vector<Sample> SamplesOf(std::span<const std::filesystem::path> pictures);

}  // namespace kiln

#endif  // KILN_VERIFY_DATASETS_PICTURES_H_
