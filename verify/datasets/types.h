#ifndef KILN_VERIFY_DATASETS_TYPES_H_
#define KILN_VERIFY_DATASETS_TYPES_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "verify/datasets/outline.h"

namespace kiln {

// What objects are matched by: pycocotools' "bbox", "segm" and "keypoints".
enum class Geometry : uint8_t { kBoxes, kMasks, kKeypoints };

// In the order of Geometry.
inline constexpr std::array<const char*, 3> kGeometryNames = {"bbox", "segm",
                                                              "keypoints"};

// A box as COCO has it. Doubles, so that overlaps equal pycocotools'.
struct LabelledBox {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
  int label = 0;
  // Of a true box: the area that decides its size class, and whether it marks a
  // crowd.
  double area = 0;
  bool crowd = false;
  // Of a detected box.
  double score = 0;
  // Set unless the geometry is kBoxes.
  std::shared_ptr<const Outline> outline;
};

// For each sample of a dataset, the boxes detected in it.
using DetectedBoxes = std::vector<std::vector<LabelledBox>>;

// COCO's ids are numbers or strings.
using CocoId = std::variant<int64_t, std::string>;

struct Sample {
  std::filesystem::path path;
  CocoId id;
  // As the labels state it; zero if they do not.
  int width = 0;
  int height = 0;
  std::vector<LabelledBox> boxes;
  // For classification.
  int label = -1;
};

struct Dataset {
  enum class Labels : uint8_t { kNone, kBoxes, kClasses };

  std::filesystem::path path;
  Labels labels = Labels::kNone;
  Geometry geometry = Geometry::kBoxes;
  std::vector<Sample> samples;
  // By label. Empty if the labels are bare numbers.
  std::vector<std::string> class_names;
  // By label, for COCO. Empty means that a class's id is its label.
  std::vector<CocoId> category_ids;
  // Whether the labels themselves number the classes, as YOLO's do.
  bool numbered = false;
  // Whether boxes are in fractions of the picture, as YOLO's are.
  bool relative_boxes = false;
  // For a data.yaml, the entry that was read, such as "val: images/val2017".
  std::string split;
};

}  // namespace kiln

#endif  // KILN_VERIFY_DATASETS_TYPES_H_
