#ifndef KILN_VISION_IO_JPEG_H_
#define KILN_VISION_IO_JPEG_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "vision/io/image_file.h"

namespace kiln {

bool IsJpeg(std::string_view bytes);

// Decodes with libjpeg, which unlike OpenCV tells of damage inside the file.
// `shrink` is given the upright size, and answers 1, 2, 4 or 8.
absl::StatusOr<ScaledImage> DecodeJpeg(
    std::string_view bytes, PixelFormat format,
    absl::FunctionRef<int(int width, int height)> shrink);

}  // namespace kiln

#endif  // KILN_VISION_IO_JPEG_H_
