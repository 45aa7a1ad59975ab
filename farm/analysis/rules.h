#ifndef KILN_FARM_ANALYSIS_RULES_H_
#define KILN_FARM_ANALYSIS_RULES_H_

#include <cstdint>

namespace kiln::farm {

// The edition of the gates. A stored report keeps the one that it was judged
// by, so that its verdict can be recomputed.
enum class Rules : uint8_t {
  // For run.json versions 1 and 2.
  kEdition1,
  // For run.json version 3.
  kEdition2,
  kCurrent = kEdition2,
};

// The version of run.json that this Kiln writes.
inline constexpr int kRunFormatVersion = 3;

constexpr Rules GetRulesOfRunFormat(int format_version) {
  return format_version < 3 ? Rules::kEdition1 : Rules::kEdition2;
}

// From 1.
constexpr int GetEditionNumber(Rules rules) {
  return static_cast<int>(rules) + 1;
}

}  // namespace kiln::farm

#endif  // KILN_FARM_ANALYSIS_RULES_H_
