#ifndef KILN_RUNTIME_FORMAT_TENSOR_H_
#define KILN_RUNTIME_FORMAT_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace kiln {

// The numbers are stored in files. int64 is for constants such as shapes.
enum class DType : uint8_t {
  kFloat32 = 0,
  kUint8 = 1,
  kInt8 = 2,
  kInt16 = 3,
  kInt64 = 4,
  kInt32 = 5,
  kBool = 6,
  kLast = kBool
};

// Whether the type holds numbers with no scale, as only an output can.
inline bool IsExact(DType type) { return type >= DType::kInt64; }

int ElementBytes(DType type);
std::string_view TypeName(DType type);

using Shape = std::vector<int64_t>;

inline constexpr int kMaxRank = 8;
inline constexpr int64_t kMaxElements = int64_t{1} << 29;

// Refuses negative sizes and shapes past the limits above.
absl::Status CheckShape(std::span<const int64_t> shape);
int64_t ElementCount(std::span<const int64_t> shape);
// The element strides of a row-major tensor.
Shape DenseStrides(std::span<const int64_t> shape);
// Such as "1x3x640x640".
std::string ShapeText(std::span<const int64_t> shape);

// A row-major tensor in someone else's memory.
struct TensorView {
  DType type = DType::kFloat32;
  std::span<const int64_t> shape;
  const void* data = nullptr;

  template <typename T>
  std::span<const T> values() const {
    return {static_cast<const T*>(data),
            static_cast<size_t>(ElementCount(shape))};
  }
  std::string_view bytes() const {
    return {static_cast<const char*>(data),
            static_cast<size_t>(ElementCount(shape) * ElementBytes(type))};
  }
};

// A row-major tensor that owns its memory.
class Tensor {
 public:
  Tensor() : Tensor(DType::kFloat32, {0}) {}
  // Filled with zeros.
  Tensor(DType type, Shape shape);
  explicit Tensor(TensorView view);
  static Tensor Floats(Shape shape, std::span<const float> values);
  static Tensor Int64s(Shape shape, std::span<const int64_t> values);

  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return ElementCount(shape_); }
  std::byte* data() { return bytes_.data(); }
  const std::byte* data() const { return bytes_.data(); }
  TensorView view() const { return {type_, shape_, bytes_.data()}; }

  template <typename T>
  std::span<T> values() {
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <typename T>
  std::span<const T> values() const {
    return view().values<T>();
  }

  // One element of any type. Set does not round or clamp.
  double Get(int64_t index) const;
  void Set(int64_t index, double value);

 private:
  DType type_;
  Shape shape_;
  std::vector<std::byte> bytes_;
};

std::vector<TensorView> Views(std::span<const Tensor> tensors);

// Steps `index` through `shape` in row-major order. False after the last.
bool NextIndex(std::span<const int64_t> shape, std::span<int64_t> index);

}  // namespace kiln

#endif  // KILN_RUNTIME_FORMAT_TENSOR_H_
