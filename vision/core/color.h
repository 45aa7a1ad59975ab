#ifndef KILN_VISION_CORE_COLOR_H_
#define KILN_VISION_CORE_COLOR_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/format/metadata.pb.h"
#include "vision/core/image.h"
#include "vision/core/loops.h"

namespace kiln {

// A frame's rows as RGB, BGR or grey, converted as they are asked for. Each
// pixel takes the chroma that covers it. BT.601 of limited range, and grey, are
// OpenCV's bit for bit.
class RowReader {
 public:
  // The frame must have passed CheckImage, and know its space if it is YUV.
  // Such a frame is read as `color`, and any other as it is, unless `color` is
  // grey.
  RowReader(const ImageView& frame, PixelFormat color);

  PixelFormat format() const { return format_; }

  // Rows [first, end), which lie in `spare` if they had to be converted.
  ImageView Rows(int first, int end, Pixels& spare) const;

 private:
  ImageView frame_;
  PixelFormat format_;
  loops::YuvWeights weights_;
};

// Between any two formats. `space` is the result's, if that is YUV; chroma is
// then the mean of its pixels'.
absl::StatusOr<Image> Convert(const ImageView& picture, PixelFormat format,
                              YuvSpace space = YuvSpace::kUnknown);

PixelFormat FormatOf(const format::Preprocess::Camera& camera);
YuvSpace SpaceOf(const format::Preprocess::Camera& camera);

// Refuses a YUV frame that does not say what its numbers mean.
absl::Status CheckSpace(const ImageView& frame);

}  // namespace kiln

#endif  // KILN_VISION_CORE_COLOR_H_
