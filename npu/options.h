#ifndef KILN_NPU_OPTIONS_H_
#define KILN_NPU_OPTIONS_H_

#include <array>
#include <cstdint>

namespace kiln::npu {

// Who chooses the scales. The vendor's PTQ is a baseline to compare with.
enum class Quantizer : uint8_t { kKiln, kVendor };
inline constexpr std::array<const char*, 2> kQuantizerNames = {"kiln",
                                                               "vendor"};

struct Options {
  bool operator==(const Options&) const = default;

  Quantizer quantizer = Quantizer::kKiln;
  // The vendor's optimization level, from 0 to 3.
  int optimization_level = 3;
  // For compiling one subgraph.
  double timeout_seconds = 7200;
};

}  // namespace kiln::npu

#endif  // KILN_NPU_OPTIONS_H_
