#include "verify/evaluation/thumbnail.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace kiln {
namespace {

constexpr int kSide = 16;
// In levels of 255: for any one cell, and for the mean.
constexpr int kCellTolerance = 10;
constexpr int kMeanTolerance = 2;

int Brightness(const Thumbnail& thumbnail) {
  return std::reduce(thumbnail.begin(), thumbnail.end(), 0) / thumbnail.size();
}

}  // namespace

Thumbnail MakeThumbnail(const Image& image) {
  const ImageView view = image.view();
  const int channels = ChannelCount(view.format);
  const auto stretch = [](int64_t cell, int64_t size) {
    const int64_t first = cell * size / kSide;
    return std::pair(first, std::max(first + 1, (cell + 1) * size / kSide));
  };
  Thumbnail thumbnail;
  for (int cell = 0; cell < thumbnail.size(); ++cell) {
    const auto [top, bottom] = stretch(cell / kSide, view.height);
    const auto [left, right] = stretch(cell % kSide, view.width);
    int64_t sum = 0;
    for (int64_t y = top; y < bottom; ++y) {
      const uint8_t* row = view.data + y * view.stride;
      sum = std::accumulate(row + left * channels, row + right * channels, sum);
    }
    thumbnail[cell] = sum / ((bottom - top) * (right - left) * channels);
  }
  return thumbnail;
}

void ThumbnailIndex::Add(const Thumbnail& thumbnail, int number) {
  by_brightness_.emplace(Brightness(thumbnail), std::pair(&thumbnail, number));
}

int ThumbnailIndex::Find(const Thumbnail& thumbnail,
                         absl::FunctionRef<bool(int number)> accept) const {
  const int brightness = Brightness(thumbnail);
  const auto end = by_brightness_.upper_bound(brightness + kMeanTolerance);
  for (auto it = by_brightness_.lower_bound(brightness - kMeanTolerance);
       it != end; ++it) {
    const auto [other, number] = it->second;
    if (std::ranges::equal(
            thumbnail, *other,
            [](int a, int b) { return std::abs(a - b) <= kCellTolerance; }) &&
        accept(number)) {
      return number;
    }
  }
  return -1;
}

}  // namespace kiln
