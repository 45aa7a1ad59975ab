#include "compiler/onnx/tensors.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "absl/strings/numbers.h"
#include "base/file.h"
#include "base/status.h"
#include "hwy/base.h"
#include "onnx/onnx_pb.h"

namespace kiln {
namespace {

using Proto = onnx::TensorProto;

// Gives the elements as raw_data would hold them. Types narrower than their
// field keep their bits in its low bytes.
template <typename Stored, typename Field>
std::string Narrowed(const Field& field) {
  std::string bytes(field.size() * sizeof(Stored), '\0');
  for (int i = 0; i < field.size(); ++i) {
    std::memcpy(&bytes[i * sizeof(Stored)], &field[i],
                std::min(sizeof(Stored), sizeof(field[i])));
  }
  return bytes;
}

template <typename Stored, typename Field>
absl::StatusOr<Tensor> Decode(const Shape& shape, std::string_view raw,
                              const Field& field, int per_element = 1) {
  const std::string listed = Narrowed<Stored>(field);
  const std::string_view bytes = raw.empty() ? listed : raw;
  const int64_t count = ElementCount(shape);
  KILN_REQUIRE(
      bytes.size() == (count + per_element - 1) / per_element * sizeof(Stored),
      "its ", bytes.size(), " bytes do not fit shape ", ShapeText(shape));
  using Held = std::conditional_t<std::is_integral_v<Stored>, int64_t, float>;
  Tensor tensor(std::is_integral_v<Stored> ? DType::kInt64 : DType::kFloat32,
                shape);
  const std::span<Held> values = tensor.values<Held>();
  for (int64_t i = 0; i < count; ++i) {
    Stored element;
    hwy::CopyBytes<sizeof(Stored)>(&bytes[i / per_element * sizeof(Stored)],
                                   &element);
    values[i] = hwy::ConvertScalarTo<Held>(element);
    if constexpr (std::is_integral_v<Stored>) {
      // Two to a byte, the first in the low half.
      if (per_element == 2)
        values[i] = static_cast<Stored>(element << (i % 2 == 0 ? 4 : 0)) >> 4;
    }
  }
  return tensor;
}

}  // namespace

absl::StatusOr<std::string_view> TensorReader::ExternalBytes(
    const Proto& proto) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : proto.external_data())
    entries[entry.key()] = entry.value();
  const std::string& location = entries["location"];
  if (!files_.contains(location)) {
    std::error_code error;
    const auto folder = std::filesystem::weakly_canonical(folder_, error);
    const auto path =
        std::filesystem::weakly_canonical(folder / location, error);
    KILN_REQUIRE(
        !error && std::ranges::mismatch(folder, path).in1 == folder.end(),
        "its data file '", location,
        "' lies outside the model's folder; move it there");
    KILN_ASSIGN_OR_RETURN(files_[location], ReadFile(path));
  }
  const std::string_view file = files_[location];
  uint64_t offset = 0;
  KILN_REQUIRE(!entries.contains("offset") ||
                   absl::SimpleAtoi(entries["offset"], &offset),
               "its offset is not a number");
  uint64_t length = file.size() - offset;
  KILN_REQUIRE(!entries.contains("length") ||
                   absl::SimpleAtoi(entries["length"], &length),
               "its length is not a number");
  KILN_REQUIRE(offset <= file.size() && length <= file.size() - offset,
               "its data file '", location, "' is too short");
  return file.substr(offset, length);
}

absl::StatusOr<Tensor> TensorReader::Read(const Proto& proto) {
  const Shape shape(proto.dims().begin(), proto.dims().end());
  KILN_RETURN_IF_ERROR(CheckShape(shape));
  std::string_view raw = proto.raw_data();
  if (proto.data_location() == Proto::EXTERNAL) {
    KILN_ASSIGN_OR_RETURN(raw, ExternalBytes(proto));
  }
  switch (proto.data_type()) {
    case Proto::FLOAT:
      return Decode<float>(shape, raw, proto.float_data());
    case Proto::DOUBLE:
      return Decode<double>(shape, raw, proto.double_data());
    case Proto::FLOAT16:
      return Decode<hwy::float16_t>(shape, raw, proto.int32_data());
    case Proto::BFLOAT16:
      return Decode<hwy::bfloat16_t>(shape, raw, proto.int32_data());
    case Proto::BOOL:
    case Proto::UINT8:
      return Decode<uint8_t>(shape, raw, proto.int32_data());
    case Proto::INT8:
      return Decode<int8_t>(shape, raw, proto.int32_data());
    case Proto::UINT4:
      return Decode<uint8_t>(shape, raw, proto.int32_data(), 2);
    case Proto::INT4:
      return Decode<int8_t>(shape, raw, proto.int32_data(), 2);
    case Proto::UINT16:
      return Decode<uint16_t>(shape, raw, proto.int32_data());
    case Proto::INT16:
      return Decode<int16_t>(shape, raw, proto.int32_data());
    case Proto::INT32:
      return Decode<int32_t>(shape, raw, proto.int32_data());
    case Proto::INT64:
      return Decode<int64_t>(shape, raw, proto.int64_data());
    default:
      return Invalid("element type ", Proto::DataType_Name(proto.data_type()),
                     " is not supported");
  }
}

std::optional<SourceFacts::Range> NarrowRange(int onnx_type) {
  using Range = SourceFacts::Range;
  switch (onnx_type) {
    case Proto::UINT4:
      return Range{0, 15};
    case Proto::INT4:
      return Range{-8, 7};
    case Proto::UINT8:
      return Range{0, UINT8_MAX};
    case Proto::INT8:
      return Range{INT8_MIN, INT8_MAX};
    case Proto::UINT16:
      return Range{0, UINT16_MAX};
    case Proto::INT16:
      return Range{INT16_MIN, INT16_MAX};
    default:
      return std::nullopt;
  }
}

}  // namespace kiln
