#include "vision/core/antialias.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "vision/core/resize_loops.h"

namespace kiln {
namespace {

using Contract = format::Preprocess;

// sin(pi x) by its series, since libm's last bit differs between machines.
double SinPi(double x) {
  static constexpr auto kFactors = [] {
    std::array<double, 11> factors = {1};
    for (int n = 1; n < factors.size(); ++n)
      factors[n] = -factors[n - 1] / (2 * n * (2 * n + 1));
    return factors;
  }();
  const int whole = static_cast<int>(x + 8.5) - 8;
  const double angle = (x - whole) * std::numbers::pi;
  double sum = 0;
  for (int n = kFactors.size() - 1; n >= 0; --n)
    sum = sum * (angle * angle) + kFactors[n];
  return (whole % 2 == 0 ? angle : -angle) * sum;
}

double Sinc(double x) { return x == 0 ? 1 : SinPi(x) / (x * std::numbers::pi); }

double Reach(Filter filter) {
  if (filter == Contract::PILLOW_BOX) return 0.5;
  if (filter == Contract::PILLOW_BICUBIC) return 2;
  return filter == Contract::PILLOW_LANCZOS ? 3 : 1;
}

double Response(Filter filter, double offset) {
  if (filter == Contract::PILLOW_BOX)
    return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double x = std::abs(offset);
  if (x == 0) return 1;
  if (x >= Reach(filter)) return 0;
  switch (filter) {
    case Contract::PILLOW_HAMMING:
      // Pillow's two constants are floats.
      return Sinc(x) * (0.54f + 0.46f * SinPi(x + 0.5));
    case Contract::PILLOW_BICUBIC:
      return x < 1 ? (1.5 * x - 2.5) * x * x + 1
                   : (((x - 5) * x + 8) * x - 4) / -2;
    case Contract::PILLOW_LANCZOS:
      return Sinc(x) * Sinc(x / 3);
    default:
      return 1 - x;
  }
}

// The taps of each wanted output on one axis.
class Kernel {
 public:
  Kernel(Filter filter, const ResizeAxis& axis) {
    const double scale = static_cast<double>(axis.from) / axis.to;
    const double stretch = std::max(scale, 1.0);
    const double reach = Reach(filter) * stretch;
    const auto most = std::min<size_t>(axis.from, 2 * std::ceil(reach) + 1);
    weights_.resize(most * axis.count);
    std::vector<double> responses(most);
    for (int i = 0; i < axis.count; ++i) {
      const double centre = (axis.first + i + 0.5) * scale;
      const int first =
          std::max(0, static_cast<int>(std::floor(centre - reach + 0.5)));
      const int count =
          std::min(axis.from,
                   static_cast<int>(std::floor(centre + reach + 0.5))) -
          first;
      double total = 0;
      for (int t = 0; t < count; ++t) {
        responses[t] =
            Response(filter, (first + t - centre + 0.5) * (1 / stretch));
        total += responses[t];
      }
      int32_t* weights = &weights_[i * most];
      for (int t = 0; t < count; ++t) {
        const double weight =
            responses[t] / (total == 0 ? 1 : total) * (1 << loops::kTapBits);
        weights[t] = static_cast<int32_t>(weight + std::copysign(0.5, weight));
      }
      taps_.push_back({first, count, weights});
    }
  }

  const loops::Taps* taps(int output) const { return &taps_[output]; }
  int first(int output) const { return taps_[output].first; }
  int end(int output) const { return first(output) + taps_[output].count; }

 private:
  std::vector<int32_t> weights_;
  std::vector<loops::Taps> taps_;
};

// Two passes, each rounded to bytes, over stripes of rows.
class AntialiasedResizer final : public Resizer {
 public:
  AntialiasedResizer(Filter filter, const ResizeShape& shape)
      : shape_(shape), cols_(filter, shape.cols), rows_(filter, shape.rows) {
    const int64_t fewer_rows = shape.rows.from - shape.rows.to;
    rows_first_ = fewer_rows > 0 &&
                  fewer_rows > 2 * int64_t{shape.cols.from - shape.cols.to};
    stripe_ = std::clamp<int64_t>(
        int64_t{256} * shape.rows.to / shape.rows.from, 64, 256);
  }

  void Run(const RowReader& picture, int first, int end, Sink sink) override {
    const int64_t channels = shape_.channels;
    const int left = cols_.first(0);
    for (int top = first; top < end; top += stripe_) {
      const int count = std::min(stripe_, end - top);
      const int at = top - shape_.rows.first;
      const ImageView rows =
          picture.Rows(rows_.first(at), rows_.end(at + count - 1), spare_);
      Lines lines = {rows.data + left * channels, rows.stride, rows.height,
                     (cols_.end(shape_.cols.count - 1) - left) * channels};
      if (rows_first_) {
        lines = Across(Down(lines, at, count, between_), result_);
        for (int y = 0; y < count; ++y)
          sink(top + y, lines.data + y * lines.stride);
        continue;
      }
      lines = Across(lines, between_);
      for (int y = 0; y < count; ++y) {
        Lines own = lines;
        own.data += (rows_.first(at + y) - rows_.first(at)) * lines.stride;
        sink(top + y, Down(own, at + y, 1, result_).data);
      }
    }
  }

 private:
  struct Lines {
    const uint8_t* data;
    int64_t stride;
    int count;
    int64_t bytes;
  };

  // `in` starts at the first tap of output `at`.
  Lines Down(const Lines& in, int at, int count, Pixels& out) const {
    out.resize(count * in.bytes);
    loops::WeighLines(in.data, in.stride, rows_.first(at), rows_.taps(at),
                      count, in.bytes, out.data(), in.bytes);
    return {out.data(), in.bytes, count, in.bytes};
  }

  // A band of rows is transposed, so that a column is a line and the same loop
  // serves.
  Lines Across(const Lines& in, Pixels& out) {
    const int64_t bytes = int64_t{shape_.cols.count} * shape_.channels;
    if (shape_.cols.from == shape_.cols.to) {
      return {in.data +
                  int64_t{shape_.cols.first - cols_.first(0)} * shape_.channels,
              in.stride, in.count, bytes};
    }
    const int band = std::min(64, in.count);
    const int64_t column = int64_t{band} * shape_.channels;
    out.resize(in.count * bytes);
    columns_.resize(band * in.bytes);
    resized_columns_.resize(band * bytes);
    for (int next = 0; next < in.count; next += band) {
      const int y = std::min(next, in.count - band);
      loops::Transpose(in.data + y * in.stride, in.stride, band, in.bytes,
                       columns_.data(), band);
      loops::WeighLines(columns_.data(), column, cols_.first(0), cols_.taps(0),
                        shape_.cols.count, column, resized_columns_.data(),
                        column);
      loops::Transpose(resized_columns_.data(), band, bytes, band,
                       out.data() + y * bytes, bytes);
    }
    return {out.data(), bytes, in.count, bytes};
  }

  ResizeShape shape_;
  Kernel cols_, rows_;
  // Pillow's choice of order, which shows in the rounding.
  bool rows_first_;
  int stripe_;
  Pixels spare_, between_, result_, columns_, resized_columns_;
};

}  // namespace

std::unique_ptr<Resizer> MakeAntialiasedResizer(Filter filter,
                                                const ResizeShape& shape) {
  return std::make_unique<AntialiasedResizer>(filter, shape);
}

}  // namespace kiln
