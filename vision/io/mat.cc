#include "vision/io/mat.h"

#include <array>
#include <utility>

#include "opencv2/core/utils/logger.hpp"

namespace kiln {

Image Upright(Image image, int orientation) {
  if (orientation > 4) {
    Image turned = NewImage(image.height, image.width, image.format);
    cv::transpose(MatOf(image.view()), MatOf(turned.view()));
    image = std::move(turned);
  }
  // Around the vertical axis, both, and the horizontal one.
  constexpr std::array kFlips = {1, -1, 0};
  if (const int flip = (orientation - 1) % 4; flip > 0)
    cv::flip(MatOf(image.view()), MatOf(image.view()), kFlips[flip - 1]);
  return image;
}

void SilenceOpenCv() {
  cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
}

}  // namespace kiln
