#include "vision/core/image.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/status.h"

namespace kiln {
namespace {

int ChromaPlanes(PixelFormat format) {
  if (format == PixelFormat::kI420) return 2;
  return format == PixelFormat::kNv12 || format == PixelFormat::kNv21 ? 1 : 0;
}

int64_t Half(int64_t size) { return (size + 1) / 2; }

int64_t ChromaBytes(PixelFormat format, int64_t luma_bytes) {
  return Half(luma_bytes) * (format == PixelFormat::kI420 ? 1 : 2);
}

}  // namespace

void PreferHugePages(void* data, size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  if (bytes < 2 * kHugePage) return;
  if (std::align(kHugePage, kHugePage, data, bytes) != nullptr)
    madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

absl::Status CheckSize(int64_t width, int64_t height) {
  KILN_REQUIRE(width > 0 && height > 0,
               "a picture needs pixels, and cannot be ", width, "x", height);
  KILN_REQUIRE(width <= kMaxPixels / height, "a picture of ", width, "x",
               height, " is over the limit of ", kMaxPixels,
               " pixels; scale it down");
  return absl::OkStatus();
}

absl::Status CheckImage(const ImageView& view) {
  KILN_RETURN_IF_ERROR(CheckSize(view.width, view.height));
  KILN_REQUIRE(view.data != nullptr, "the frame has no pixels");
  KILN_REQUIRE(
      view.format <= PixelFormat::kYuyv && view.space <= YuvSpace::kBt709Full,
      "the frame's format is unknown");
  KILN_REQUIRE(view.stride >= RowBytes(view.format, view.width),
               "the frame's stride of ", view.stride,
               " bytes is shorter than its rows");
  KILN_REQUIRE(view.chroma_stride == 0 ||
                   view.chroma_stride >= ChromaBytes(view.format, view.width),
               "the frame's chroma stride of ", view.chroma_stride,
               " bytes is shorter than its rows");
  return absl::OkStatus();
}

ImageView WithPlanes(ImageView view) {
  const int planes = ChromaPlanes(view.format);
  if (planes == 0) return view;
  if (view.chroma_stride == 0) {
    view.chroma_stride = view.stride == view.width || planes == 2
                             ? ChromaBytes(view.format, view.stride)
                             : view.stride;
  }
  if (view.chroma[0] == nullptr) view.chroma[0] = view.row(view.height);
  if (planes == 2 && view.chroma[1] == nullptr)
    view.chroma[1] = view.chroma[0] + Half(view.height) * view.chroma_stride;
  return view;
}

int64_t ImageBytes(PixelFormat format, int64_t width, int64_t height) {
  return RowBytes(format, width) * height +
         ChromaPlanes(format) * ChromaBytes(format, width) * Half(height);
}

Image NewImage(int width, int height, PixelFormat format) {
  return {width, height, format, Pixels(ImageBytes(format, width, height))};
}

Image CopyImage(const ImageView& view) {
  Image image = NewImage(view.width, view.height, view.format);
  image.space = view.space;
  uint8_t* out = image.pixels.data();
  const auto copy = [&](const uint8_t* plane, int64_t stride, int64_t bytes,
                        int64_t rows) {
    for (int64_t y = 0; y < rows; ++y)
      out = std::copy_n(plane + y * stride, bytes, out);
  };
  copy(view.data, view.stride, RowBytes(view.format, view.width), view.height);
  const ImageView planes = WithPlanes(view);
  for (int p = 0; p < ChromaPlanes(view.format); ++p) {
    copy(planes.chroma[p], planes.chroma_stride,
         ChromaBytes(view.format, view.width), Half(view.height));
  }
  return image;
}

}  // namespace kiln
