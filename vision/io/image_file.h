#ifndef KILN_VISION_IO_IMAGE_FILE_H_
#define KILN_VISION_IO_IMAGE_FILE_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/format/metadata.pb.h"
#include "vision/core/image.h"

namespace kiln {

// Gives 8-bit BGR or RGB, turned upright as the EXIF orientation says. Alpha is
// dropped. A file that is damaged, cut short or over kMaxPixels is an error.
absl::StatusOr<Image> DecodeImage(std::string_view bytes,
                                  PixelFormat format = PixelFormat::kBgr);

struct ScaledImage {
  Image image;
  // The picture's own size, and how many of its pixels a side one of the
  // image's covers.
  int width = 0;
  int height = 0;
  int shrink = 1;
};

// The same, but a JPEG is decoded at a half, a quarter or an eighth of its size
// if that still fills its place in the contract's input. That is faster, and
// changes the pixels a little.
absl::StatusOr<ScaledImage> DecodeScaledImage(
    std::string_view bytes, const format::Preprocess& contract);

// DecodeImage from a file, which errors name. Also gives its hash if asked.
absl::StatusOr<Image> ReadImage(const std::filesystem::path& path,
                                std::string* sha256 = nullptr);

// `ending` is such as ".jpg" or ".png". `quality`, from 1 to 100, is a JPEG's.
absl::StatusOr<std::string> EncodeImage(const ImageView& image,
                                        const std::string& ending,
                                        int quality = 95);

// The name's ending chooses the format.
absl::Status WriteImage(const std::filesystem::path& path,
                        const ImageView& image);

// By the name's ending, in any case.
bool IsImageName(const std::filesystem::path& path);

// The images in a folder and all folders below it, sorted. Hidden and other
// files are passed over. May be empty.
absl::StatusOr<std::vector<std::filesystem::path>> ListImages(
    const std::filesystem::path& folder);

}  // namespace kiln

#endif  // KILN_VISION_IO_IMAGE_FILE_H_
