#include "runtime/format/tensor.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace kiln {
namespace {

// Calls `visit` with a zero of the C++ type.
template <typename Visitor>
auto WithType(DType type, Visitor visit) {
  switch (type) {
    case DType::kUint8:
    case DType::kBool:
      return visit(uint8_t{});
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    default:
      return visit(float{});
  }
}

}  // namespace

int ElementBytes(DType type) {
  return WithType(type,
                  [](auto zero) { return static_cast<int>(sizeof(zero)); });
}

std::string_view TypeName(DType type) {
  constexpr std::array kNames = {"float32", "uint8", "int8", "int16",
                                 "int64",   "int32", "bool"};
  return kNames.at(static_cast<int>(type));
}

absl::Status CheckShape(std::span<const int64_t> shape) {
  KILN_REQUIRE(shape.size() <= kMaxRank, shape.size(),
               " dimensions is over the limit of ", kMaxRank);
  int64_t count = 1;
  for (const int64_t size : shape) {
    KILN_REQUIRE(size >= 0, "shape ", ShapeText(shape), " has a negative size");
    KILN_REQUIRE(size <= kMaxElements / count, "shape ", ShapeText(shape),
                 " is over the limit of ", kMaxElements, " elements");
    count *= std::max<int64_t>(size, 1);
  }
  return absl::OkStatus();
}

int64_t ElementCount(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1},
                         std::multiplies());
}

Shape DenseStrides(std::span<const int64_t> shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(),
                      int64_t{1}, std::multiplies());
  return strides;
}

std::string ShapeText(std::span<const int64_t> shape) {
  return shape.empty() ? "scalar" : absl::StrJoin(shape, "x");
}

Tensor::Tensor(DType type, Shape shape)
    : type_(type),
      shape_(std::move(shape)),
      bytes_(size() * ElementBytes(type)) {}

Tensor::Tensor(TensorView view)
    : type_(view.type),
      shape_(view.shape.begin(), view.shape.end()),
      bytes_(static_cast<const std::byte*>(view.data),
             static_cast<const std::byte*>(view.data) + view.bytes().size()) {}

Tensor Tensor::Floats(Shape shape, std::span<const float> values) {
  CHECK(ElementCount(shape) == values.size());
  return Tensor(TensorView{DType::kFloat32, shape, values.data()});
}

Tensor Tensor::Int64s(Shape shape, std::span<const int64_t> values) {
  CHECK(ElementCount(shape) == values.size());
  return Tensor(TensorView{DType::kInt64, shape, values.data()});
}

double Tensor::Get(int64_t index) const {
  return WithType(type_, [&]<typename T>(T) {
    return static_cast<double>(reinterpret_cast<const T*>(data())[index]);
  });
}

void Tensor::Set(int64_t index, double value) {
  WithType(type_,
           [&]<typename T>(T) { values<T>()[index] = static_cast<T>(value); });
}

std::vector<TensorView> Views(std::span<const Tensor> tensors) {
  std::vector<TensorView> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) views.push_back(tensor.view());
  return views;
}

bool NextIndex(std::span<const int64_t> shape, std::span<int64_t> index) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

}  // namespace kiln
