#include "verify/datasets/dataset.h"

#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/folder.h"
#include "base/status.h"
#include "base/typed_text.h"
#include "verify/datasets/coco.h"
#include "verify/datasets/pictures.h"
#include "verify/datasets/yolo.h"
#include "vision/io/image_file.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// Keypoints are scored by an object's area, which YOLO's labels do not give.
// This is Ultralytics' estimate.
constexpr double kPersonShareOfBox = 0.53;

// Each point has `stride` numbers, x and y first.
void ToPixels(std::vector<double>& points, int stride, int width, int height) {
  for (size_t i = 0; i < points.size(); i += stride) {
    points[i] *= width;
    points[i + 1] *= height;
  }
}

// Each line is a picture's path, which may hold spaces, and its class.
absl::StatusOr<Dataset> LoadLabelList(const fs::path& path) {
  KILN_ASSIGN_OR_RETURN(const auto lines, ReadLines(path));
  Dataset dataset = {.labels = Dataset::Labels::kClasses, .numbered = true};
  std::map<fs::path, int> listed;
  for (const auto& [number, text] : lines) {
    if (text.starts_with('#')) continue;
    constexpr std::string_view kSeparators = " \t,;";
    const size_t gap = text.find_last_of(kSeparators);
    const size_t end = text.find_last_not_of(kSeparators, gap);
    Sample sample = {.id = number};
    KILN_REQUIRE(gap != std::string::npos && end != std::string::npos &&
                     absl::SimpleAtoi(text.substr(gap + 1), &sample.label) &&
                     sample.label >= 0 && sample.label < kMaxLabel,
                 path.string(), ":", number,
                 ": expected a picture and the number of its class, such as "
                 "'cat.jpg 3'");
    sample.path = PortablePath(text.substr(0, end + 1));
    const auto [first, fresh] = listed.emplace(sample.path, number);
    KILN_REQUIRE(fresh, path.string(), ":", number, ": ", sample.path.string(),
                 " is already on line ", first->second);
    dataset.samples.push_back(std::move(sample));
  }
  if (dataset.samples.empty()) return dataset;
  const fs::path here = path.parent_path();
  const fs::path folder = FolderHolding(
      dataset.samples[0].path,
      {{here, here / path.stem(), here / "images", here / "val"}});
  for (Sample& sample : dataset.samples) sample.path = folder / sample.path;
  return dataset;
}

// Class folders, numbered by name as torchvision's ImageFolder does, if every
// picture is in one of several. Otherwise pictures with no labels.
absl::StatusOr<Dataset> LoadPictures(const fs::path& folder) {
  KILN_ASSIGN_OR_RETURN(const auto pictures, ListImages(folder));
  Dataset dataset = {.samples = SamplesOf(pictures)};
  std::map<std::string, std::vector<Sample*>> classes;
  for (Sample& sample : dataset.samples) {
    const fs::path inside = sample.path.lexically_relative(folder);
    if (!inside.has_parent_path()) return dataset;
    classes[inside.begin()->string()].push_back(&sample);
  }
  if (classes.size() < 2) return dataset;
  dataset.labels = Dataset::Labels::kClasses;
  for (const auto& [name, samples] : classes) {
    for (Sample* sample : samples) sample->label = dataset.class_names.size();
    dataset.class_names.push_back(name);
  }
  return dataset;
}

absl::StatusOr<Dataset> LoadFolder(const fs::path& folder, Geometry geometry) {
  for (const char* name : {"data.yaml", "dataset.yaml"}) {
    if (Exists(folder / name)) return LoadYoloYaml(folder / name, geometry);
  }
  for (const fs::path& images :
       {folder / "images/val", folder / "images", folder}) {
    if (IsFolder(images) && IsFolder(YoloLabelPath(images)))
      return LoadYoloFolder(images, geometry);
  }
  return LoadPictures(folder);
}

absl::StatusOr<Dataset> LoadAny(const fs::path& path, Geometry geometry) {
  if (IsFolder(path)) return LoadFolder(path, geometry);
  const std::string ending = Ending(path);
  if (ending == ".json") return LoadCoco(path, geometry);
  if (ending == ".yaml" || ending == ".yml")
    return LoadYoloYaml(path, geometry);
  return LoadLabelList(path);
}

}  // namespace

absl::StatusOr<Dataset> LoadDataset(const fs::path& path, Geometry geometry) {
  KILN_ASSIGN_OR_RETURN(Dataset dataset, LoadAny(path, geometry));
  KILN_REQUIRE(!dataset.samples.empty(), path.string(),
               ": the set holds no pictures");
  dataset.path = path;
  dataset.geometry = geometry;
  return dataset;
}

std::vector<LabelledBox> PixelBoxes(const Dataset& dataset,
                                    const Sample& sample, int width,
                                    int height) {
  std::vector<LabelledBox> boxes = sample.boxes;
  for (LabelledBox& box : boxes) {
    if (dataset.relative_boxes) {
      box.x *= width;
      box.y *= height;
      box.width *= width;
      box.height *= height;
      box.area = box.width * box.height;
    }
    if (!box.outline) continue;
    Outline outline = *box.outline;
    if (dataset.relative_boxes) {
      for (auto& polygon : outline.polygons)
        ToPixels(polygon, 2, width, height);
      ToPixels(outline.keypoints, 3, width, height);
    }
    if (!outline.polygons.empty())
      outline.mask = FillPolygons(outline.polygons, width, height);
    if (dataset.relative_boxes) {
      box.area = outline.keypoints.empty() ? outline.mask.Area()
                                           : kPersonShareOfBox * box.area;
    }
    box.outline = std::make_shared<Outline>(std::move(outline));
  }
  return boxes;
}

}  // namespace kiln
