#ifndef KILN_VERIFY_EVALUATION_THUMBNAIL_H_
#define KILN_VERIFY_EVALUATION_THUMBNAIL_H_

#include <array>
#include <cstdint>
#include <map>

#include "absl/functional/function_ref.h"
#include "vision/core/image.h"

namespace kiln {

// A picture's mean brightness in 16 x 16 cells. Resizing and recompressing
// barely change it.
using Thumbnail = std::array<uint8_t, 256>;

Thumbnail MakeThumbnail(const Image& image);

// Finds a near copy among many pictures.
class ThumbnailIndex {
 public:
  // The thumbnail must outlive the index.
  void Add(const Thumbnail& thumbnail, int number);
  // The number of a near copy that `accept` allows, or -1.
  int Find(const Thumbnail& thumbnail,
           absl::FunctionRef<bool(int number)> accept) const;

 private:
  std::multimap<int, std::pair<const Thumbnail*, int>> by_brightness_;
};

}  // namespace kiln

#endif  // KILN_VERIFY_EVALUATION_THUMBNAIL_H_
