#include "compiler/targets/target.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/status.h"
#include "base/text_proto.h"
#include "runtime/model.h"
#include "utf8_validity.h"

namespace kiln {
namespace {

constexpr int64_t kMaxTargetBytes = 1 << 20;

constexpr std::string_view kShipped[] = {
#include "compiler/targets/x86-avx2.textproto.inc"
    ,
#include "compiler/targets/x86-vnni.textproto.inc"
    ,
#include "compiler/targets/arm-dotprod.textproto.inc"
    ,
#include "compiler/targets/arm-neon.textproto.inc"
    ,
#include "compiler/targets/qdq.textproto.inc"
    ,
#include "compiler/targets/qdq-symmetric.textproto.inc"
    ,
#include "compiler/targets/qdq-pow2.textproto.inc"
    ,
#include "compiler/targets/vitis-dpu.textproto.inc"
    ,
#include "npu/vendors/targets.inc"
};

absl::StatusOr<Target> Parse(std::string_view text) {
  Target target;
  KILN_RETURN_IF_ERROR(ParseTextProto(text, target));
  KILN_REQUIRE(
      !target.name().empty() && utf8_range::IsStructurallyValid(target.name()),
      "it needs a name, in UTF-8");
  const auto has = [&](int bits) {
    return std::ranges::contains(target.weight_bits(), bits) &&
           std::ranges::contains(target.activation_bits(), bits);
  };
  KILN_REQUIRE(has(8), "weight_bits and activation_bits must hold 8");
  KILN_REQUIRE(has(16) || !target.mixes_precision(),
               "mixes_precision needs 16 in weight_bits and activation_bits");
  KILN_REQUIRE(target.per_tensor() || !target.per_tensor_weights(),
               "per_tensor_weights needs per_tensor");
  KILN_REQUIRE(target.memory_bytes() >= 0 && target.gigacycles() >= 0 &&
                   std::isfinite(target.gigacycles()),
               "memory_bytes and gigacycles cannot be negative");
  return target;
}

std::vector<Target> Shipped() {
  std::vector<Target> targets;
  for (const std::string_view text : kShipped)
    targets.push_back(Parse(text).value());
  return targets;
}

}  // namespace

std::vector<std::string> TargetNames() {
  std::vector<std::string> names;
  for (const Target& target : Shipped()) names.push_back(target.name());
  return names;
}

absl::StatusOr<Target> FindTarget(std::string_view name) {
  if (name.ends_with(".textproto")) {
    KILN_ASSIGN_OR_RETURN(const std::string text,
                          ReadFile(name, kMaxTargetBytes));
    return About(name, Parse(text));
  }
  const std::vector<Target> targets = Shipped();
  for (const Target& target : targets) {
    if (name.empty() ? target.isa() == AvailableIsas().front()
                     : target.name() == name)
      return target;
  }
  KILN_REQUIRE(name.empty(), "--target must be a .textproto file or one of ",
               absl::StrJoin(TargetNames(), ", "), ", not '", name, "'");
  return targets.front();
}

absl::Status CheckMemory(const Target& target, int64_t bytes) {
  KILN_REQUIRE(target.memory_bytes() == 0 || bytes <= target.memory_bytes(),
               "it needs ", bytes, " bytes, but target ", target.name(),
               " has ", target.memory_bytes(),
               "; try a smaller --input-shape, or kiln prune");
  return absl::OkStatus();
}

}  // namespace kiln
