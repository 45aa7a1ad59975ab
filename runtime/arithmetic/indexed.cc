#include "runtime/arithmetic/indexed.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "runtime/arithmetic/functions.h"
#include "runtime/arithmetic/overlap.h"
#include "runtime/arithmetic/regions.h"

namespace kiln {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int64_t kElementsPerTask = 4096;
// On each axis of a bin, where the region's size decides.
constexpr int kMostRoiSamples = 64;

// NaN becomes `low`.
int64_t Whole(float x, float low, float high) {
  return static_cast<int64_t>(Scalar::Min(Scalar::Max(x, low), high));
}

// Orders positions from the best value down. NaN is the largest value.
struct Better {
  bool operator()(int32_t a, int32_t b) const {
    const float x = sign * Scalar::IfNan(values[a * stride], kInfinity);
    const float y = sign * Scalar::IfNan(values[b * stride], kInfinity);
    return x != y ? x > y : last_wins ? a > b : a < b;
  }

  const float* values;
  int64_t stride;
  float sign = 1;
  bool last_wins = false;
};

}  // namespace

class IndexedLoop::Task {
 public:
  Task(const IndexedLoop& loop, std::span<std::byte* const> data,
       int32_t* scratch)
      : op_(loop.op_),
        type_(loop.type_),
        in_(loop.operands_),
        out_(loop.operands_.back()),
        axis_(loop.axis_),
        data_(data),
        scratch_(scratch) {}

  void Run(int64_t line) {
    line_ = line;
    start_ = out_.Start(out_.shape, line, axis_);
    if (op_.has_take()) return Take();
    if (op_.has_rank()) return Rank(op_.rank());
    if (op_.has_sample()) return Sample();
    if (op_.has_roi_align()) return RoiAlign(op_.roi_align());
    return op_.has_suppress() ? Suppress(op_.suppress()) : Narrow();
  }

 private:
  const float* Input(int n) const {
    return reinterpret_cast<const float*>(data_[n]);
  }
  // The start of input n's line that matches the result's.
  const float* Line(int n) const {
    return Input(n) + in_[n].Start(out_.shape, line_, axis_);
  }
  int64_t length() const { return out_.shape[axis_]; }
  template <typename T = float>
  T& Result(int64_t i) const {
    return reinterpret_cast<T*>(data_.back())[start_ + i * out_.strides[axis_]];
  }

  void Take() const {
    const float* values = Line(0);
    const float* indices = Line(1);
    const int64_t size = in_[0].shape[axis_];
    for (int64_t i = 0; i < length(); ++i) {
      const int64_t index =
          Whole(indices[i * in_[1].strides[axis_]], -size, size - 1);
      Result(i) = Scalar::Canonical(
          values[(index < 0 ? index + size : index) * in_[0].strides[axis_]]);
    }
  }

  void Rank(const format::Indexed::Rank& op) const {
    const std::span order(scratch_, in_[0].shape[axis_]);
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + length(), order.end(),
                      Better{Line(0), in_[0].strides[axis_],
                             op.smallest() ? -1.0f : 1.0f, op.last_wins()});
    for (int64_t i = 0; i < length(); ++i) Result(i) = order[i];
  }

  FeatureMap Map(int64_t image) const {
    const auto& [shape, strides] = in_[0];
    return {Input(0) + image * strides[0],
            shape[1],
            shape[2],
            shape[3],
            strides[1],
            strides[2],
            strides[3]};
  }
  ChannelLine Channels() const { return {&Result(0), out_.strides[axis_]}; }

  void Sample() const {
    SampleMap(Map(line_ / (out_.shape[2] * out_.shape[3])), *Line(1), *Line(2),
              Channels());
  }

  void RoiAlign(const format::Indexed::RoiAlign& op) const {
    const int64_t region = line_ / op.cols() / op.rows();
    const auto edge = [&](int i) {
      return Input(1)[region * in_[1].strides[0] + i * in_[1].strides[1]];
    };
    const RegionGrid grid = {op.scale(), op.half_pixel(), op.samples(),
                             kMostRoiSamples};
    AlignBin(
        Map(Whole(Input(2)[region * in_[2].strides[0]], 0,
                  in_[0].shape[0] - 1)),
        grid.Bin(edge(1), edge(3), line_ / op.cols() % op.rows(), op.rows()),
        grid.Bin(edge(0), edge(2), line_ % op.cols(), op.cols()), op.largest(),
        Channels());
  }

  Corners Box(int64_t image, int32_t box, bool centred) const {
    const Shape& strides = in_[0].strides;
    const auto at = [&](int i) {
      return Input(0)[image * strides[0] + box * strides[1] + i * strides[2]];
    };
    if (centred) {
      return {at(0) - at(2) / 2, at(1) - at(3) / 2, at(0) + at(2) / 2,
              at(1) + at(3) / 2};
    }
    return {Scalar::Min(at(0), at(2)), Scalar::Min(at(1), at(3)),
            Scalar::Max(at(0), at(2)), Scalar::Max(at(1), at(3))};
  }

  void Suppress(const format::Indexed::Suppress& op) const {
    const auto& [shape, strides] = in_[1];
    int64_t row = 0;
    const auto write = [&](int64_t image, int64_t label, int64_t box) {
      float* to = &Result(row++);
      to[0] = image;
      to[out_.strides[1]] = label;
      to[2 * out_.strides[1]] = box;
    };
    for (int64_t list = 0; list < shape[0] * shape[1]; ++list) {
      const int64_t image = list / shape[1];
      const float* scores =
          Input(1) + image * strides[0] + list % shape[1] * strides[1];
      int32_t* end = scratch_;
      for (int32_t box = 0; box < shape[2]; ++box) {
        if (scores[box * strides[2]] > op.score_threshold()) *end++ = box;
      }
      std::sort(scratch_, end, Better{scores, strides[2]});
      KeptBoxes kept(reinterpret_cast<float*>(scratch_ + shape[2]),
                     op.iou_threshold());
      for (const int32_t* next = scratch_;
           next < end && kept.size() < op.per_class(); ++next) {
        if (kept.Offer(Box(image, *next, op.centred())))
          write(image, list % shape[1], *next);
      }
    }
    while (row < length()) write(-1, -1, -1);
  }

  void Narrow() const {
    const float* values = Line(0);
    for (int64_t i = 0; i < length(); ++i) {
      const float x = values[i * in_[0].strides[axis_]];
      if (type_ == DType::kBool) {
        Result<uint8_t>(i) = x != 0;
      } else if (type_ == DType::kInt32) {
        Result<int32_t>(i) = Whole(x, -0x1p31f, 0x1.fffffep30f);
      } else {
        Result<int64_t>(i) = Whole(x, -0x1p63f, 0x1.fffffep62f);
      }
    }
  }

  const format::Indexed& op_;
  DType type_;
  std::span<const Operand> in_;
  const Operand& out_;
  int axis_;
  std::span<std::byte* const> data_;
  int32_t* scratch_;
  int64_t line_ = 0, start_ = 0;
};

int64_t IndexedLoop::Operand::Start(const Shape& lines_of, int64_t line,
                                    int axis) const {
  int64_t offset = 0;
  for (int i = static_cast<int>(lines_of.size()) - 1; i >= 0 && line > 0; --i) {
    if (i == axis) continue;
    offset += line % lines_of[i] * strides[i];
    line /= lines_of[i];
  }
  return offset;
}

IndexedLoop::IndexedLoop(const Graph& graph, const Node& node,
                         const std::vector<Shape>& strides)
    : op_(node.op.indexed()), type_(graph.output(node).type) {
  for (size_t n = 0; n < strides.size(); ++n) {
    const ValueId id = n < node.inputs.size() ? node.inputs[n] : node.output;
    Operand& operand =
        operands_.emplace_back(graph.values[id].shape, strides[n]);
    if (operand.shape.empty()) operand = {{1}, {0}};
    for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
      if (operand.shape[axis] == 1) operand.strides[axis] = 0;
    }
  }
  const Shape& shape = operands_.back().shape;
  if (op_.has_suppress()) return;
  axis_ = op_.has_take()     ? op_.take().axis()
          : op_.has_rank()   ? op_.rank().axis()
          : op_.has_narrow() ? shape.size() - 1
                             : 1;
  lines_ = ElementCount(shape) / shape[axis_];
  lines_per_task_ =
      kElementsPerTask / std::max(shape[axis_], scratch_size()) + 1;
}

int64_t IndexedLoop::tasks() const {
  return (lines_ - 1) / lines_per_task_ + 1;
}

int64_t IndexedLoop::scratch_size() const {
  if (op_.has_rank()) return operands_[0].shape[axis_];
  return op_.has_suppress() ? operands_[1].shape[2] +
                                  KeptBoxes::Room(op_.suppress().per_class())
                            : 0;
}

void IndexedLoop::Run(int64_t task, std::span<std::byte* const> data,
                      int32_t* scratch) const {
  Task worker(*this, data, scratch);
  const int64_t end = std::min(lines_, (task + 1) * lines_per_task_);
  for (int64_t line = task * lines_per_task_; line < end; ++line)
    worker.Run(line);
}

}  // namespace kiln
