#ifndef KILN_VISION_TRANSFORMS_WARP_LOOPS_H_
#define KILN_VISION_TRANSFORMS_WARP_LOOPS_H_

#include <array>
#include <cstdint>

namespace kiln::transforms::loops {

struct Warp {
  // Where it reads: x is (m[0] x + m[1] y + m[2]) / (m[6] x + m[7] y + 1), and
  // y likewise.
  std::array<double, 8> m = {};
  // On each axis: 1 for the nearest pixel, 2 for bilinear and 4 for bicubic.
  int taps = 1;
  // Whether to round positions as Pillow's 16.16 fixed point does.
  bool fixed = false;
  // The picture, whose memory has at least four bytes.
  const uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  int channels = 0;
  int stride = 0;
  // A byte for each channel, the first lowest.
  uint32_t fill = 0;
};

void WarpRow(const Warp& warp, int y, int count, uint8_t* out);

}  // namespace kiln::transforms::loops

#endif  // KILN_VISION_TRANSFORMS_WARP_LOOPS_H_
