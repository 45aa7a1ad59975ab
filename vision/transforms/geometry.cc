#include "vision/transforms/geometry.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"
#include "opencv2/core.hpp"
#include "vision/core/placement.h"
#include "vision/io/mat.h"

namespace kiln::transforms {
namespace {

using Contract = format::Preprocess;

// The part of a picture that a rectangle covers. It may be empty.
ImageView Within(const ImageView& picture, int64_t left, int64_t top,
                 int64_t width, int64_t height) {
  const int x = std::clamp<int64_t>(left, 0, picture.width);
  const int y = std::clamp<int64_t>(top, 0, picture.height);
  const int across = std::clamp<int64_t>(left + width, x, picture.width) - x;
  const int down = std::clamp<int64_t>(top + height, y, picture.height) - y;
  if (across == 0 || down == 0) return {};
  return {across, down, picture.format,
          picture.row(y) + RowBytes(picture.format, x), picture.stride};
}

// Fills all of `image` but a part of it.
void FillAround(const ImageView& part, const Fill& fill, Image& image) {
  if (part.width == image.width && part.height == image.height) return;
  const ImageView whole = image.view();
  const int channels = ChannelCount(image.format);
  Pixels line(whole.stride);
  std::copy_n(fill.begin(), channels, line.begin());
  for (int64_t done = channels; done < whole.stride; done *= 2)
    std::copy_n(line.data(), std::min(done, whole.stride - done), &line[done]);
  const int64_t start = part.width == 0 ? 0 : part.data - whole.data;
  const int64_t top = start / whole.stride;
  const int64_t left = start % whole.stride;
  const int64_t right = left + RowBytes(image.format, part.width);
  for (int y = 0; y < image.height; ++y) {
    const bool covered = y >= top && y < top + part.height;
    std::copy_n(line.data(), covered ? left : right, image.row(y));
    std::copy_n(line.data(), whole.stride - right, image.row(y) + right);
  }
}

// `part` is of a picture that is being made.
void PutRow(const uint8_t* pixels, const ImageView& part, int y) {
  std::memcpy(const_cast<uint8_t*>(part.row(y)), pixels,
              RowBytes(part.format, part.width));
}

void ResizeInto(const ImageView& picture, Filter filter, const ImageView& out) {
  const ResizeShape shape = {{picture.width, out.width, 0, out.width},
                             {picture.height, out.height, 0, out.height},
                             ChannelCount(picture.format)};
  Resizer::Create(filter, shape)
      ->Run({picture, picture.format}, 0, out.height,
            [&](int y, const uint8_t* pixels) { PutRow(pixels, out, y); });
}

absl::StatusOr<Image> Window(const ImageView& picture, int64_t left,
                             int64_t top, int64_t width, int64_t height,
                             const Fill& fill) {
  KILN_ASSIGN_OR_RETURN(Image image, NewLike(picture, width, height));
  const ImageView to =
      Within(image.view(), -left, -top, picture.width, picture.height);
  FillAround(to, fill, image);
  const ImageView from = Within(picture, left, top, width, height);
  for (int y = 0; y < to.height; ++y) PutRow(from.row(y), to, y);
  return image;
}

}  // namespace

absl::Status CheckPicture(const ImageView& picture) {
  KILN_RETURN_IF_ERROR(CheckImage(picture));
  KILN_REQUIRE(!IsYuv(picture.format),
               "transforms take RGB, BGR or grey; call Convert first");
  return absl::OkStatus();
}

absl::StatusOr<Image> NewLike(const ImageView& picture, int64_t width,
                              int64_t height) {
  KILN_RETURN_IF_ERROR(CheckPicture(picture));
  KILN_RETURN_IF_ERROR(CheckSize(width, height));
  return NewImage(width, height, picture.format);
}

absl::StatusOr<Image> Hflip(const ImageView& picture) {
  KILN_ASSIGN_OR_RETURN(Image image,
                        NewLike(picture, picture.width, picture.height));
  cv::flip(MatOf(picture), MatOf(image.view()), 1);
  return image;
}

absl::StatusOr<Image> Vflip(const ImageView& picture) {
  KILN_ASSIGN_OR_RETURN(Image image,
                        NewLike(picture, picture.width, picture.height));
  const ImageView out = image.view();
  for (int y = 0; y < out.height; ++y)
    PutRow(picture.row(y), out, out.height - 1 - y);
  return image;
}

absl::StatusOr<Image> Crop(const ImageView& picture, int top, int left,
                           Size size, Fill fill) {
  return Window(picture, left, top, size.width, size.height, fill);
}

absl::StatusOr<Image> CenterCrop(const ImageView& picture, Size size) {
  KILN_RETURN_IF_ERROR(CheckSize(size.width, size.height));
  return Crop(picture, -CentredOffset(picture.height, size.height),
              -CentredOffset(picture.width, size.width), size);
}

absl::StatusOr<Image> Resize(const ImageView& picture, Size size,
                             Filter filter) {
  KILN_ASSIGN_OR_RETURN(Image image, NewLike(picture, size.width, size.height));
  ResizeInto(picture, filter, image.view());
  return image;
}

Size WithShortSide(const ImageView& picture, int side,
                   std::optional<int> max_size) {
  const auto [least, most] = std::minmax(picture.width, picture.height);
  int other = std::clamp<double>(1.0 * side * most / std::max(least, 1), 0,
                                 2.0 * kMaxPixels);
  if (max_size && other > std::max(*max_size, 0)) {
    side = static_cast<int>(1.0 * *max_size * side / other);
    other = *max_size;
  }
  return picture.width <= picture.height ? Size{other, side}
                                         : Size{side, other};
}

absl::StatusOr<Image> ResizedCrop(const ImageView& picture, int top, int left,
                                  Size crop, Size size, Filter filter) {
  KILN_RETURN_IF_ERROR(CheckPicture(picture));
  const ImageView part = Within(picture, left, top, crop.width, crop.height);
  if (part.width == crop.width && part.height == crop.height)
    return Resize(part, size, filter);
  KILN_ASSIGN_OR_RETURN(const Image padded, Crop(picture, top, left, crop));
  return Resize(padded.view(), size, filter);
}

absl::StatusOr<Image> Pad(const ImageView& picture, std::array<int, 4> padding,
                          Fill fill, PaddingMode mode) {
  std::array<int64_t, 4> wide;
  std::ranges::copy(padding, wide.begin());
  const auto [left, top, right, bottom] = wide;
  const int64_t width = picture.width + left + right;
  const int64_t height = picture.height + top + bottom;
  if (mode == PaddingMode::kConstant)
    return Window(picture, -left, -top, width, height, fill);
  KILN_ASSIGN_OR_RETURN(Image image, NewLike(picture, width, height));
  const ImageView kept = Within(picture, -left, -top, width, height);
  KILN_REQUIRE(kept.width > 0,
               "negative padding leaves nothing of the picture");
  for (int& side : padding) side = std::max(side, 0);
  cv::copyMakeBorder(MatOf(kept), MatOf(image.view()), padding[1], padding[3],
                     padding[0], padding[2],
                     mode == PaddingMode::kEdge      ? cv::BORDER_REPLICATE
                     : mode == PaddingMode::kReflect ? cv::BORDER_REFLECT_101
                                                     : cv::BORDER_REFLECT);
  return image;
}

absl::StatusOr<Image> Letterbox(const ImageView& picture, Size size, Fill fill,
                                Filter filter) {
  KILN_ASSIGN_OR_RETURN(Image image, NewLike(picture, size.width, size.height));
  Contract contract;
  contract.set_width(size.width);
  contract.set_height(size.height);
  contract.set_resize(Contract::LETTERBOX);
  const Placement place = Place(contract, picture.width, picture.height);
  const ImageView part =
      Within(image.view(), place.left, place.top, place.width, place.height);
  FillAround(part, fill, image);
  ResizeInto(picture, filter, part);
  return image;
}

}  // namespace kiln::transforms
