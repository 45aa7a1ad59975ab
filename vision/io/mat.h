#ifndef KILN_VISION_IO_MAT_H_
#define KILN_VISION_IO_MAT_H_

#include "opencv2/core.hpp"
#include "vision/core/image.h"

// Between Kiln's pictures and OpenCV's. Private to vision.
namespace kiln {

// The same memory, which must be RGB, BGR or grey.
inline cv::Mat MatOf(const ImageView& image) {
  return {image.height, image.width, CV_8UC(ChannelCount(image.format)),
          const_cast<uint8_t*>(image.data), static_cast<size_t>(image.stride)};
}

// Of an 8-bit BGR matrix.
inline ImageView ViewOf(const cv::Mat& bgr) {
  return {bgr.cols, bgr.rows, PixelFormat::kBgr, bgr.data,
          static_cast<int64_t>(bgr.step)};
}

// Turns a picture as an EXIF orientation, 1 to 8, says.
Image Upright(Image image, int orientation);

// Kiln reports failures itself, in one line.
void SilenceOpenCv();

}  // namespace kiln

#endif  // KILN_VISION_IO_MAT_H_
