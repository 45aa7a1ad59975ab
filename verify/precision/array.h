#ifndef KILN_VERIFY_PRECISION_ARRAY_H_
#define KILN_VERIFY_PRECISION_ARRAY_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/tensor.h"

namespace kiln {

// What other tools' kernels read and write. The integers come first.
enum class NumberType : uint8_t {
  kBool,
  kInt4,
  kUint4,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kFloat4,
  kFloat8E4M3,
  kFloat8E5M2,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64
};

inline bool IsInteger(NumberType type) { return type <= NumberType::kInt64; }
std::string_view TypeName(NumberType type);
std::vector<std::string> NumberTypeNames();
// Also takes ml_dtypes' names, and such short ones as "fp16".
absl::StatusOr<NumberType> ParseNumberType(std::string_view name);

// A row-major array, kept as it is stored. 4-bit elements have a byte each.
struct NumberArray {
  static NumberArray Of(const TensorView& tensor);
  static NumberArray Of(std::span<const float> values);
  static NumberArray Of(std::span<const double> values);

  int64_t size() const { return ElementCount(shape); }
  int element_bytes() const;
  // The stored numbers from position `first` on, with no scale applied.
  void Read(int64_t first, std::span<double> values) const;
  void Read(int64_t first, std::span<int64_t> integers) const;
  // The same with the scale.
  void ReadReal(int64_t first, std::span<double> values) const;
  // One index of the first axis.
  NumberArray Row(int64_t index) const;

  NumberType type = NumberType::kFloat32;
  Shape shape;
  std::string bytes;
  // If set, an element q stands for (q - zero_point) * scale.
  std::optional<double> scale;
  double zero_point = 0;
};

// What a file may not say of itself.
struct ArrayFormat {
  std::optional<NumberType> type;
  // For a raw file. If absent, it has one axis.
  std::optional<Shape> shape;
  std::optional<double> scale;
  double zero_point = 0;
};

// Reads a .npy file, or else raw little-endian elements, whose 4-bit types may
// lie two to a byte, the first in the low half. In a .npy file, `format.type`
// says what opaque or integer elements of its width hold; NumPy itself has no
// bfloat16, float8 or 4-bit types. Errors name the file.
absl::StatusOr<NumberArray> ReadArray(const std::filesystem::path& path,
                                      const ArrayFormat& format = {});

}  // namespace kiln

#endif  // KILN_VERIFY_PRECISION_ARRAY_H_
