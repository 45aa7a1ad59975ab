#include "runtime/kernels/steps.h"
#include "runtime/kernels/window.h"

namespace kiln {
namespace {

class MaxPoolStep final : public Step {
 public:
  explicit MaxPoolStep(const Site& site)
      : kernels_(site.kernels),
        op_(site.node.op.max_pool()),
        from_(site, site.node.inputs[0]),
        to_(site, site.node.output),
        lowest_(site.output().quantization.min) {}

  void Run(const Frame& frame) const override {
    frame.pool.Run(to_.batch * to_.height, [&](int64_t line, int) {
      const int64_t y = line % to_.height;
      const Taps rows(op_.rows(), y, from_.height);
      simd::PoolWindow window{
          .type = to_.type,
          .rows = static_cast<int>(rows.end - rows.first),
          .row_stride = op_.rows().dilation() * from_.width * from_.pixel_bytes,
          .col_stride = op_.cols().dilation() * from_.pixel_bytes,
          .channels = to_.channels,
          .lowest = lowest_};
      const int64_t start = from_.Index(
          line / to_.height, TapPosition(op_.rows(), y, rows.first), 0);
      for (int64_t x = 0; x < to_.width; ++x) {
        const Taps cols(op_.cols(), x, from_.width);
        window.cols = cols.end - cols.first;
        if (window.rows > 0 && window.cols > 0) {
          window.first = from_.Address(
              frame, start + TapPosition(op_.cols(), x, cols.first));
        }
        window.output = to_.Address(frame, line * to_.width + x);
        kernels_.max_pool(window);
      }
    });
  }

 private:
  const simd::Kernels& kernels_;
  format::MaxPool op_;
  Picture from_, to_;
  int32_t lowest_;
};

}  // namespace

std::unique_ptr<Step> MakeMaxPool(const Site& site) {
  return std::make_unique<MaxPoolStep>(site);
}

}  // namespace kiln
