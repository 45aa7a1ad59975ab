#include <algorithm>
#include <set>

#include "runtime/kernels/steps.h"

namespace kiln {
namespace {

constexpr int kBytes = 16;

// Reorders the channels of uint8 pixels, as a channel shuffle does.
class ShuffleStep final : public Step {
 public:
  explicit ShuffleStep(const Site& site)
      : kernels_(site.kernels),
        from_(site, site.node.inputs[0]),
        to_(site, site.node.output) {
    const auto& indices = site.node.op.gather().indices();
    for (int next = 0; next < indices.size(); next += kBytes) {
      // The last group overlaps the one before, so as not to write past the
      // end.
      const int first = std::min(next, indices.size() - kBytes);
      std::set<int> wanted(indices.begin() + first,
                           indices.begin() + first + kBytes);
      while (!wanted.empty()) {
        simd::Pick& pick = picks_.emplace_back(*wanted.begin(), first);
        for (int i = 0; i < kBytes; ++i) {
          const int offset = indices[first + i] - pick.from;
          pick.indices[i] = offset >= 0 && offset < kBytes ? offset : 0x80;
        }
        wanted.erase(wanted.begin(), wanted.lower_bound(pick.from + kBytes));
        pick.last = wanted.empty();
      }
    }
  }

  void Run(const Frame& frame) const override {
    constexpr int64_t kPixels = 128;
    frame.pool.Run(CeilDiv(to_.pixels(), kPixels), [&](int64_t task, int) {
      const int64_t first = task * kPixels;
      kernels_.shuffle(
          picks_.data(), picks_.size(),
          reinterpret_cast<const uint8_t*>(from_.Address(frame, first)),
          from_.stride, std::min(kPixels, to_.pixels() - first),
          reinterpret_cast<uint8_t*>(to_.Address(frame, first)), to_.stride);
    });
  }

 private:
  const simd::Kernels& kernels_;
  Picture from_, to_;
  std::vector<simd::Pick> picks_;
};

bool IsShuffle(const Site& site) {
  const Value& output = site.output();
  return output.type == DType::kUint8 && output.shape.size() == 4 &&
         site.node.op.gather().axis() == 1 && output.shape[1] >= kBytes &&
         Picture(site, site.node.inputs[0]).stride > 0 &&
         Picture(site, site.node.output).stride > 0;
}

}  // namespace

Steps MakeGather(const Site& site) {
  Steps steps;
  if (IsShuffle(site)) {
    steps.push_back(std::make_unique<ShuffleStep>(site));
    return steps;
  }
  // Each stretch of evenly spaced indices is one strided copy.
  const int axis = site.node.op.gather().axis();
  const auto& indices = site.node.op.gather().indices();
  for (int first = 0, end = 0; first < indices.size(); first = end) {
    end = first + 1;
    const int step = end < indices.size() ? indices[end] - indices[first] : 0;
    while (end < indices.size() && indices[end] - indices[end - 1] == step)
      ++end;
    Region from = WholeValue(site, site.node.inputs[0]);
    Region to = WholeValue(site, site.node.output);
    from.offset = indices[first] * from.strides[axis];
    from.strides[axis] *= step;
    to.offset = first * to.strides[axis];
    from.shape[axis] = to.shape[axis] = end - first;
    steps.push_back(MakeCopy(site, from, to));
  }
  return steps;
}

}  // namespace kiln
