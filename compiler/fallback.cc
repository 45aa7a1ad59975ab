#include "compiler/fallback.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

const Target::Operators* FindOperatorRule(const SourceNode& node,
                                          const Target& target) {
  for (const Target::Operators& rule : target.operators()) {
    if (std::ranges::contains(rule.names(), node.onnx_type)) return &rule;
  }
  return nullptr;
}

}  // namespace

std::string FindFallbackReason(const SourceNode& node, const Target& target) {
  if (!target.operators().empty() && FindOperatorRule(node, target) == nullptr)
    return "the target lacks this operator";
  return FindExceededLimit(node, target);
}

std::string FindExceededLimit(const SourceNode& node, const Target& target) {
  const Target::Operators* rule = FindOperatorRule(node, target);
  if (rule == nullptr) return "";
  const std::tuple<const char*, int64_t, int64_t> limits[] = {
      {"kernel", node.kernel, rule->max_kernel()},
      {"stride", node.stride, rule->max_stride()},
      {"dilation", node.dilation, rule->max_dilation()},
      {"filter size", node.filter_size, rule->max_filter_size()},
      {"resized axis count", node.resized_axis_count,
       rule->max_resized_axes()}};
  for (const auto& [quantity, size, limit] : limits) {
    if (limit > 0 && size > limit)
      return absl::StrCat("its ", quantity, " of ", size, " is over ", limit);
  }
  if (rule->no_groups() && node.grouped) return "it has groups";
  if (rule->no_strided_dilation() && node.dilation > 1 && node.stride > 1)
    return "it has both a dilation and a stride";
  if (std::ranges::contains(rule->excluded_modes(), node.mode))
    return absl::StrCat("the target lacks its mode, ", node.mode);
  if (rule->nearest_power_of_two() && node.mode == "nearest" &&
      !node.grows_by_powers_of_two)
    return "its nearest-neighbour factors are not powers of two";
  if (rule->linear_whole_factors() && node.mode == "linear" &&
      !node.has_whole_factors)
    return "its bilinear factors are not whole numbers";
  return "";
}

}  // namespace kiln
