#ifndef KILN_VISION_IO_CAMERA_H_
#define KILN_VISION_IO_CAMERA_H_

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "vision/io/video.h"

// Frames that come from a camera, live or as it gave them.
namespace kiln {

// Whether it is a V4L2 device such as /dev/video0, or an rtsp:// address.
bool IsCameraName(std::string_view name);

// The name without any user, password or query, for results and errors.
std::string PublicName(std::string_view name);

// Reads BGR frames through OpenCV, timed by their arrival. Only `options.end`
// applies. A camera that cannot be opened or stops sending is an error.
absl::StatusOr<std::unique_ptr<FrameSource>> OpenCamera(
    const std::string& name, const VideoOptions& options = {});

// Whether the name ends in .nv12, .nv21, .i420, .yuyv or .yuv.
bool IsRawFramesName(const std::filesystem::path& path);

// Reads frames with no header or padding, of the size, format and space of
// `layout`.
absl::StatusOr<std::unique_ptr<FrameSource>> OpenRawFrames(
    const std::filesystem::path& path, const ImageView& layout);

}  // namespace kiln

#endif  // KILN_VISION_IO_CAMERA_H_
