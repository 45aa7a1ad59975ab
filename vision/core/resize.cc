#include "vision/core/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "vision/core/antialias.h"
#include "vision/core/resize_loops.h"

namespace kiln {
namespace {

// For a picture that keeps its size.
class Cropper final : public Resizer {
 public:
  explicit Cropper(const ResizeShape& shape)
      : offset_(int64_t{shape.cols.first} * shape.channels) {}

  void Run(const RowReader& picture, int first, int end, Sink sink) override {
    for (int y = first; y < end; ++y)
      sink(y, picture.Rows(y, y + 1, spare_).data + offset_);
  }

 private:
  int64_t offset_;
  Pixels spare_;
};

class PillowNearest final : public Resizer {
 public:
  explicit PillowNearest(const ResizeShape& shape)
      : first_row_(shape.rows.first),
        rows_(Sources(shape.rows, 1)),
        picks_(loops::PlanPicks(Sources(shape.cols, shape.channels),
                                shape.channels,
                                int64_t{shape.cols.from} * shape.channels)),
        row_(shape.cols.count * shape.channels + loops::kPadding) {}

  void Run(const RowReader& picture, int first, int end, Sink sink) override {
    for (int y = first, held = -1; y < end; ++y) {
      const int source = rows_[y - first_row_];
      if (source != held) {
        loops::Pick(picture.Rows(source, source + 1, spare_).data, picks_,
                    row_.data());
      }
      held = source;
      sink(y, row_.data());
    }
  }

 private:
  // Pillow adds up its steps, and their rounding decides ties.
  static std::vector<int> Sources(const ResizeAxis& axis, int stride) {
    const double step = static_cast<double>(axis.from) / axis.to;
    std::vector<int> sources;
    sources.reserve(axis.count);
    double position = step / 2;
    for (int i = 0; i < axis.end(); ++i, position += step) {
      if (i >= axis.first) {
        sources.push_back(std::min(static_cast<int>(position), axis.from - 1) *
                          stride);
      }
    }
    return sources;
  }

  int first_row_;
  std::vector<int> rows_;
  loops::Picks picks_;
  Pixels row_, spare_;
};

class OpenCvBilinear final : public Resizer {
 public:
  explicit OpenCvBilinear(const ResizeShape& shape) : rows_(shape.rows) {
    const ResizeAxis& cols = shape.cols;
    blend_ = {shape.channels, (cols.count + loops::kPadding - 1) /
                                  loops::kPadding * loops::kPadding};
    std::vector<int32_t> offsets;
    for (int x = cols.first; x < cols.end(); ++x) {
      Tap tap = TapAt(x, cols);
      if (tap.index >= cols.from - 1) tap = {cols.from - 1, 0};
      if (tap.index < 0) tap = {0, 0};
      offsets.push_back(tap.index * shape.channels);
      blend_.weights.push_back(Weight(1 - tap.fraction));
      blend_.weights.push_back(Weight(tap.fraction));
    }
    blend_.weights.resize(2 * static_cast<size_t>(blend_.padded));
    picks_ = loops::PlanPicks(offsets, 8, int64_t{cols.from} * shape.channels);
    pairs_.resize(blend_.weights.size() + loops::kPadding);
    row_.resize(static_cast<size_t>(blend_.padded) * shape.channels);
    for (auto& row : wide_rows_) row.resize(row_.size());
  }

  void Run(const RowReader& picture, int first, int end, Sink sink) override {
    std::array<int, 2> held = {-1, -1};
    const auto wide_row = [&](int y) {
      y = std::clamp(y, 0, rows_.from - 1);
      // Neighbouring rows never share a slot.
      int16_t* row = wide_rows_[y % 2].data();
      if (std::exchange(held[y % 2], y) == y) return row;
      loops::Pick(picture.Rows(y, y + 1, spare_).data, picks_,
                  reinterpret_cast<uint8_t*>(pairs_.data()));
      loops::BlendColumns(pairs_.data(), blend_, row);
      return row;
    };
    for (int y = first; y < end; ++y) {
      const Tap tap = TapAt(y, rows_);
      const int16_t* upper = wide_row(tap.index);
      const int16_t* lower =
          tap.fraction == 0 ? upper : wide_row(tap.index + 1);
      loops::BlendRows(upper, lower, Weight(1 - tap.fraction),
                       Weight(tap.fraction), blend_, row_.data());
      sink(y, row_.data());
    }
  }

 private:
  struct Tap {
    int index;
    float fraction;
  };

  // The mix of double and float is OpenCV's, and decides the last bit.
  static Tap TapAt(int position, const ResizeAxis& axis) {
    const double scale = 1.0 / (static_cast<double>(axis.to) / axis.from);
    const auto source = static_cast<float>((position + 0.5) * scale - 0.5);
    const float whole = std::floor(source);
    return {static_cast<int>(whole), source - whole};
  }

  static int16_t Weight(float share) {
    return static_cast<int16_t>(std::nearbyint(share * 2048));
  }

  ResizeAxis rows_;
  loops::ColumnBlend blend_;
  loops::Picks picks_;
  std::vector<uint32_t> pairs_;
  // Two rows of the picture, resized horizontally.
  std::array<std::vector<int16_t>, 2> wide_rows_;
  Pixels row_, spare_;
};

}  // namespace

std::unique_ptr<Resizer> Resizer::Create(Filter filter,
                                         const ResizeShape& shape) {
  if (shape.cols.from == shape.cols.to && shape.rows.from == shape.rows.to)
    return std::make_unique<Cropper>(shape);
  if (filter == format::Preprocess::OPENCV_BILINEAR)
    return std::make_unique<OpenCvBilinear>(shape);
  if (filter == format::Preprocess::PILLOW_NEAREST)
    return std::make_unique<PillowNearest>(shape);
  return MakeAntialiasedResizer(filter, shape);
}

}  // namespace kiln
