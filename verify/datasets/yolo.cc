#include "verify/datasets/yolo.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "base/typed_text.h"
#include "base/yaml.h"
#include "verify/datasets/pictures.h"
#include "vision/io/image_file.h"
#include "vision/presets/class_names.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// What the lines of a set's label files hold, and what is wanted of them.
struct LabelForm {
  Geometry geometry;
  // From `kpt_shape`: the points after each box, and the numbers in each.
  int keypoints = 0;
  int keypoint_size = 0;
};

// Takes the keypoints off the end of a line's numbers.
absl::StatusOr<std::vector<double>> TakeKeypoints(std::vector<double>& numbers,
                                                  const LabelForm& form) {
  std::vector<double> points;
  if (form.keypoints == 0) return points;
  KILN_REQUIRE(numbers.size() == 5 + form.keypoints * form.keypoint_size,
               "expected a class, a box and the ", form.keypoints,
               " keypoints of 'kpt_shape', found ", numbers.size(), " numbers");
  for (size_t i = 5; i < numbers.size(); i += form.keypoint_size) {
    const bool placed = numbers[i] >= 0 && numbers[i + 1] >= 0;
    points.insert(points.end(),
                  {numbers[i], numbers[i + 1],
                   form.keypoint_size == 3 ? numbers[i + 2] : placed});
  }
  KILN_REQUIRE(std::ranges::all_of(
                   points, [](double value) { return std::abs(value) <= 2; }),
               "keypoints must be fractions of the picture, 0 to 1");
  numbers.resize(5);
  return points;
}

// The box of "class x y width height", or of a class and a polygon's corners.
absl::StatusOr<LabelledBox> BoxOf(const std::vector<double>& numbers) {
  KILN_REQUIRE(numbers.size() >= 5 && numbers.size() % 2 == 1,
               "expected a class, x, y, width and height, found ",
               numbers.size(), " numbers");
  KILN_REQUIRE(numbers[0] >= 0 && numbers[0] < kMaxLabel &&
                   numbers[0] == std::floor(numbers[0]),
               "the class must be a whole number from 0");
  // Rounding puts boxes a little over the edge; Ultralytics allows as much.
  KILN_REQUIRE(
      std::all_of(numbers.begin() + 1, numbers.end(),
                  [](double value) { return value >= -0.01 && value <= 1.01; }),
      "coordinates must be fractions of the picture, 0 to 1");
  const int label = static_cast<int>(numbers[0]);
  if (numbers.size() == 5) {
    return LabelledBox{numbers[1] - numbers[3] / 2, numbers[2] - numbers[4] / 2,
                       numbers[3], numbers[4], label};
  }
  const auto extent = [&](size_t first) {
    std::pair range(numbers[first], numbers[first]);
    for (size_t i = first; i < numbers.size(); i += 2) {
      range = {std::min(range.first, numbers[i]),
               std::max(range.second, numbers[i])};
    }
    return range;
  };
  const auto [left, right] = extent(1);
  const auto [top, bottom] = extent(2);
  return LabelledBox{left, top, right - left, bottom - top, label};
}

absl::StatusOr<LabelledBox> ParseLabel(std::string_view line,
                                       const LabelForm& form) {
  std::vector<double> numbers;
  for (const auto word :
       absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
    KILN_REQUIRE(absl::SimpleAtod(word, &numbers.emplace_back()), "'",
                 word.substr(0, 40), "' is not a number");
  }
  KILN_ASSIGN_OR_RETURN(const auto keypoints, TakeKeypoints(numbers, form));
  KILN_ASSIGN_OR_RETURN(LabelledBox box, BoxOf(numbers));
  if (form.geometry == Geometry::kMasks) {
    KILN_REQUIRE(numbers.size() > 5, "masks need a polygon, and this is a box");
    box.outline = std::make_shared<Outline>(
        Outline{.polygons = {std::vector(numbers.begin() + 1, numbers.end())}});
  } else if (form.geometry == Geometry::kKeypoints) {
    KILN_REQUIRE(form.keypoints > 0,
                 "keypoints need a data.yaml with 'kpt_shape'");
    box.outline = std::make_shared<Outline>(Outline{.keypoints = keypoints});
  }
  return box;
}

absl::StatusOr<Dataset> ReadLabels(std::span<const fs::path> pictures,
                                   std::vector<std::string> names,
                                   const LabelForm& form) {
  Dataset dataset = {.labels = Dataset::Labels::kBoxes,
                     .samples = SamplesOf(pictures),
                     .class_names = std::move(names),
                     .numbered = true,
                     .relative_boxes = true};
  bool any = pictures.empty();
  for (Sample& sample : dataset.samples) {
    const fs::path folder = YoloLabelPath(sample.path.parent_path());
    const fs::path file =
        (folder.empty() ? sample.path.parent_path() : folder) /
        sample.path.filename().replace_extension(".txt");
    // A picture with no file has no objects.
    if (!Exists(file)) continue;
    any = true;
    KILN_ASSIGN_OR_RETURN(const auto lines, ReadLines(file));
    for (const auto& [number, text] : lines) {
      if (text.starts_with('#')) continue;
      const std::string place = absl::StrCat(file.string(), ":", number);
      KILN_ASSIGN_OR_RETURN(const LabelledBox box,
                            About(place, ParseLabel(text, form)));
      KILN_REQUIRE(
          dataset.class_names.empty() || box.label < dataset.class_names.size(),
          place, ": class ", box.label, " is past the ",
          dataset.class_names.size(), " that 'names' lists");
      sample.boxes.push_back(box);
    }
  }
  KILN_REQUIRE(
      any, pictures[0].parent_path().string(),
      ": no picture has a label file; images/NAME.jpg needs labels/NAME.txt");
  return dataset;
}

// One entry of `val`: a folder, or a file that lists pictures.
absl::StatusOr<std::vector<fs::path>> ListSplit(const fs::path& root,
                                                const std::string& entry) {
  fs::path path = root / PortablePath(entry);
  // Roboflow writes "../valid/images" for a folder beside the file, and
  // Ultralytics accepts that.
  if (!Exists(path) && entry.starts_with("../")) path = root / entry.substr(3);
  if (Ending(path) != ".txt") return ListImages(path);
  KILN_ASSIGN_OR_RETURN(const auto lines, ReadLines(path));
  std::vector<fs::path> pictures;
  for (const TextLine& line : lines) {
    pictures.push_back(path.parent_path() / PortablePath(line.text));
  }
  return pictures;
}

absl::StatusOr<Dataset> ParseYaml(const YAML::Node& yaml,
                                  const fs::path& folder, Geometry geometry) {
  KILN_REQUIRE(yaml.IsMap(), "expected the keys 'val' and 'names'");
  const std::vector<std::string> known = {
      "path",    "train",     "val",       "test",     "minival",
      "names",   "nc",        "channels",  "download", "roboflow",
      "license", "kpt_shape", "kpt_names", "flip_idx"};
  std::set<std::string> seen;
  for (const auto& entry : yaml) {
    KILN_RETURN_IF_ERROR(CheckKey(entry.first.Scalar(), known));
    KILN_REQUIRE(seen.insert(entry.first.Scalar()).second, "'",
                 entry.first.Scalar(), "' is given twice");
  }
  LabelForm form = {geometry};
  if (const YAML::Node shape = yaml["kpt_shape"]) {
    if (shape.IsSequence() && shape.size() == 2) {
      form.keypoints = shape[0].as<int>(0);
      form.keypoint_size = shape[1].as<int>(0);
    }
    KILN_REQUIRE(form.keypoints > 0 && form.keypoints < kMaxLabel &&
                     (form.keypoint_size == 2 || form.keypoint_size == 3),
                 "'kpt_shape' must be like [17, 3]");
  }
  const YAML::Node val = yaml["val"];
  KILN_REQUIRE(val && (val.IsScalar() || val.IsSequence()),
               "'val' must name the folder of pictures to score");
  KILN_ASSIGN_OR_RETURN(auto names, ReadUltralyticsNames(yaml["names"]));

  // `path` often names the place where the set was made.
  fs::path root = folder;
  if (yaml["path"] && IsFolder(folder / PortablePath(yaml["path"].Scalar()))) {
    root /= PortablePath(yaml["path"].Scalar());
  }
  std::vector<fs::path> pictures;
  const std::vector<std::string> entries =
      val.IsScalar() ? std::vector{val.Scalar()}
                     : val.as<std::vector<std::string>>();
  for (const std::string& entry : entries) {
    KILN_ASSIGN_OR_RETURN(const auto more, ListSplit(root, entry));
    pictures.append_range(more);
  }
  KILN_ASSIGN_OR_RETURN(Dataset dataset,
                        ReadLabels(pictures, std::move(names), form));
  dataset.split = "val: " + absl::StrJoin(entries, ", ");
  return dataset;
}

}  // namespace

absl::StatusOr<Dataset> LoadYoloYaml(const fs::path& path, Geometry geometry) {
  KILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  absl::StatusOr<Dataset> dataset;
  const absl::Status status = ReadYaml(text, [&](auto documents) {
    dataset = ParseYaml(documents.empty() ? YAML::Node() : documents[0],
                        path.parent_path(), geometry);
    return dataset.status();
  });
  KILN_RETURN_IF_ERROR(About(path.string(), status));
  return dataset;
}

fs::path YoloLabelPath(const fs::path& images) {
  std::error_code ignored;
  std::string text =
      (fs::absolute(images, ignored) / "").lexically_normal().string();
  const size_t at = text.rfind("/images/");
  return at == std::string::npos ? "" : text.replace(at + 1, 6, "labels");
}

absl::StatusOr<Dataset> LoadYoloFolder(const fs::path& images,
                                       Geometry geometry) {
  KILN_ASSIGN_OR_RETURN(const auto pictures, ListImages(images));
  return ReadLabels(pictures, {}, {geometry});
}

}  // namespace kiln
