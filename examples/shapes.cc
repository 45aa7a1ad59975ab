#include "examples/shapes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/status.h"
#include "opencv2/imgcodecs.hpp"
#include "opencv2/imgproc.hpp"

namespace kiln {
namespace {

enum Kind : uint8_t { kCircle, kSquare, kTriangle, kCross };
constexpr std::array kNames = {"circle", "square", "triangle", "cross"};
constexpr int kMaxPictures = 1'000'000;
constexpr int kMaxObjects = 5;

struct Object {
  Kind kind;
  cv::Rect box;
};

cv::Scalar Colour(cv::RNG& random, double low, double high) {
  cv::Scalar colour;
  for (int c = 0; c < 3; ++c) colour[c] = random.uniform(low, high);
  return colour;
}

cv::Point Anywhere(cv::RNG& random, cv::Size size) {
  return {random.uniform(0, size.width), random.uniform(0, size.height)};
}

// Soft blotches of middling colours, with scratches and specks.
cv::Mat Background(cv::RNG& random, cv::Size size) {
  cv::Mat blotches(5, 5, CV_8UC3);
  random.fill(blotches, cv::RNG::UNIFORM, 50, 170);
  cv::Mat picture;
  cv::resize(blotches, picture, size, 0, 0, cv::INTER_LINEAR_EXACT);
  for (int i = 0; i < 8; ++i) {
    const cv::Scalar colour = Colour(random, 0, 255);
    const cv::Point from = Anywhere(random, size);
    cv::line(picture, from, Anywhere(random, size), colour, 1, cv::LINE_AA);
    cv::circle(picture, Anywhere(random, size), 2, colour, cv::FILLED);
  }
  return picture;
}

// The corners of a shape that is about `radius` from its centre to its edge.
std::vector<cv::Point> Outline(Kind kind, cv::Point centre, double radius,
                               double turn) {
  static const std::vector<cv::Point2d> kArm = {
      {0.3, -0.3}, {1.0, -0.3}, {1.0, 0.3}};
  static const std::vector<cv::Point2d> kCorner = {{1.0, 0.0}};
  constexpr std::array kSymmetry = {32, 4, 3, 4};
  std::vector<cv::Point> corners;
  for (int i = 0; i < kSymmetry[kind]; ++i) {
    const double angle = turn + 2 * std::numbers::pi * i / kSymmetry[kind];
    const double x = radius * std::cos(angle);
    const double y = radius * std::sin(angle);
    for (const cv::Point2d& p : kind == kCross ? kArm : kCorner) {
      corners.push_back(centre + cv::Point(cvRound(p.x * x - p.y * y),
                                           cvRound(p.x * y + p.y * x)));
    }
  }
  return corners;
}

// Adds shapes that lie wholly inside the picture and clear of each other.
std::vector<Object> AddObjects(cv::RNG& random, cv::Mat& picture) {
  const cv::Rect frame({0, 0}, picture.size());
  const int wanted = random.uniform(2, kMaxObjects + 1);
  std::vector<Object> objects;
  for (int attempt = 0; attempt < 40 && objects.size() < wanted; ++attempt) {
    const auto kind = static_cast<Kind>(random.uniform(0, int{kNames.size()}));
    const cv::Point centre = Anywhere(random, picture.size());
    const double radius = random.uniform(14.0, 36.0);
    const std::vector<cv::Point> outline =
        Outline(kind, centre, radius, random.uniform(0.0, std::numbers::pi));
    const cv::Rect box = cv::boundingRect(outline);
    const auto touches = [&](const Object& o) {
      return !(o.box & box).empty();
    };
    if ((box & frame) != box || std::ranges::any_of(objects, touches)) continue;
    // One channel is brighter than any background, so every shape shows.
    cv::Scalar colour = Colour(random, 0, 255);
    colour[random.uniform(0, 3)] = 245;
    cv::fillPoly(picture, outline, colour, cv::LINE_AA);
    objects.push_back({kind, box});
  }
  return objects;
}

void AddNoise(cv::RNG& random, cv::Mat& picture) {
  cv::Mat noise(picture.size(), CV_16SC3);
  random.fill(noise, cv::RNG::UNIFORM, -8, 9);
  cv::add(picture, noise, picture, cv::noArray(), CV_8UC3);
}

}  // namespace

absl::Status WriteShapes(const std::filesystem::path& folder, int count,
                         uint32_t seed) {
  KILN_REQUIRE(count >= 1 && count <= kMaxPictures,
               "the number of pictures must be from 1 to ", kMaxPictures);
  const std::array sizes = {cv::Size(160, 120), cv::Size(120, 160),
                            cv::Size(160, 160)};
  std::mt19937_64 seeds(seed);
  std::vector<std::string> images;
  std::vector<std::string> annotations;
  for (int id = 1; id <= count; ++id) {
    cv::RNG random(seeds());
    cv::Mat picture = Background(random, sizes[id % sizes.size()]);
    for (const auto& [kind, box] : AddObjects(random, picture)) {
      annotations.push_back(absl::StrFormat(
          R"({"id": %d, "image_id": %d, "category_id": %d, )"
          R"("bbox": [%d, %d, %d, %d], "area": %d, "iscrowd": 0})",
          annotations.size() + 1, id, kind + 1, box.x, box.y, box.width,
          box.height, box.area()));
    }
    AddNoise(random, picture);
    const std::string name = absl::StrFormat("%07d.png", id);
    std::vector<uint8_t> png;
    KILN_REQUIRE(cv::imencode(".png", picture, png), name, ": cannot encode");
    KILN_RETURN_IF_ERROR(
        WriteFile(folder / "images" / name,
                  {reinterpret_cast<const char*>(png.data()), png.size()}));
    images.push_back(absl::StrFormat(
        R"({"id": %d, "file_name": "%s", "width": %d, "height": %d})", id, name,
        picture.cols, picture.rows));
  }
  std::vector<std::string> categories;
  for (const char* name : kNames) {
    categories.push_back(absl::StrFormat(R"({"id": %d, "name": "%s"})",
                                         categories.size() + 1, name));
  }
  return WriteFile(folder / "instances.json",
                   absl::StrFormat("{\"images\": [\n%s],\n\"annotations\": "
                                   "[\n%s],\n\"categories\": [\n%s]}\n",
                                   absl::StrJoin(images, ",\n"),
                                   absl::StrJoin(annotations, ",\n"),
                                   absl::StrJoin(categories, ",\n")));
}

}  // namespace kiln
