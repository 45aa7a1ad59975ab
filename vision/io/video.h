#ifndef KILN_VISION_IO_VIDEO_H_
#define KILN_VISION_IO_VIDEO_H_

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "vision/core/image.h"

namespace kiln {

struct VideoFrame {
  // Upright. YUV with its space, as it was coded, where Kiln reads that layout,
  // and otherwise BGR.
  ImageView view;
  // Both count from the video's first frame.
  int64_t number = 0;
  double seconds = 0;
  // Keeps the pixels alive.
  std::shared_ptr<const void> memory;
};

// Frames, one at a time, in memory that does not grow with their number. Errors
// name the source.
class FrameSource {
 public:
  virtual ~FrameSource() = default;

  // Nothing after the last frame.
  virtual absl::StatusOr<std::optional<VideoFrame>> Next() = 0;
};

struct VideoOptions {
  // The frames from `start` and before `end`, in seconds.
  double start = 0;
  double end = std::numeric_limits<double>::infinity();
  // If not zero, only that many of them: those of UniformTemporalSubsample.
  int64_t samples = 0;
};

// For a source that states no rate.
inline constexpr int kAssumedFrameRate = 25;

// By the name's ending, in any case.
bool IsVideoName(const std::filesystem::path& path);

// Reads a file with FFmpeg: H.264, H.265 and others. Damage, a file that is cut
// short and a range with no frames are errors, given when they are reached.
absl::StatusOr<std::unique_ptr<FrameSource>> OpenVideo(
    const std::filesystem::path& path, const VideoOptions& options = {});

// Which of `frames` torchvision's uniform_temporal_subsample picks. With more
// samples than frames, some repeat.
absl::StatusOr<std::vector<int64_t>> UniformTemporalSubsample(int64_t frames,
                                                              int64_t samples);

}  // namespace kiln

#endif  // KILN_VISION_IO_VIDEO_H_
