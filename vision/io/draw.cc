#include "vision/io/draw.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "opencv2/imgproc.hpp"
#include "vision/core/color.h"
#include "vision/core/decode.h"
#include "vision/io/mat.h"

namespace kiln {
namespace {

// Dark enough to carry white text.
cv::Scalar ClassColor(int label) {
  static constexpr std::array<int, 8> kRgb = {0x1f62c4, 0xc2410c, 0x15803d,
                                              0xb91c5c, 0x6d28d9, 0x0e7490,
                                              0x8a6100, 0x475569};
  const int rgb = kRgb[label % kRgb.size()];
  return CV_RGB(rgb >> 16, rgb >> 8 & 255, rgb & 255);
}

// Writes a tag just above `corner`, moved inside the picture. Returns its
// height.
int DrawTag(cv::Mat& canvas, cv::Point corner, const format::Metadata& metadata,
            int label, float score) {
  std::string name = ClassName(metadata, label);
  if (!std::ranges::all_of(name, absl::ascii_isprint))
    name = std::to_string(label);
  const std::string text = absl::StrFormat("%s %.2f", name, score);
  const double scale =
      std::max(0.35, std::max(canvas.cols, canvas.rows) / 1400.0);
  const int weight = std::max(1, static_cast<int>(scale * 2));
  int descent = 0;
  const cv::Size size =
      cv::getTextSize(text, cv::FONT_HERSHEY_SIMPLEX, scale, weight, &descent) +
      cv::Size(4, 3);
  const int height = size.height + descent;
  const cv::Point at(std::max(0, std::min(corner.x, canvas.cols - size.width)),
                     std::max(0, corner.y - height));
  cv::rectangle(canvas, {at, cv::Size(size.width, height)}, ClassColor(label),
                cv::FILLED);
  cv::putText(canvas, text, at + cv::Point(2, size.height - 1),
              cv::FONT_HERSHEY_SIMPLEX, scale, cv::Scalar::all(255), weight,
              cv::LINE_AA);
  return height;
}

}  // namespace

Image DrawResults(const ImageView& picture, const Results& results,
                  const format::Metadata& metadata) {
  Image drawn = Convert(picture, PixelFormat::kBgr).value();
  cv::Mat canvas = MatOf(drawn.view());
  const int line = std::max(canvas.cols, canvas.rows) / 600 + 1;
  for (size_t i = 0; i < results.masks.size(); ++i) {
    const Mask& mask = results.masks[i];
    if (mask.pixels.empty()) continue;
    cv::Mat part = canvas({mask.left, mask.top, mask.width, mask.height});
    const cv::Mat tinted =
        part * 0.5 + ClassColor(results.detections[i].label) * 0.5;
    tinted.copyTo(part, cv::Mat(mask.pixels).reshape(1, mask.height));
  }
  for (size_t i = 0; i < results.keypoints.size(); ++i) {
    for (const auto& [x, y, score] : results.keypoints[i]) {
      if (score < 0.5f) continue;
      cv::circle(canvas, {cvRound(x), cvRound(y)}, 2 * line + 1,
                 cv::Scalar::all(255), cv::FILLED, cv::LINE_AA);
      cv::circle(canvas, {cvRound(x), cvRound(y)}, 2 * line,
                 ClassColor(results.detections[i].label), cv::FILLED,
                 cv::LINE_AA);
    }
  }
  // The best go on top.
  for (const auto& [box, score, label] :
       std::views::reverse(results.detections)) {
    const cv::Point corner(cvRound(box.left), cvRound(box.top));
    cv::rectangle(canvas, corner, {cvRound(box.right), cvRound(box.bottom)},
                  ClassColor(label), line);
    DrawTag(canvas, corner, metadata, label, score);
  }
  int bottom = 0;
  for (const auto& [label, score] : results.classes) {
    const int height = DrawTag(canvas, {0, bottom}, metadata, label, score);
    bottom = std::max(bottom, height) + height;
  }
  return drawn;
}

}  // namespace kiln
