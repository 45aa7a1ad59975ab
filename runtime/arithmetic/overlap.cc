#include "runtime/arithmetic/overlap.h"

#include <algorithm>
#include <limits>

namespace kiln {

bool KeptBoxes::Offer(const Corners& box) {
  if (threshold_ < 0 && size_ > 0) return false;
  // A box hides another only if they share more than the threshold's part of
  // the larger, and so of this one's width and height. Few come that close, and
  // looking for those takes no division.
  const float slack = 0.99f * threshold_;
  const float down = slack * (box[2] - box[0]);
  const float across = slack * (box[3] - box[1]);
  for (int64_t first = 0; first < size_; first += kBlock) {
    const float* block = room_ + 4 * first;
    const auto near = [&](int i) {
      return static_cast<int>(!(block[2 * kBlock + i] - box[0] < down)) &
             static_cast<int>(!(box[2] - block[i] < down)) &
             static_cast<int>(!(block[3 * kBlock + i] - box[1] < across)) &
             static_cast<int>(!(box[3] - block[kBlock + i] < across));
    };
    int any = 0;
#pragma GCC unroll 1
    for (int i = 0; i < kBlock; ++i) any |= near(i);
    for (int i = 0; any != 0 && i < std::min<int64_t>(kBlock, size_ - first);
         ++i) {
      if (near(i) != 0 &&
          CornersOverlap({block[i], block[kBlock + i], block[2 * kBlock + i],
                          block[3 * kBlock + i]},
                         box) > threshold_)
        return false;
    }
  }
  float* block = room_ + size_ / kBlock * kBlock * 4;
  if (size_ % kBlock == 0)
    std::fill_n(block, 4 * kBlock, std::numeric_limits<float>::max());
  for (int corner = 0; corner < 4; ++corner)
    block[corner * kBlock + size_ % kBlock] = box[corner];
  ++size_;
  return true;
}

}  // namespace kiln
