#ifndef KILN_VISION_CORE_IMAGE_H_
#define KILN_VISION_CORE_IMAGE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"

namespace kiln {

// 16384 x 16384, above any camera's picture.
inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

// 8 bits a channel. The numbers may be stored.
enum class PixelFormat : uint8_t {
  kRgb = 0,
  kBgr = 1,
  kGray = 2,
  // A plane of Y, and one of UV pairs, each for 2x2 pixels.
  kNv12 = 3,
  // The same with VU pairs.
  kNv21 = 4,
  // Planes of Y, U and V.
  kI420 = 5,
  // Y U Y V for each two pixels of a row.
  kYuyv = 6,
};

// What a YUV frame's numbers mean. Limited luma spans 16..235.
enum class YuvSpace : uint8_t {
  kUnknown,
  kBt601Limited,
  kBt601Full,
  kBt709Limited,
  kBt709Full,
};

inline bool IsYuv(PixelFormat format) { return format >= PixelFormat::kNv12; }

inline int ChannelCount(PixelFormat format) {
  return format == PixelFormat::kGray ? 1 : 3;
}

// The bytes in a row of the first plane.
inline int64_t RowBytes(PixelFormat format, int64_t width) {
  if (format == PixelFormat::kYuyv) return (width + 1) / 2 * 4;
  return IsYuv(format) ? width : width * ChannelCount(format);
}

// A picture in someone else's memory.
struct ImageView {
  int width = 0;
  int height = 0;
  PixelFormat format = PixelFormat::kBgr;
  const uint8_t* data = nullptr;
  // Bytes from one row to the next.
  int64_t stride = 0;
  // If unknown, a model's contract must say.
  YuvSpace space = YuvSpace::kUnknown;
  // The other planes. One that is null starts where the last one ends.
  std::array<const uint8_t*, 2> chroma = {};
  // Zero means as V4L2 lays them out: `stride`, halved for I420.
  int64_t chroma_stride = 0;

  const uint8_t* row(int64_t y) const { return data + y * stride; }
};

// Asks for huge pages for a large buffer. Page faults otherwise cost more than
// most transforms.
void PreferHugePages(void* data, size_t bytes);

// Leaves new elements unwritten, since a picture is about to be.
template <typename T>
struct UnfilledAllocator : std::allocator<T> {
  T* allocate(size_t count) {  // NOLINT(readability-identifier-naming)
    T* data = std::allocator<T>::allocate(count);
    PreferHugePages(data, count * sizeof(T));
    return data;
  }
  template <typename U>
  void construct(U* /*element*/) {}  // NOLINT(readability-identifier-naming)
  template <typename U>
  void construct(U* element,
                 const U& value) {  // NOLINT(readability-identifier-naming)
    *element = value;
  }
};
using Pixels = std::vector<uint8_t, UnfilledAllocator<uint8_t>>;

// A picture that owns its planes, which have no padding.
struct Image {
  int width = 0;
  int height = 0;
  PixelFormat format = PixelFormat::kBgr;
  Pixels pixels;
  YuvSpace space = YuvSpace::kUnknown;

  ImageView view() const {
    return {width, height, format, pixels.data(), RowBytes(format, width),
            space};
  }
  uint8_t* row(int64_t y) {
    return pixels.data() + y * RowBytes(format, width);
  }
};

// Refuses sizes outside 1 to kMaxPixels.
absl::Status CheckSize(int64_t width, int64_t height);

// Also refuses missing data, and strides that are shorter than their rows.
absl::Status CheckImage(const ImageView& view);

// The same view with `chroma` and `chroma_stride` spelled out.
ImageView WithPlanes(ImageView view);

// The bytes of a picture with no padding.
int64_t ImageBytes(PixelFormat format, int64_t width, int64_t height);

// Its pixels are yet to be written.
Image NewImage(int width, int height, PixelFormat format);

Image CopyImage(const ImageView& view);

}  // namespace kiln

#endif  // KILN_VISION_CORE_IMAGE_H_
