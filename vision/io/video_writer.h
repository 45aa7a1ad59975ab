#ifndef KILN_VISION_IO_VIDEO_WRITER_H_
#define KILN_VISION_IO_VIDEO_WRITER_H_

#include <filesystem>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "vision/core/image.h"

namespace kiln {

// Writes H.264 to an .mp4, .mov or .mkv file, which appears only when it is
// finished. Errors name it.
class VideoWriter {
 public:
  static absl::StatusOr<std::unique_ptr<VideoWriter>> Create(
      const std::filesystem::path& path);
  ~VideoWriter();

  // The first frame, which is BGR like all, sets the size, rounded up to even
  // numbers. Times count from its own.
  absl::Status Write(const ImageView& bgr, double seconds);
  absl::Status Finish();

 private:
  struct State;

  explicit VideoWriter(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace kiln

#endif  // KILN_VISION_IO_VIDEO_WRITER_H_
