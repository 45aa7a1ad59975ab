#include "farm/mutation/dataset.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numbers>
#include <string_view>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/status.h"
#include "nlohmann/json.hpp"

namespace kiln::mutation {
namespace {

constexpr std::array kHueNames = {"red",  "yellow", "green",
                                  "cyan", "blue",   "magenta"};
constexpr int kHueCount = kHueNames.size();
static_assert(kClassCount == kHueCount * (kHueCount - 1));

using Color = std::array<float, 3>;

// The hue of the upper half, and the different hue of the lower half.
std::array<int, 2> GetHues(int label) {
  const int upper = label / (kHueCount - 1);
  return {upper, (upper + 1 + label % (kHueCount - 1)) % kHueCount};
}

// Neighboring hues overlap, so that even the best model makes some errors.
Color DrawColor(int hue, Random& random) {
  const float turns =
      (static_cast<float>(hue) + random.DrawNormal(0.2f)) / kHueCount;
  Color color;
  for (int c = 0; c < 3; ++c) {
    color[c] = 165 + 75 * std::cos(2 * std::numbers::pi_v<float> *
                                   (turns - static_cast<float>(c) / 3));
  }
  return color;
}

// How much of the pixel at `position` lies between `low` and `high`.
float ComputeCoverage(int position, float low, float high) {
  const auto start = static_cast<float>(position);
  return std::max(0.0f, std::min(start + 1, high) - std::max(start, low));
}

Cell DrawCell(bool has_object, Random& random) {
  Cell cell;
  std::array<Color, 2> colors = {};
  if (has_object) {
    cell.label = random.DrawInt(0, kClassCount - 1);
    cell.box = {random.DrawUniform(6.5f, 9.5f), random.DrawUniform(6.5f, 9.5f),
                random.DrawUniform(9, 13), random.DrawUniform(9, 13)};
    const auto [upper_hue, lower_hue] = GetHues(cell.label);
    colors = {DrawColor(upper_hue, random), DrawColor(lower_hue, random)};
  }
  constexpr int kBlockSide = 2;
  constexpr int kBlocksPerRow = kCellSide / kBlockSide;
  std::array<float, kInputCount / kBlockSide / kBlockSide> clutter;
  for (float& level : clutter) level = random.DrawUniform(10, 100);

  const auto [center_x, center_y, width, height] = cell.box;
  for (int i = 0; i < kInputCount; ++i) {
    const int channel = i / kCellArea;
    const int y = i / kCellSide % kCellSide;
    const int x = i % kCellSide;
    const float column =
        ComputeCoverage(x, center_x - width / 2, center_x + width / 2);
    const float upper =
        column * ComputeCoverage(y, center_y - height / 2, center_y);
    const float lower =
        column * ComputeCoverage(y, center_y, center_y + height / 2);
    const float background =
        clutter[i / kCellSide / kBlockSide * kBlocksPerRow + x / kBlockSide];
    cell.pixels[i] = static_cast<uint8_t>(
        upper * colors[0][channel] + lower * colors[1][channel] +
        (1 - upper - lower) * background + random.DrawUniform(-8, 8));
  }
  return cell;
}

std::string GetImageName(int image_index) {
  return absl::StrFormat("%05d.ppm", image_index);
}

// Unlike WriteFile, it does not sync: a run writes hundreds of these.
absl::Status WriteImage(Task task, std::span<const Cell> cells, int image_index,
                        const std::filesystem::path& directory,
                        bool has_unique_bytes) {
  const int grid_side = GetGridSide(task);
  const int side = grid_side * kCellSide;
  std::string bytes = absl::StrCat(
      "P6\n", has_unique_bytes ? absl::StrCat("# ", image_index, "\n") : "",
      side, " ", side, "\n255\n");
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const Cell& cell = cells[image_index * GetCellCount(task) +
                               y / kCellSide * grid_side + x / kCellSide];
      const int offset = y % kCellSide * kCellSide + x % kCellSide;
      for (int c = 0; c < 3; ++c)
        bytes += static_cast<char>(cell.pixels[c * kCellArea + offset]);
    }
  }
  std::error_code ignored;
  create_directories(directory, ignored);
  const std::filesystem::path path = directory / GetImageName(image_index);
  std::ofstream file(path, std::ios::binary);
  KILN_REQUIRE(file << bytes << std::flush, path.string(), ": cannot write");
  return absl::OkStatus();
}

std::string FormatCocoLabels(std::span<const Cell> cells) {
  constexpr int kGridSide = GetGridSide(Task::kDetector);
  constexpr int kCellCount = GetCellCount(Task::kDetector);
  nlohmann::json coco;
  for (int i = 0; i < std::ssize(cells); ++i) {
    const int image_index = i / kCellCount;
    if (i % kCellCount == 0) {
      coco["images"].push_back({{"id", image_index + 1},
                                {"file_name", GetImageName(image_index)},
                                {"width", kGridSide * kCellSide},
                                {"height", kGridSide * kCellSide}});
    }
    if (cells[i].label == kNoObject) continue;
    const auto [x, y, width, height] = cells[i].box;
    const Box origin = GetCellOrigin(i % kCellCount, kGridSide);
    coco["annotations"].push_back(
        {{"id", i + 1},
         {"image_id", image_index + 1},
         {"category_id", cells[i].label + 1},
         {"bbox",
          {origin[0] + x - width / 2, origin[1] + y - height / 2, width,
           height}}});
  }
  for (int label = 0; label < kClassCount; ++label) {
    coco["categories"].push_back(
        {{"id", label + 1}, {"name", GetClassName(label)}});
  }
  return coco.dump();
}

}  // namespace

std::string GetClassName(int label) {
  const auto [upper_hue, lower_hue] = GetHues(label);
  return absl::StrCat(kHueNames[upper_hue], "_", kHueNames[lower_hue]);
}

std::vector<Cell> DrawCells(Task task, int image_count, Random& random) {
  std::vector<Cell> cells;
  for (int i = 0; i < image_count * GetCellCount(task); ++i) {
    const bool has_object =
        task == Task::kClassifier || random.DrawInt(0, 2) > 0;
    cells.push_back(DrawCell(has_object, random));
  }
  return cells;
}

absl::Status WriteImages(Task task, std::span<const Cell> cells,
                         const std::filesystem::path& directory) {
  for (int i = 0; i < std::ssize(cells) / GetCellCount(task); ++i) {
    KILN_RETURN_IF_ERROR(
        WriteImage(task, cells, i, directory, /*has_unique_bytes=*/false));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::filesystem::path> WriteDataset(
    Task task, std::span<const Cell> cells,
    const std::filesystem::path& directory, bool has_unique_bytes) {
  for (int i = 0; i < std::ssize(cells) / GetCellCount(task); ++i) {
    const std::string subdirectory =
        task == Task::kDetector ? "images" : GetClassName(cells[i].label);
    KILN_RETURN_IF_ERROR(
        WriteImage(task, cells, i, directory / subdirectory, has_unique_bytes));
  }
  if (task == Task::kClassifier) return directory;
  const std::filesystem::path path = directory / "instances.json";
  KILN_RETURN_IF_ERROR(WriteFile(path, FormatCocoLabels(cells)));
  return path;
}

}  // namespace kiln::mutation
